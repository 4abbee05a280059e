# SPDX-License-Identifier: Apache-2.0

subdir('reference')
if 'cpu' in backends
  subdir('cpu')
endif
if 'delegate' in backends
  subdir('delegate')
endif
if 'ethos-u65' in backends or 'rk3588' in backends
  subdir('npu')
endif

backend_macros = []
foreach name : backends
  backend_macros += '-DLINNET_WITH_' + name.underscorify().to_upper()
endforeach
core_libraries += static_library(
  'linnet_devices', 'devices.cc',
  include_directories: root_include,
  cpp_args: backend_macros,
  gnu_symbol_visibility: 'hidden',
)
