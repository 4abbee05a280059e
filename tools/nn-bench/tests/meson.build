# SPDX-License-Identifier: Apache-2.0

test('bench', executable('bench_test', 'bench_test.cc', 'bitmap_test.cc',
                         dependencies: [bench_dep, gtest_dep],
                         override_options: test_options), timeout: 120)

bench_models = []
foreach name : ['chain', 'colours', 'fake_quant', 'integer_pixels']
  bench_models += custom_target(
    name + '.bin',
    input: [tflite_schema, name + '.json'],
    output: name + '.bin',
    command: [flatc, '--binary', '-o', '@OUTDIR@', '@INPUT@'],
    build_by_default: true,
  )
endforeach

if not meson.is_cross_build()
  test(
    'bench_commands', python,
    args: [
      files('commands_test.py'),
      nn_bench,
      executable('faulty_bench', bench_main, 'faulty_devices.cc', dependencies: bench_dep,
                 override_options: test_options),
      tflite_delegate_library,
      faulty_delegate,
      opaque_delegate,
      bench_models,
      tflite_test_models,
    ],
    timeout: 180,
  )
endif

# nn-sim starts neither a sanitized program nor one for another processor.
if get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  test('bench on boards', python, args: [files('board_test.py'), nn_bench, nn_sim], timeout: 300)
endif
