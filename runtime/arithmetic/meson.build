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
