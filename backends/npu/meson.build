# SPDX-License-Identifier: Apache-2.0

libdrm_dep = dependency('libdrm', include_type: 'system')

# Each NPU's folder adds to this.
npu_sources = files(
  'chains.cc',
  'device.cc',
  'drm/buffer.cc',
  'drm/node.cc',
  'executable.cc',
  'layer.cc',
  'trials.cc',
)

if 'rk3588' in backends
  subdir('rocket')
endif
if 'ethos-u65' in backends
  subdir('ethosu')
endif

core_libraries += static_library(
  'linnet_npu', npu_sources,
  include_directories: root_include,
  dependencies: libdrm_dep,
  gnu_symbol_visibility: 'hidden',
)
