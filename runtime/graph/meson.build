# SPDX-License-Identifier: Apache-2.0

core_sources += files(
  'constants.cc',
  'elements.cc',
  'shape.cc',
  'tensor.cc',
  'topology.cc',
)
