tflite_test_models = []
foreach name : ['counter', 'custom', 'dense', 'loop', 'nonzero', 'overflowing', 'requantize',
                'running_sum', 'signatures', 'sixfold', 'stream', 'table', 'words']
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

test(
  'tflite_c',
  executable(
    'tflite_c_test',
    'allocation_test.c',
    'delegate_test.c',
    'harness.c',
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
  depends: tflite_test_models,
  protocol: 'tap',
)
