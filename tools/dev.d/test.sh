# SPDX-License-Identifier: Apache-2.0

# Part of tools/dev. The tests, in each kind of build.

# test_slow_build FOLDER [MESON_TEST_OPTION...] runs all tests but nn-conformance.
test_slow_build() {
  local folder=$root/$1
  shift
  ninja -C "$folder"
  meson test -C "$folder" --print-errorlogs --timeout-multiplier 10 --no-suite conformance "$@"
}

run_test() {
  configure build
  ninja -C "$root/build"
  meson test -C "$root/build" --print-errorlogs "$@"
}

# run_compare [PART...] holds Linnet against LiteRT and Vela, on cases that the tests generate.
run_compare() {
  local part status=0 models=() tflite delegate simulator
  local pytest=(build-peers/bin/python -B -m pytest -q -p no:cacheprovider)
  (($#)) || set -- operators delegate hosted python vela
  run_build
  run_peers
  cd "$root" || return
  tflite=$(built build libtensorflowlite_c.so) simulator=$(built build nn-sim)
  delegate=$(built build liblinnet_delegate.so)
  [[ ! -d ../shared/models ]] || models=(--models ../shared/models)
  for part; do
    case $part in
      operators) "${pytest[@]}" runtime/tflite/import/tests --library "$tflite" ;;
      delegate) "${pytest[@]}" runtime/tflite/delegate/tests --delegate "$delegate" ;;
      hosted)
        LINNET_DELEGATE=$delegate "${pytest[@]}" runtime/tflite/import/tests/test_operators.py \
          --library "$tflite"
        ;;
      python) "${pytest[@]}" python/tests --build build ;;
      vela)
        "$simulator" ethos-u65 "${pytest[@]}" tools/nn-sim/tests/test_vela.py &&
          "$simulator" --strict ethos-u65 "${pytest[@]}" backends/npu/ethosu/tests \
            --library "$tflite" "${models[@]}"
        ;;
      *) fail "compare takes operators, delegate, hosted, python and vela, but no $part" ;;
    esac || status=1
  done
  return $status
}

run_random() {
  local npu program status=0 seeds=("${1:-1000}" "${2:-0}") tests=$root/build/backends/tests
  local simulator=tools/nn-sim/nn-sim delegate=runtime/tflite/delegate/liblinnet_delegate.so
  run_build backends/tests/random_{graphs,programs} "$simulator" "$delegate"
  "$tests/random_programs" nnapi-reference "${seeds[@]}" || status=1
  for program in "$tests"/random_{graphs,programs}; do
    "$program" linnet-cpu "${seeds[@]}" || status=1
    for npu in ethos-u65 rk3588; do
      "$root/build/$simulator" --strict "$npu" "$program" "linnet-$npu" "${seeds[@]}" || status=1
    done
    "$root/build/$simulator" --strict --driver rknpu rk3588 "$program" linnet-rk3588 "${seeds[@]}" ||
      status=1
    "$root/build/$simulator" "${small_sram[@]}" "$program" linnet-ethos-u65 "${seeds[@]}" || status=1
    LINNET_DELEGATE=$root/build/$delegate "$program" linnet-delegate "${seeds[@]}" || status=1
  done
  return $status
}

run_clang() {
  install_packages clang
  CC='ccache clang' CXX='ccache clang++' configure build-clang -Dwerror=true
  ninja -C "$root/build-clang"
  meson test -C "$root/build-clang" --print-errorlogs "$@"
}

# Kernels that this processor cannot run would only lengthen a sanitized build.
runnable_isas() {
  grep -qwE 'avx512bw|avx_vnni' /proc/cpuinfo && echo -Dmax_isa=all || echo -Dmax_isa=avx2
}

# The check of vtables needs a pipe, so it reports falsely when a test has used up the descriptors.
asan_options=('-Db_sanitize=address,undefined' -Db_lundef=false
  -D{c,cpp}'_args=-g1 -fsanitize=float-cast-overflow -fno-sanitize=vptr -fno-sanitize-recover=all')

