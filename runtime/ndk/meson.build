# SPDX-License-Identifier: Apache-2.0

# Separate from libneuralnetworks.so, since a program that loads NNAPI may bring its own liblog.
ndk_library = shared_library(
  'linnet_ndk', 'assets.cc', 'log.cc', 'shared_memory.cc',
  include_directories: [root_include, public_include],
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
  link_depends: 'exports.map',
  install: not get_option('wheel'),
  install_dir: library_dir,
)
ndk_dep = declare_dependency(link_with: ndk_library, include_directories: public_include)

# Other packages have headers and libraries of these names, so ours go in private folders that
# pkg-config and CMake add to the search paths. The libraries are linker scripts, so a program
# records no dependency on those names.
foreach name : ['api-level', 'asset_manager', 'asset_manager_jni', 'log', 'sharedmem']
  install_headers('../../include/android' / name + '.h', subdir: 'linnet/ndk/android')
endforeach
foreach name, real : {'android': 'linnet_ndk', 'log': 'linnet_ndk', 'nativewindow': 'neuralnetworks'}
  configure_file(input: 'alias.ld.in', output: 'lib@0@.so'.format(name), configuration: {'real': real},
                 install_dir: private_dir / 'ndk', install_tag: 'devel')
endforeach

if build_tests
  test('ndk', executable('ndk_test', 'ndk_test.cc', dependencies: [ndk_dep, gtest_dep],
                         override_options: test_options))
endif
