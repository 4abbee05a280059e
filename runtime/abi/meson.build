# SPDX-License-Identifier: Apache-2.0

core_libraries += static_library(
  'linnet_abi', 'arrays.cc', 'callbacks.cc', 'context.cc', 'graph_context.cc', 'hosting.cc',
  'node_subsets.cc', 'plugin.cc', 'tensors.cc',
  include_directories: [root_include, public_include],
  dependencies: dependency('dl'),
  gnu_symbol_visibility: 'hidden',
)
