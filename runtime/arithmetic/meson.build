# SPDX-License-Identifier: Apache-2.0

core_sources += files(
  'boxes.cc',
  'dynamic_range.cc',
  'integer_gates.cc',
  'layer_arithmetic.cc',
  'postprocessing.cc',
  'quantization.cc',
  'rescaling.cc',
  'resizing.cc',
)

# Their loops are left to the compiler to vectorise.
core_libraries += static_library(
  'linnet_portable_kernels',
  'lists.cc',
  'portable_kernel.cc',
  'random_bits.cc',
  'transforms.cc',
  'windows.cc',
  include_directories: root_include,
  cpp_args: ['-fwrapv', '-fno-math-errno', '-fno-trapping-math',
             cpp.get_supported_arguments('-fvect-cost-model=dynamic')],
  gnu_symbol_visibility: 'hidden',
)
