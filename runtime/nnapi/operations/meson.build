# SPDX-License-Identifier: Apache-2.0

# A library of its own, since nn-bench also validates the operations that it builds with the
# decoders.
nnapi_operations_dep = declare_dependency(
  link_with: static_library(
    'linnet_nnapi_operations',
    'control.cc',
    'convolution.cc',
    'detection.cc',
    'elementwise.cc',
    'image.cc',
    'indexing.cc',
    'layout.cc',
    'lookup.cc',
    'normalization.cc',
    'operands.cc',
    'recurrent.cc',
    'reduction.cc',
    'signal.cc',
    dependencies: core_dep,
    gnu_symbol_visibility: 'hidden',
  ),
  dependencies: core_dep,
)
