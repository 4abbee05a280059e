# SPDX-License-Identifier: Apache-2.0

# Part of tools/dev. Makes packages, and checks what they install.

run_abi() {
  local libraries=(runtime/nnapi/libneuralnetworks.so runtime/tflite/c_api/libtensorflowlite_c.so
    runtime/tflite/delegate/liblinnet_delegate.so runtime/ndk/liblinnet_ndk.so)
  install_packages clang
  run_build "${libraries[@]}"
  /usr/bin/python3 "$root/packaging/check_abi.py" "${libraries[@]/#/$root/build/}" "$@"
}

run_check_install() {
  install_packages cmake
  run_build installed runtime/tflite/c_api/tests/loop.bin
  "$root/packaging/tests/check_install" "$root/build"
}

# make_debs ARCHITECTURE [MESON_OPTION...]. The compiler's flags are those of build/ or
# build-arm64/, so ccache has most of the objects.
make_debs() {
  local folder=build-deb-$1
  configure "$folder" --prefix=/usr "${@:2}" \
    --libdir="lib/$(dpkg-architecture -a "$1" -q DEB_HOST_MULTIARCH 2>/dev/null)"
  ninja -C "$root/$folder" installed
  "$root/packaging/debian/make_packages" "$root/$folder" "$1" "$root/dist"
}

# make_wheel FOLDER PYTHON PLATFORM [MESON_OPTION...] builds the wheel for a Python, and has
# auditwheel copy into it the libraries that manylinux does not promise.
make_wheel() {
  local folder=$root/$1 options=("${@:4}" ${CI:+-Dwerror=true})
  rm -rf "$folder"/{tools,unrepaired}
  "$2" -m venv "$folder/tools"
  # In a cross build, pip would take the target's patchelf.
  env -u _PYTHON_HOST_PLATFORM "$folder/tools/bin/pip" install --quiet auditwheel build patchelf
  PATH=$folder/tools/bin:$PATH
  python -m build --wheel --outdir "$folder/unrepaired" "-Cbuild-dir=$folder/meson" \
    "${options[@]/#/-Csetup-args=}" "$root"
  auditwheel repair --only-plat --plat "$3" --wheel-dir "$root/dist" "$folder"/unrepaired/*.whl
}

# The compiler, glibc 2.28, libdrm and libexif come from conda-forge. What is compiled in comes from
# Debian, as in every other build.
make_manylinux_wheels() {
  local machine platform version toolchain=$root/build-wheel/toolchain
  machine=$(uname -m) platform=linux-${machine/x86_/}
  command -v micromamba >/dev/null || fail "a manylinux wheel needs micromamba"
  install_packages "${build_packages[@]}"
  local create=(micromamba create --quiet --yes --channel conda-forge --override-channels --prefix)
  [[ -d $toolchain ]] ||
    "${create[@]}" "$toolchain" "gxx_impl_$platform=12" "sysroot_$platform=2.28" libdrm libexif
  local compiler="ccache $toolchain/bin/$machine-conda-linux-gnu"
  export CC=$compiler-gcc CXX=$compiler-g++ C{,XX}FLAGS='-idirafter /usr/include'
  export LDFLAGS='-static-libstdc++ -static-libgcc' LIBRARY_PATH=$root/build-wheel/archives
  export AUDITWHEEL_LD_LIBRARY_PATH=$toolchain/lib PKG_CONFIG_PATH=$toolchain/lib/pkgconfig
  export PKG_CONFIG_LIBDIR=/usr/lib/$machine-linux-gnu/pkgconfig:/usr/share/pkgconfig
  mkdir -p "$LIBRARY_PATH"
  ln -sf "/usr/lib/$machine-linux-gnu"/lib{farmhash,minizip,turbojpeg,z}.a "$LIBRARY_PATH"
  for version in ${PYTHON_VERSIONS:-3.10 3.11 3.12 3.13}; do
    [[ -d $toolchain-$version ]] || "${create[@]}" "$toolchain-$version" "python=$version"
    rm -rf "$root/build-wheel/meson"
    # GCC 12.4 warns falsely about copies in libstdc++, so its warnings are never errors.
    (CI='' make_wheel build-wheel "$toolchain-$version/bin/python" "manylinux_2_28_$machine")
  done
}

run_package() {
  local part parts=("$@")
  if (($# == 0)); then
    parts=(debs wheel)
    [[ $(uname -m) == aarch64 ]] || parts+=(arm-debs arm-wheel)
  fi
  install_packages dpkg-dev
  mkdir -p "$root/dist"
  for part in "${parts[@]}"; do
    case $part in
      debs) make_debs "$(dpkg --print-architecture)" ;;
      wheel) (make_manylinux_wheels) ;;
      arm-debs)
        prepare_arm build-deb-arm64
        make_debs arm64 "${arm_options[@]}"
        ;;
      arm-wheel)
        prepare_arm build-wheel-arm64
        install_packages "${build_packages[@]}" python3-venv
        # auditwheel takes only its own machine's platforms by name, so it must choose this one.
        (AUDITWHEEL_LD_LIBRARY_PATH=$root/build-wheel-arm64/debian/usr/lib/aarch64-linux-gnu \
          _PYTHON_HOST_PLATFORM=linux-aarch64 make_wheel build-wheel-arm64 /usr/bin/python3 auto \
          "${arm_options[@]}")
        ;;
      *) fail "package makes debs, wheel, arm-debs and arm-wheel, but no $part" ;;
    esac
  done
}
