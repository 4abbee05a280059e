# SPDX-License-Identifier: Apache-2.0

sim_install_dir = get_option('prefix') / get_option('libdir') / 'nn-sim'
drm_headers = dependency('libdrm', include_type: 'system').partial_dependency(
  compile_args: true, includes: true)

# Each NPU's folder adds to this.
sim_sources = files('buffer.cc', 'faults.cc', 'kernel.cc', 'npus.cc', 'scheduler.cc', 'stats.cc')

subdir('accel')
subdir('bound')
subdir('dri')
subdir('ethosu')
subdir('rocket')

# Of the runtime it takes only Status, so that it cannot share a mistake with the compilers.
sim_library = static_library(
  'nn_sim', sim_sources, 'options.cc', '../../runtime/base/status.cc', '../../runtime/base/text.cc',
  include_directories: root_include,
  dependencies: drm_headers,
  gnu_symbol_visibility: 'hidden',
  override_options: ['optimization=3'],
)
sim_dep = declare_dependency(
  link_with: sim_library,
  include_directories: root_include,
  dependencies: [drm_headers, threads_dep],
)

sim_preload = shared_library(
  'nn-sim', 'preload.cc',
  dependencies: [sim_dep, dependency('dl')],
  gnu_symbol_visibility: 'hidden',
  link_args: self_contained_link_args,
  install: true,
  install_dir: sim_install_dir,
  install_tag: 'bin',
)

nn_sim = executable(
  'nn-sim', 'main.cc',
  dependencies: sim_dep,
  cpp_args: [
    '-DNN_SIM_LIBRARY="libnn-sim.so"',
    '-DNN_SIM_LIBRARY_DIR="@0@"'.format(sim_install_dir),
    '-DNN_SIM_PROGRAM_DIR="@0@"'.format(get_option('prefix') / get_option('bindir')),
  ],
  link_depends: sim_preload,
  install: true,
  install_tag: 'bin',
)

# Python can load neither a sanitized library nor one for another processor.
if build_tests and get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  test('nn-sim', nn_sim, timeout: 300,
       args: ['ethos-u65', python.full_path(), '-B', files('tests/test_nn_sim.py'), nn_sim])
  test('simulated ethos-u65', nn_sim, timeout: 300,
       args: ['ethos-u65', python.full_path(), '-B', files('tests/test_ethosu.py')])
  test('simulated rk3588', nn_sim, timeout: 300,
       args: ['rk3588', python.full_path(), '-B', files('rocket/tests/test_rocket.py')])
  test('simulated rk3588 on rknpu', nn_sim, timeout: 300,
       args: ['--driver', 'rknpu', 'rk3588', python.full_path(), '-B',
              files('rocket/tests/test_rknpu.py')])
endif
