# SPDX-License-Identifier: Apache-2.0

sanitizer_args = replaces_malloc ? ['-DLINNET_SANITIZED'] : []
system_faults_dep = declare_dependency(
  link_whole: static_library('system_faults', 'system_faults.cc', cpp_args: sanitizer_args,
                             include_directories: root_include),
  compile_args: sanitizer_args,
  include_directories: [root_include, public_include],
  dependencies: [dependency('dl'), threads_dep],
)

test(
  'nnapi_host',
  executable('nnapi_host_test', 'nnapi_test.cc', link_with: nnapi_test_support,
             dependencies: [nnapi_test_dep, system_faults_dep], override_options: test_options),
  timeout: 300,
)

scaling_model = custom_target(
  input: [tflite_schema, 'scaling.json'],
  output: 'scaling.bin',
  command: [flatc, '--binary', '-o', '@OUTDIR@', '@INPUT@'],
  build_by_default: true,
)
test(
  'faults',
  executable('faults_test', 'faults_test.cc', 'guest.cc', export_dynamic: true,
             cpp_args: meson.is_cross_build() ? ['-DLINNET_EMULATED'] : [],
             dependencies: [gtest_dep, system_faults_dep], override_options: test_options),
  env: {
    'NNAPI': neuralnetworks.full_path(),
    'TFLITE': tflite_c_library.full_path(),
    'DELEGATE': tflite_delegate_library.full_path(),
    'MODEL': scaling_model.full_path(),
  },
  depends: [neuralnetworks, tflite_c_library, tflite_delegate_library, scaling_model],
  timeout: 300,
)
