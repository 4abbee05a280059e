# SPDX-License-Identifier: Apache-2.0

sim_sources += files(
  'core.cc',
  'dpu.cc',
  'lut.cc',
  'memory.cc',
  'rknpu_driver.cc',
  'rocket_driver.cc',
  'task.cc',
  'trace.cc',
)
