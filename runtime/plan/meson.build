# SPDX-License-Identifier: Apache-2.0

core_sources += files(
  'arena.cc',
  'call_tree.cc',
  'fold.cc',
  'options.cc',
  'partition.cc',
  'passes.cc',
  'passes/composites.cc',
  'passes/fusion.cc',
  'passes/indices.cc',
  'passes/layouts.cc',
  'passes/loops.cc',
  'passes/positions.cc',
  'passes/redundancy.cc',
  'passes/transposes.cc',
  'passes/variables.cc',
  'placement.cc',
  'plan.cc',
  'program.cc',
  'report.cc',
  'resolve.cc',
  'slots.cc',
  'specialization.cc',
  'stages.cc',
  'survey.cc',
)

cache_format = custom_target(
  input: 'cache.fbs',
  output: 'cache_generated.h',
  command: [flatc, '--cpp', '-o', '@OUTDIR@', '@INPUT@'],
)
core_libraries += static_library(
  'linnet_cache', 'cache.cc', 'cache_directory.cc', 'cache_entry.cc', cache_format,
  include_directories: root_include,
  dependencies: [flatbuffers_headers, xxhash_headers],
  gnu_symbol_visibility: 'hidden',
)
core_tests += files('cache_test.cc', 'call_tree_test.cc', 'passes_test.cc', 'plan_test.cc')
