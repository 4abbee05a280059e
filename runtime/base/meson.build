# SPDX-License-Identifier: Apache-2.0

core_sources += files(
  'buffer.cc',
  'cores.cc',
  'model_file.cc',
  'mutex.cc',
  'processors.cc',
  'settings.cc',
  'static_guards.cc',
  'status.cc',
  'text.cc',
  'thread_pool.cc',
  'weight_store.cc',
)

core_libraries += static_library(
  'linnet_log', 'log.cc',
  include_directories: root_include,
  dependencies: spdlog_headers,
  gnu_symbol_visibility: 'hidden',
)
core_libraries += static_library(
  'linnet_fingerprint', 'fingerprint.cc',
  include_directories: root_include,
  dependencies: xxhash_headers,
  gnu_symbol_visibility: 'hidden',
)
core_tests += files('base_test.cc', 'caches_test.cc', 'cores_test.cc', 'model_file_test.cc',
                    'mutex_test.cc')
