# SPDX-License-Identifier: Apache-2.0

# Part of tools/dev. Cross-builds for AArch64, and checks the result under qemu.

# unpack_arm_packages FOLDER APT_ARGUMENT... unpacks the arm64 packages that apt-get downloads.
# Some cannot be installed beside the native ones.
unpack_arm_packages() {
  local folder=$1 archive
  shift
  [[ $(cat "$folder/packages" 2>/dev/null) != "$*" ]] || return 0
  echo "For arm64, into $folder: apt-get $*"
  mkdir -p "$folder"/apt/{lists,archives}/partial
  touch "$folder/apt/status"
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o "APT::Sandbox::User=$(id -un)" -o "Dir::Cache=$folder/apt"
    -o "Dir::State::lists=$folder/apt/lists" -o "Dir::State::status=$folder/apt/status")
  "${apt[@]}" update
  (cd "$folder/apt/archives" && "${apt[@]}" "$@")
  for archive in "$folder"/apt/archives/*.deb; do dpkg-deb --extract "$archive" "$folder"; done
  rm -r "$folder/apt"
  echo "$*" >"$folder/packages"
}

# prepare_arm FOLDER sets arm_options. Each folder gets its own copy of the libraries: their relative
# path is part of ccache's key.
prepare_arm() {
  local folder=$root/$1/debian
  arm_options=(--wrap-mode=nofallback "--cross-file="{"$folder/paths.ini","$root/tools/arm64.ini"})
  install_packages g++-aarch64-linux-gnu qemu-user
  unpack_arm_packages "$folder" download "${target_packages[@]}"
  [[ -f $folder/paths.ini ]] ||
    printf "[constants]\nlibraries = '%s'\n" "$folder/usr/lib/aarch64-linux-gnu" >"$folder/paths.ini"
}

configure_arm() {
  prepare_arm build-arm64
  configure build-arm64 "${arm_options[@]}"
}

# on_arm_processors COMMAND... runs it for each set of kernels: plain, dot products and I8MM.
on_arm_processors() {
  local processor
  for processor in cortex-a53 cortex-a76 max,pauth=off,sve=off; do
    echo "On an emulated $processor"
    QEMU_CPU=$processor "$@"
  done
}

run_arm_kernels() {
  configure_arm
  meson compile -C "$root/build-arm64" linnet_base_neon linnet_neon{,dot,dotwide,i8mm}
}

run_arm() {
  configure_arm
  export QEMU_LD_PREFIX=/usr/aarch64-linux-gnu
  export LD_LIBRARY_PATH=$root/build-arm64/debian/usr/lib/aarch64-linux-gnu
  on_arm_processors test_slow_build build-arm64 "$@"
  on_arm_processors qemu-aarch64 "$(built build-arm64 nn-conformance)" --gtest_brief=1 --every 20
}

# Builds the TFLite library, and unpacks an arm64 root with Python and NumPy to load it.
prepare_arm_python() {
  configure_arm
  unpack_arm_packages "$root/build-arm64/python" install --download-only --no-install-recommends \
    libdrm2 libstdc++6 python3-numpy
  meson compile -C "$root/build-arm64" tensorflowlite_c
}

run_arm_models() {
  local folder=$root/build-arm64/python compare=$root/../shared/models/compare.py
  local libraries=$folder/usr/lib/aarch64-linux-gnu
  [[ -f $compare ]] || fail "arm-models needs the published models and $compare"
  prepare_arm_python
  # The links to BLAS and LAPACK are made only by installing them.
  on_arm_processors qemu-aarch64 -L "$folder" -E "LD_LIBRARY_PATH=$libraries/blas:$libraries/lapack" \
    "$folder/usr/bin/python3" -I "$compare" check "$(built build-arm64 libtensorflowlite_c.so)" \
    --share 0.9 "$@"
}

run_arm_loops() {
  run_arm_kernels
  install_packages llvm-19
  cd "$root/build-arm64/backends/cpu"
  /usr/bin/python3 "$root/tools/arm_loops.py" --mca llvm-mca-19 \
    liblinnet_neon{,dot,dotwide}.a.p/*{gemm,depthwise}.cc.o
}

run_arm_cycles() {
  local folder=$root/build-arm64/python
  (($#)) || fail "arm-cycles takes some .tflite files"
  prepare_arm_python
  install_packages llvm-19
  run_peers
  [[ -d $folder/litert ]] || "$root/build-peers/bin/pip" install --quiet --no-deps \
    --platform manylinux_2_27_aarch64 --python-version 3.11 --target "$folder/litert" \
    "$(grep ^ai-edge-litert "$root/tools/peers.txt")"
  /usr/bin/python3 "$root/tools/arm_cycles.py" --llvm=-19 "$folder" \
    "$(built build-arm64 libtensorflowlite_c.so)" "$@"
}
