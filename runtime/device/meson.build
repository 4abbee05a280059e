# SPDX-License-Identifier: Apache-2.0

core_sources += files(
  'device.cc',
)
