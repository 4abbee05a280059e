# SPDX-License-Identifier: Apache-2.0

core_sources += files(
  'addressing.cc',
  'basic_lstm.cc',
  'boxes.cc',
  'cell_arithmetic.cc',
  'convolution.cc',
  'detection.cc',
  'device.cc',
  'elementwise.cc',
  'fixed_point.cc',
  'float_cells.cc',
  'gemm_arithmetic.cc',
  'image.cc',
  'integer_lstm.cc',
  'kernel.cc',
  'layout.cc',
  'lookup.cc',
  'positions.cc',
  'recurrent.cc',
  'reduction.cc',
  'signal.cc',
  'svdf.cc',
  'unary.cc',
)

# linnet-cpu runs some of these too, so the compiler is asked to vectorise their loops.
core_libraries += static_library(
  'linnet_shared_kernels',
  'indexing.cc',
  'normalization.cc',
  'random.cc',
  'regions.cc',
  include_directories: root_include,
  cpp_args: ['-fno-math-errno',
             cpp.get_supported_arguments('-fvect-cost-model=dynamic', '-funswitch-loops')],
  gnu_symbol_visibility: 'hidden',
)

# Two are headers alone and one is an archive, so that each library stays self-contained.
foreach header : ['gemmlowp/fixedpoint/fixedpoint.h', 'kissfft/kissfft.hh']
  cpp.has_header(header, required: true)
endforeach
core_dependencies += cpp.find_library('farmhash', static: true)

core_tests += files('layers_test.cc', 'tensors_test.cc')
