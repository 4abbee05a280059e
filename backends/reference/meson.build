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
  'image.cc',
  'indexing.cc',
  'integer_lstm.cc',
  'kernel.cc',
  'layer.cc',
  'layout.cc',
  'lookup.cc',
  'normalization.cc',
  'positions.cc',
  'random.cc',
  'recurrent.cc',
  'reduction.cc',
  'regions.cc',
  'signal.cc',
  'svdf.cc',
  'unary.cc',
)

# Two are headers alone and one is an archive, so that each library stays self-contained.
foreach header : ['gemmlowp/fixedpoint/fixedpoint.h', 'kissfft/kissfft.hh']
  cpp.has_header(header, required: true)
endforeach
core_dependencies += cpp.find_library('farmhash', static: true)

core_tests += files('layers_test.cc', 'tensors_test.cc')
