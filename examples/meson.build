# SPDX-License-Identifier: Apache-2.0

foreach name : ['dense_layer', 'fenced_pipeline']
  test('example_' + name, executable(name, name + '.c', dependencies: neuralnetworks_dep))
endforeach
test('example_android_style',
     executable('android_style', 'android_style.c', dependencies: android_program_dep),
     args: meson.current_source_dir() / 'assets')
