# SPDX-License-Identifier: Apache-2.0

core_libraries += static_library(
  'linnet_hosting', 'device.cc', 'host.cc', 'layers.cc', 'operators.cc',
  include_directories: [root_include, public_include],
  gnu_symbol_visibility: 'hidden',
)

core_tests += files('tests/hosting_test.cc')

if build_tests
  faulty_delegate = shared_module('faulty_delegate', 'tests/faulty_delegate.c',
                                  include_directories: public_include)
endif
