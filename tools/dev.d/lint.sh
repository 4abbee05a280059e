# SPDX-License-Identifier: Apache-2.0

# Part of tools/dev. The formatters and linters.

# on_files 'COMMAND' PATTERN... runs a command on our files that match, committed or not.
on_files() {
  local words file files=()
  read -ra words <<<"$1"
  shift
  while IFS= read -rd '' file; do
    [[ ! -f $file ]] || files+=("$file")
  done < <(git ls-files -z --cached --others --exclude-standard -- "$@")
  echo "${words[*]} (${#files[@]} files)"
  ((${#files[@]})) && "${words[@]}" "${files[@]}"
}

# have_licence_lines FILE... names each file without an SPDX line.
have_licence_lines() {
  ! grep -L 'SPDX-License-Identifier: Apache-2.0' "$@" | sed 's/$/ has no SPDX line/' | grep .
}

run_lint() {
  local status=0
  install_packages clang-format clang-tidy git shellcheck
  run_build
  run_peers
  cd "$root"
  on_files have_licence_lines '*.c' '*.cc' '*.h' '*.py' '*.pyi' '*.sh' '*.fbs' '*meson.build' || status=1
  on_files 'clang-format --dry-run -Werror' '*.c' '*.cc' '*.h' || status=1
  on_files 'build-peers/bin/ruff format --check' '*.py' || status=1
  on_files 'build-peers/bin/ruff check' '*.py' || status=1
  on_files 'build-peers/bin/mypy --strict' '*.py' ':!*/tests/*' ':!*_test.py' || status=1
  on_files 'shellcheck --external-sources --check-sourced' tools/dev .ci/run '*/make_packages' '*/check_install' || status=1
  on_files '/usr/bin/python3 tools/check_layers.py' '*.c' '*.cc' '*.h' || status=1
  on_files '/usr/bin/python3 tools/tidy.py build' '*.c' '*.cc' || status=1
  return $status
}
