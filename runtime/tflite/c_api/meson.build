# SPDX-License-Identifier: Apache-2.0

tflite_c_library = shared_library(
  'tensorflowlite_c',
  'arrays_api.cc',
  'context_api.cc',
  'delegates_api.cc',
  'interpreter_api.cc',
  'model_api.cc',
  'operator_api.cc',
  'options_api.cc',
  'signature_api.cc',
  'strings_api.cc',
  'tensor_api.cc',
  'tensor_parts_api.cc',
  dependencies: tflite_interpreter_dep,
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

header_dir = get_option('includedir') / 'linnet'
install_subdir(meson.project_source_root() / 'include/tensorflow', install_dir: header_dir,
               exclude_directories: ['lite/core/c'], exclude_files: ['lite/core/c'],
               install_tag: 'devel')
install_symlink('c', pointing_to: '../c', install_dir: header_dir / 'tensorflow/lite/core',
                install_tag: 'devel')
install_symlink('tflite', pointing_to: 'tensorflow/lite', install_dir: header_dir,
                install_tag: 'devel')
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
