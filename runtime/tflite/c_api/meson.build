tflite_c_library = shared_library(
  'tensorflowlite_c',
  'arrays_api.cc',
  'custom_node.cc',
  'delegates_api.cc',
  'entry_point.cc',
  'interpreter.cc',
  'interpreter_api.cc',
  'model_api.cc',
  'operator_api.cc',
  'registry.cc',
  'reporter.cc',
  'signature_api.cc',
  'string_tensors.cc',
  'tensor_api.cc',
  dependencies: [core_dep, tflite_import_dep, tflite_abi_dep],
  gnu_symbol_visibility: 'hidden',
  link_args: runtime_link_args + [
    '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    # Our calls to our own functions must not reach another TFLite library in the process.
    '-Wl,-Bsymbolic-functions',
  ],
  link_depends: 'exports.map',
  install: true,
  install_dir: private_dir,
)
tflite_c_dep = declare_dependency(link_with: tflite_c_library, include_directories: public_include)
meson.override_dependency('linnet-tflite', tflite_c_dep)

install_subdir(meson.project_source_root() / 'include/tensorflow',
               install_dir: get_option('includedir') / 'linnet', install_tag: 'devel')
pkgconfig.generate(
  name: 'linnet-tflite',
  description: 'The TFLite C API, run by Linnet',
  libraries: ['-L${libdir}/linnet', '-Wl,-rpath,${libdir}/linnet', '-ltensorflowlite_c'],
  subdirs: 'linnet',
  variables: {'delegate': '${libdir}/liblinnet_delegate.so'},
)

if build_tests
  subdir('tests')
endif
