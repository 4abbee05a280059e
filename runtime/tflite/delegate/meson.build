# SPDX-License-Identifier: Apache-2.0

tflite_delegate_library = shared_library(
  'linnet_delegate',
  'claims.cc',
  'host_graph.cc',
  'host_model.cc',
  'host_storage.cc',
  'kept_state.cc',
  'kernel.cc',
  'late_params.cc',
  'mappings.cc',
  'plugin.cc',
  'subgraphs.cc',
  dependencies: [core_dep, tflite_import_dep, tflite_abi_dep],
  gnu_symbol_visibility: 'hidden',
  link_args: runtime_link_args + [
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  ],
  link_depends: 'exports.map',
  install: true,
  install_dir: library_dir,
)
