# SPDX-License-Identifier: Apache-2.0

nnapi_test_dep = declare_dependency(
  dependencies: [neuralnetworks_dep, gtest_dep],
  include_directories: root_include,
)
nnapi_test_support = static_library(
  'nnapi_test_support', 'support.cc',
  dependencies: nnapi_test_dep,
  override_options: test_options,
)

test(
  'nnapi',
  executable('nnapi_test', 'client_forms_test.cc', 'execution_codes_test.cc', 'execution_test.cc',
             'limits_test.cc', 'model_codes_test.cc', 'settings_test.cc', 'sharing_test.cc',
             link_with: nnapi_test_support,
             dependencies: nnapi_test_dep, override_options: test_options),
  timeout: 300,
)

benchmark('execution-cost', executable('execution_cost', 'execution_cost.c',
                                       include_directories: root_include,
                                       dependencies: neuralnetworks_dep))

stress = executable('nnapi_stress', 'stress.cc', link_with: nnapi_test_support,
                    dependencies: nnapi_test_dep, override_options: test_options)
benchmark('growth', stress, args: '--gtest_filter=*.Growth', timeout: 600)
benchmark('load', stress, args: '--gtest_filter=*.Load', timeout: 600)
