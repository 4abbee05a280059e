# SPDX-License-Identifier: Apache-2.0

# Part of tools/dev. Builds and runs the optimised libraries and tools.

run_build() {
  configure build
  ninja -C "$root/build" "$@"
}

run_bench() {
  configure build
  meson compile -C "$root/build" nn-bench >&2
  exec "$(built build nn-bench)" "$@"
}

run_race() {
  run_build installed >&2
  run_peers >&2
  PYTHONPATH=$root/build/python exec "$root/build-peers/bin/python" -B -m linnet.race "$@"
}
