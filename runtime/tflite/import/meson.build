# SPDX-License-Identifier: Apache-2.0

tflite_schema = files('schema.fbs')
tflite_schema_header = custom_target(
  input: tflite_schema,
  output: 'schema_generated.h',
  command: [flatc, '--cpp', '--scoped-enums', '-o', '@OUTDIR@', '@INPUT@'],
)
tflite_params_header = custom_target(
  input: ['generate_params.py', tflite_schema],
  output: 'params_generated.h',
  command: [find_program('python3'), '@INPUT@', '@OUTPUT@'],
)

tflite_import_library = static_library(
  'linnet_tflite_import',
  'builder.cc',
  'control_operators.cc',
  'custom_operators.cc',
  'custom_options.cc',
  'external_weights.cc',
  'foreign.cc',
  'layer_operators.cc',
  'layout_operators.cc',
  'list_operators.cc',
  'math_operators.cc',
  'metadata.cc',
  'operation.cc',
  'operators.cc',
  'params.cc',
  'reader.cc',
  'signal_operators.cc',
  'sparse.cc',
  'stateful_operators.cc',
  'storage_types.cc',
  'string_operators.cc',
  'string_pool.cc',
  'tensors.cc',
  'translate.cc',
  'window_operators.cc',
  tflite_params_header,
  tflite_schema_header,
  dependencies: [core_dep, flatbuffers_headers, xxhash_headers],
  # Otherwise FlexBuffers needs a locale object from the FlatBuffers library.
  cpp_args: '-DFLATBUFFERS_LOCALE_INDEPENDENT=0',
  gnu_symbol_visibility: 'hidden',
)
tflite_import_dep = declare_dependency(link_with: tflite_import_library, dependencies: core_dep)

if build_tests
  operators_page = meson.project_source_root() / 'docs/tflite-operators.md'
  test('tflite-import', executable(
    'tflite_import_test', 'import_test.cc', tflite_schema_header,
    cpp_args: '-DLINNET_OPERATORS_PAGE="@0@"'.format(operators_page),
    dependencies: [tflite_import_dep, flatbuffers_headers, gtest_dep],
    override_options: test_options,
  ))
endif
