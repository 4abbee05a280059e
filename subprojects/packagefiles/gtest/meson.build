# SPDX-License-Identifier: Apache-2.0

project('gtest', 'cpp', version: '1.12.1', default_options: ['werror=false'])

headers = declare_dependency(
  include_directories: include_directories('googletest/include', is_system: true),
  dependencies: dependency('threads'),
)
gtest_dep = declare_dependency(
  link_with: static_library('gtest', 'googletest/src/gtest-all.cc',
                            include_directories: 'googletest', dependencies: headers),
  dependencies: headers,
)
gtest_main_dep = declare_dependency(
  link_with: static_library('gtest_main', 'googletest/src/gtest_main.cc', dependencies: gtest_dep),
  dependencies: gtest_dep,
)
