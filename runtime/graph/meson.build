core_sources += files(
  'constants.cc',
  'elements.cc',
  'shape.cc',
  'tensor.cc',
  'topology.cc',
)
