# SPDX-License-Identifier: Apache-2.0

subdir('operations')

neuralnetworks_exports = files('exports.map')
neuralnetworks = shared_library(
  'neuralnetworks',
  'background.cc',
  'call.cc',
  'compilation.cc',
  'compilation_api.cc',
  'devices.cc',
  'event.cc',
  'execution.cc',
  'execution_api.cc',
  'extensions.cc',
  'hardware_buffer.cc',
  'image.cc',
  'memory.cc',
  'memory_api.cc',
  'model.cc',
  'model_api.cc',
  'operand_type.cc',
  'preflight.cc',
  dependencies: nnapi_operations_dep,
  cpp_args: '-fno-semantic-interposition',
  link_args: runtime_link_args + [
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  ],
  link_depends: neuralnetworks_exports,
  install: true,
  install_dir: library_dir,
)
neuralnetworks_dep = declare_dependency(
  link_with: neuralnetworks,
  include_directories: public_include,
)
android_program_dep = declare_dependency(dependencies: [neuralnetworks_dep, ndk_dep])
meson.override_dependency('neuralnetworks', android_program_dep)

foreach name : ['NeuralNetworks', 'NeuralNetworksExtensions', 'NeuralNetworksTypes', 'hardware_buffer']
  install_headers('../../include/android' / name + '.h', subdir: 'android')
endforeach
pkgconfig.generate(
  name: 'neuralnetworks',
  description: 'The Neural Networks API for Linux',
  subdirs: ['.', 'linnet/ndk'],
  libraries: ['-L${libdir}', '-L${libdir}/linnet/ndk', '-lneuralnetworks', '-llinnet_ndk'],
)

if build_tests
  subdir('tests')
endif
