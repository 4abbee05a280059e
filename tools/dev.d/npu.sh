# SPDX-License-Identifier: Apache-2.0

# Part of tools/dev. Checks the NPU backends, under nn-sim or on a board.

# With so little SRAM, even small tensors go through it in stripes.
small_sram=(--strict --sram 2K ethos-u65)

# sweep_npu DEVICE [LAUNCHER...]
sweep_npu() {
  "${@:2}" /usr/bin/python3 -B "$root/backends/npu/tests/sweep.py" "$1" \
    "$(built build libtensorflowlite_c.so)" "$(built build liblinnet_delegate.so)" \
    "$(built build nn-bench)"
}

# check_npu DEVICE [LAUNCHER...] adds to `skipped` the checks whose outside data is missing.
check_npu() {
  local device=$1 launch=("${@:2}") tests=$root/backends/npu/tests shared=$root/../shared tflite
  local python=("${launch[@]}" /usr/bin/python3 -B)
  tflite=$(built build libtensorflowlite_c.so)
  echo "Checking $device"
  sweep_npu "$@"
  "${launch[@]}" "$(built build nn-conformance)" --gtest_brief=1 --device "$device"
  "${launch[@]}" "$(built build nn-conformance)" --gtest_brief=1 --device default
  "${launch[@]}" "$(built build nn-bench)" --check_board="$root/build/$device.json" --num_runs=3
  if [[ -d $shared/nnapi ]]; then
    "${python[@]}" "$tests/check_vectors.py" "$device" "$(built build libneuralnetworks.so)" \
      "$shared/nnapi"
  else
    skipped+=("Android's vectors on $device, since there is no $shared/nnapi")
  fi
  if [[ -d $shared/models ]]; then
    "${python[@]}" "$tests/check_models.py" "$device" "$(built build nn-bench)" "$shared/models"
    LINNET_DEVICES=$device,linnet-cpu,nnapi-reference \
      "${python[@]}" "$shared/models/compare.py" check "$tflite" --filter '_[ui]8$'
  else
    skipped+=("the published models on $device, since there is no $shared/models")
  fi
  if [[ -d $shared/npu/networks ]]; then
    "${python[@]}" "$tests/check_models.py" "$device" "$(built build nn-bench)" \
      "$shared/npu/networks" --whole
  else
    skipped+=("the networks for NPUs on $device, since there is no $shared/npu/networks")
  fi
}

run_npu() {
  local npu device skipped=()
  (($#)) || set -- ethos-u65 rk3588
  configure build
  ninja -C "$root/build"
  for npu; do
    if [[ $npu == board ]]; then
      device=$("$(built build nn-bench)" --list_devices | grep -Eom1 'linnet-(ethos-u65|rk3588)') ||
        fail "found no NPU; nn-bench --list_devices says why"
      check_npu "$device"
    else
      check_npu "linnet-$npu" "$(built build nn-sim)" --strict "$npu"
    fi
    if [[ $npu == ethos-u65 ]]; then
      sweep_npu linnet-ethos-u65 "$(built build nn-sim)" "${small_sram[@]}"
    elif [[ $npu == rk3588 ]]; then
      check_npu linnet-rk3588 "$(built build nn-sim)" --strict --driver rknpu rk3588
    fi
  done
  if ((${#skipped[@]})); then
    echo "The checks that ran passed, but these were skipped:"
    printf '  %s\n' "${skipped[@]}"
  else
    echo "All checks passed."
  fi
}
