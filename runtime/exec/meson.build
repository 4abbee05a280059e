# SPDX-License-Identifier: Apache-2.0

core_sources += files(
  'frame.cc',
  'frame_values.cc',
  'node_runners.cc',
  'plan_runner.cc',
  'session.cc',
  'stage_runner.cc',
  'variables.cc',
)
core_tests += files('accounting_test.cc', 'session_test.cc')
