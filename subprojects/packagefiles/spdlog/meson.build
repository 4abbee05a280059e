# SPDX-License-Identifier: Apache-2.0

project('spdlog', 'cpp', version: '1.10.0')

# Headers alone, with the copy of fmt that they bundle.
spdlog_dep = declare_dependency(
  include_directories: include_directories('include', is_system: true),
  dependencies: dependency('threads'),
)
