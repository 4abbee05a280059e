# SPDX-License-Identifier: Apache-2.0

# Part of tools/dev. Installs what a command lacks, and configures build folders.

# Libraries whose files differ between architectures. A cross build needs its own copies.
target_packages=(libdrm-dev libdrm2 libexif-dev libexif12 libfarmhash-dev libflatbuffers-dev
  libflatbuffers2 libfmt-dev libgtest-dev libminizip-dev libpython3.11-dev libspdlog-dev
  libturbojpeg0-dev libxxhash-dev zlib1g-dev)
# Without dpkg-dev, Meson would install to lib64, where Debian does not look.
build_packages=(ccache dpkg-dev flatbuffers-compiler g++ libcli11-dev libgemmlowp-dev libkissfft-dev
  libstb-dev lowdown meson ninja-build nlohmann-json3-dev pkgconf pybind11-dev python3 python3-dev
  python3-flatbuffers python3-numpy "${target_packages[@]}")

fail() {
  echo "tools/dev: $*" >&2
  exit 1
}

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian, so make sure that you have the equivalents of: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Abbrev}' "$package" 2>/dev/null) == *[ih]i* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing${as_root:+ through sudo}: ${missing[*]}"
  "${as_root[@]}" apt-get -qq update
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq install --no-install-recommends "${missing[@]}"
}

# configure FOLDER [MESON_OPTION...]. Meson finds ccache by itself.
configure() {
  local folder=$root/$1
  shift
  install_packages "${build_packages[@]}"
  [[ -f $folder/build.ninja ]] || meson setup "$folder" "$root" "$@"
  [[ -z ${CI:-} ]] || meson configure "$folder" -Dwerror=true
}

# The path of a program in a build folder.
built() {
  find "$root/$1" -type f -name "$2" -print -quit
}

run_peers() {
  local folder=$root/build-peers
  install_packages python3-venv
  ! cmp -s "$root/tools/peers.txt" "$folder/peers.txt" || return 0
  /usr/bin/python3 -m venv --clear "$folder"
  "$folder/bin/pip" install --quiet --requirement "$root/tools/peers.txt"
  cp "$root/tools/peers.txt" "$folder"
}
