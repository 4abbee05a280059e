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

# The model of costs. No result depends on it.
sim_sources += files(
  '../../../backends/npu/ethosu/operation.cc',
  '../../../backends/npu/ethosu/timing.cc',
)
