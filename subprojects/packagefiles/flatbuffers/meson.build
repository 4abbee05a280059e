# SPDX-License-Identifier: Apache-2.0

project('flatbuffers', 'cpp', version: '2.0.8', default_options: ['werror=false'])

# Linnet needs the headers and the schema compiler, but not the library.
headers = include_directories('include', is_system: true)
flatbuffers_dep = declare_dependency(include_directories: headers)

sources = []
foreach name : ['annotated_binary_text_gen', 'bfbs_gen_lua', 'binary_annotator', 'code_generators',
                'flatc', 'flatc_main', 'idl_parser', 'reflection', 'util']
  sources += 'src' / name + '.cpp'
endforeach
foreach output : ['cpp', 'csharp', 'dart', 'fbs', 'go', 'grpc', 'java', 'json_schema', 'kotlin',
                  'lobster', 'lua', 'php', 'python', 'rust', 'swift', 'text', 'ts']
  sources += f'src/idl_gen_@output@.cpp'
endforeach
foreach language : ['cpp', 'go', 'java', 'python', 'swift', 'ts']
  sources += f'grpc/src/compiler/@language@_generator.cc'
endforeach

meson.override_find_program('flatc', executable(
  'flatc', sources,
  include_directories: [headers, 'grpc'],
  native: true,
  override_options: ['cpp_std=c++17', 'optimization=0'],
))
