# SPDX-License-Identifier: Apache-2.0

# All but `main`, so that the tests can link it with devices of their own.
bench_dependencies = [nnapi_operations_dep, neuralnetworks_dep, tflite_c_dep,
                      tflite_interpreter_dep]
metadata_header = custom_target(
  input: 'model_metadata.fbs',
  output: 'model_metadata_generated.h',
  command: [flatc, '--cpp', '--scoped-enums', '-o', '@OUTDIR@', '@INPUT@'],
)
bench_dep = declare_dependency(
  link_with: static_library(
    'linnet_bench',
    'bench.cc',
    'bitmap.cc',
    'board.cc',
    'board_check.cc',
    'built_in_models.cc',
    'classify.cc',
    'detect.cc',
    'flags.cc',
    'hosting_replica.cc',
    'html_report.cc',
    'json_report.cc',
    'measure.cc',
    'model_metadata.cc',
    'nnapi_indexing.cc',
    'nnapi_model.cc',
    'nnapi_operations.cc',
    'nnapi_recurrent.cc',
    'nnapi_runner.cc',
    'nnapi_state.cc',
    'nnapi_writer.cc',
    'picture.cc',
    'profile.cc',
    'replica.cc',
    'results.cc',
    'stb.c',
    'tables.cc',
    'text.cc',
    'text_report.cc',
    'tflite_runner.cc',
    'verify.cc',
    'workload.cc',
    metadata_header,
    dependencies: bench_dependencies + [
      flatbuffers_headers,
      json_dep,
      dependency('CLI11', include_type: 'system'),
      dependency('libexif'),  # Shared, since it is under the LGPL.
      cpp.find_library('minizip', static: true),
      cpp.find_library('turbojpeg', static: true),
      cpp.find_library('z', static: true),
    ],
    gnu_symbol_visibility: 'hidden',
    # The timed code is in the shared libraries, and -O1 compiles much faster.
    override_options: ['optimization=1'],
  ),
  dependencies: bench_dependencies,
)

bench_main = files('main.cc')
nn_bench = executable(
  'nn-bench', bench_main,
  dependencies: bench_dep,
  install: true,
  install_dir: program_dir,
  install_rpath: program_rpath,
  install_tag: 'bin',
)

if build_tests
  subdir('tests')
endif
