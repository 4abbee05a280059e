# SPDX-License-Identifier: Apache-2.0

npu_runtime_test = executable(
  'npu_runtime_test', 'runtime_test.cc',
  link_with: nnapi_test_support,
  dependencies: nnapi_test_dep,
  override_options: test_options,
)
ethosu_compiler_test = executable(
  'ethosu_compiler_test', '../ethosu/tests/compiler_test.cc', '../ethosu/tests/schedule_test.cc',
  'chains_test.cc', 'overflow_test.cc',
  dependencies: [core_dep, gtest_dep, libdrm_dep],
  override_options: test_options,
)
rocket_compiler_test = executable(
  'rocket_compiler_test', '../rocket/tests/compiler_test.cc', '../rocket/tests/driver_test.cc',
  '../rocket/tests/elementwise_test.cc', '../rocket/tests/movement_test.cc', 'overflow_test.cc',
  dependencies: [core_dep, gtest_dep, libdrm_dep],
  override_options: test_options,
)

test('verdict of tools/dev npu', python,
     args: ['-B', files('test_dev_npu.py', '../../../tools/dev')])

# nn-sim starts neither a sanitized program nor one for another processor.
if get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  sweep_programs = [tflite_c_library, tflite_delegate_library, nn_bench]
  test('ethos-u65 compiler', nn_sim, args: ['--strict', 'ethos-u65', ethosu_compiler_test],
       timeout: 300)
  test('rk3588 compiler', nn_sim, args: ['--strict', 'rk3588', rocket_compiler_test], timeout: 300)
  foreach npu : ['ethos-u65', 'rk3588']
    test(npu + ' runtime', nn_sim, args: ['--strict', npu, npu_runtime_test],
         env: {'NPU': 'linnet-' + npu}, timeout: 300)
    test(npu + ' sweep', nn_sim, timeout: 300,
         args: ['--strict', npu, python.full_path(), '-B', files('sweep.py'), 'linnet-' + npu,
                sweep_programs, '--count', '8'])
  endforeach
  # With so little SRAM, even small tensors go through it in stripes.
  test('ethos-u65 sweep in 3 KiB', nn_sim, timeout: 300,
       args: ['--strict', '--sram', '3K', 'ethos-u65', python.full_path(), '-B', files('sweep.py'),
              'linnet-ethos-u65', sweep_programs, '--count', '4'])
  on_rknpu = ['--strict', '--driver', 'rknpu', 'rk3588']
  test('rk3588 compiler on rknpu', nn_sim, args: [on_rknpu, rocket_compiler_test], timeout: 300)
  test('rk3588 runtime on rknpu', nn_sim, args: [on_rknpu, npu_runtime_test],
       env: {'NPU': 'linnet-rk3588'}, timeout: 300)
  test('rk3588 sweep on rknpu', nn_sim, timeout: 300,
       args: [on_rknpu, python.full_path(), '-B', files('sweep.py'), 'linnet-rk3588',
              sweep_programs, '--count', '4'])
  # One release for each way in which a driver differs from nn-sim's default.
  test('rk3588 runtime on Linux 6.18', nn_sim, env: {'NPU': 'linnet-rk3588'}, timeout: 300,
       args: ['--strict', '--linux', '6.18', 'rk3588', npu_runtime_test])
  foreach release : ['6.19.6', '7.0.13', '7.1.13', '7.3.8']
    test('ethos-u65 sweep on Linux ' + release, nn_sim, timeout: 300,
         args: ['--strict', '--linux', release, 'ethos-u65', python.full_path(), '-B',
                files('sweep.py'), 'linnet-ethos-u65', sweep_programs, '--count', '4'])
  endforeach
endif
