core_sources += files(
  'arena.cc',
  'options.cc',
  'partition.cc',
  'passes.cc',
  'passes/arguments.cc',
  'passes/fusion.cc',
  'passes/layouts.cc',
  'passes/redundancy.cc',
  'passes/transposes.cc',
  'placement.cc',
  'plan.cc',
  'program.cc',
  'report.cc',
  'resolve.cc',
  'specialization.cc',
  'stages.cc',
)

cache_format = custom_target(
  input: 'cache.fbs',
  output: 'cache_generated.h',
  command: [flatc, '--cpp', '-o', '@OUTDIR@', '@INPUT@'],
)
core_libraries += static_library(
  'linnet_cache', 'cache.cc', 'cache_directory.cc', cache_format,
  include_directories: root_include,
  dependencies: [flatbuffers_headers, xxhash_headers],
  gnu_symbol_visibility: 'hidden',
)
core_tests += files('cache_test.cc', 'passes_test.cc', 'plan_test.cc')
