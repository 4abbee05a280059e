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

subdir('rocket')
subdir('ethosu')

core_libraries += static_library(
  'linnet_npu', npu_sources,
  include_directories: root_include,
  dependencies: libdrm_dep,
  gnu_symbol_visibility: 'hidden',
)
