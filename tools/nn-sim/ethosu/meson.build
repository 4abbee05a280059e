# SPDX-License-Identifier: Apache-2.0

sim_sources += files(
  'blocks.cc',
  'command_stream.cc',
  'costs.cc',
  'driver.cc',
  'driver_bounds.cc',
  'execute.cc',
  'feature_map.cc',
  'operation.cc',
  'program.cc',
  'weights.cc',
)

# The compiler's cost model, for --stats. No result depends on it.
sim_sources += files(
  '../../../backends/npu/ethosu/operation.cc',
  '../../../backends/npu/ethosu/timing.cc',
)
