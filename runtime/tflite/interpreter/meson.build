# SPDX-License-Identifier: Apache-2.0

tflite_interpreter_dep = declare_dependency(
  link_with: static_library(
    'linnet_tflite_interpreter',
    'delegation.cc',
    'describe.cc',
    'entry_point.cc',
    'intermediates.cc',
    'interpreter.cc',
    'kernel_operation.cc',
    'registry.cc',
    'reporter.cc',
    'string_tensors.cc',
    'subgraph.cc',
    'subgraphs.cc',
    'telemetry.cc',
    'xnnpack_request.cc',
    dependencies: core_dep,
    gnu_symbol_visibility: 'hidden',
  ),
  dependencies: [tflite_import_dep, tflite_abi_dep],
)
