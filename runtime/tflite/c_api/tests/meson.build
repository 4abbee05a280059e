# SPDX-License-Identifier: Apache-2.0

tflite_test_models = []
foreach name : ['counter', 'custom', 'dense', 'loop', 'nonzero', 'overflowing', 'oversized',
                'requantize', 'running_sum', 'signatures', 'sixfold', 'stale', 'stream', 'table',
                'words']
  tflite_test_models += custom_target(
    name + '.bin',
    input: [tflite_schema, 'models' / name + '.json'],
    output: name + '.bin',
    command: [flatc, '--binary', '-o', '@OUTDIR@', '@INPUT@'],
    build_by_default: true,
  )
endforeach
tflite_test_model_dir = meson.current_build_dir()
replaces_malloc = get_option('b_sanitize').contains('address') or get_option('b_sanitize') == 'thread'
opaque_delegate = shared_module('opaque_delegate', 'opaque_delegate.c', dependencies: tflite_c_dep)

test(
  'tflite_c',
  executable(
    'tflite_c_test',
    'allocation_test.c',
    'delegate_test.c',
    'harness.c',
    'hosting_test.c',
    'insight_test.c',
    'interpreter_test.c',
    'operator_test.c',
    'state_test.c',
    'strings_test.c',
    'weights_test.c',
    c_args: ['-D_GNU_SOURCE'] + (replaces_malloc ? ['-DLINNET_SANITIZED'] : []),
    include_directories: root_include,
    dependencies: [tflite_c_dep, dependency('dl')],
    # So that it also starts on a library that lacks some functions.
    link_args: '-Wl,-z,lazy',
  ),
  args: [tflite_test_model_dir, tflite_delegate_library, faulty_delegate],
  depends: [tflite_test_models, opaque_delegate],
  protocol: 'tap',
)

test(
  'tflite_cpp',
  executable(
    'tflite_cpp_test', 'cpp_test.cc',
    cpp_args: ['-DLINNET_MODELS="@0@"'.format(tflite_test_model_dir),
               '-DLINNET_OPAQUE_DELEGATE="@0@"'.format(opaque_delegate.full_path())],
    dependencies: [tflite_c_dep, gtest_dep],
    override_options: test_options + ['cpp_std=c++14'],
  ),
  depends: [tflite_test_models, opaque_delegate],
)