run_sanitize() {
  configure build-asan "${asan_options[@]}" -Doptimization=1 "$(runnable_isas)"
  export UBSAN_OPTIONS=print_stacktrace=1
  test_slow_build build-asan "$@"
  "$(built build-asan nn-conformance)" --gtest_brief=1 --every 10
}

# Builds only two libraries, unoptimised and with the reference device alone, and has the ordinary
# test programs load those.
run_sanitize_quick() {
  local folder=$root/build-asan-quick/runtime
  run_build
  run_peers
  configure build-asan-quick "${asan_options[@]}" -Doptimization=0 -Dbackends= \
    -Dfrontends=nnapi,tflite
  meson compile -C "$root/build-asan-quick" neuralnetworks tensorflowlite_c
  local sanitized=(env UBSAN_OPTIONS=print_stacktrace=1 "LD_LIBRARY_PATH=$folder/nnapi"
    "LD_PRELOAD=$(g++ -print-file-name=libasan.so) libstdc++.so.6")
  "${sanitized[@]}" "$(built build nn-conformance)" --gtest_brief=1 --every 40
  # Python itself leaks.
  "${sanitized[@]}" ASAN_OPTIONS=detect_leaks=0 "$root/build-peers/bin/python" -B -m pytest -q \
    -p no:cacheprovider "$root/runtime/tflite/import/tests/test_operators.py" \
    --library "$folder/tflite/c_api/libtensorflowlite_c.so"
}

# GCC warns that TSan ignores fences. BusyMark's matters only to a fork.
run_tsan() {
  configure build-tsan -Db_sanitize=thread -Db_lundef=false -Doptimization=1 \
    -D{c,cpp}'_args=-g1 -Wno-tsan' "$(runnable_isas)"
  export TSAN_OPTIONS=halt_on_error=1
  test_slow_build build-tsan "$@"
  "$(built build-tsan nn-conformance)" --gtest_brief=1 --every 10 --gtest_filter='*hread*'
}

# run_fuzz FUZZER [LIBFUZZER_FLAG...]. Linnet sees one NPU at a time, so each gets a turn.
run_fuzz() {
  local name=${1:-} folder=$root/build-fuzz npu
  [[ $name =~ ^(tflite|nnapi|cache)$ ]] || fail "fuzz takes tflite, nnapi or cache"
  local fuzzer=$folder/fuzz/${name}_fuzzer corpus=$folder/corpus/$name
  local flags=(-gline-tables-only '-fsanitize=fuzzer-no-link,float-cast-overflow'
    '-fno-sanitize-coverage=trace-cmp,stack-depth' -fno-sanitize-recover=all)
  install_packages clang libclang-rt-dev llvm
  run_build tools/nn-sim/nn-sim
  CC='ccache clang' CXX='ccache clang++' configure build-fuzz -Db_sanitize=address,undefined \
    -Db_lundef=false -Doptimization=1 "-D"{c,cpp}"_args=${flags[*]}" "$(runnable_isas)"
  ninja -C "$folder" "fuzz/${name}_fuzzer" fuzz/nnapi_seeds \
    runtime/tflite/delegate/liblinnet_delegate.so \
    runtime/tflite/c_api/tests/{signatures,running_sum}.bin
  if [[ ! -d $corpus ]]; then
    mkdir -p "$corpus"
    [[ $name != nnapi ]] ||
      "$folder/fuzz/nnapi_seeds" "$corpus" "$folder/generated_tests/conformance.models"
    [[ $name != tflite ]] || { run_peers && "$root/build-peers/bin/python" -B \
      "$root/fuzz/tflite_seeds.py" "$corpus" "$folder"/runtime/tflite/c_api/tests/*.bin; }
  fi
  export UBSAN_OPTIONS=print_stacktrace=1 ASAN_OPTIONS=malloc_context_size=3:quarantine_size_mb=32
  for npu in ethos-u65 rk3588; do
    "$(built build nn-sim)" "$npu" "$fuzzer" "$corpus" \
      --write-seeds="$corpus" -artifact_prefix="$folder/$name-$npu-" -max_len=8192 -timeout=60 \
      -entropic=0 -close_fd_mask=2 -print_final_stats=1 -max_total_time=900 "${@:2}"
  done
}
