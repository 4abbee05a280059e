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
  'memory.cc',
  'memory_api.cc',
  'model.cc',
  'model_api.cc',
  'operand_type.cc',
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
meson.override_dependency('neuralnetworks', neuralnetworks_dep)

install_subdir('../../include/android', install_dir: get_option('includedir'), install_tag: 'devel')
pkgconfig.generate(
  name: 'neuralnetworks',
  description: 'The Neural Networks API for Linux',
  libraries: ['-L${libdir}', '-lneuralnetworks'],
)

if build_tests
  subdir('tests')
endif
