# SPDX-License-Identifier: Apache-2.0

models_schema = custom_target(
  input: 'models.fbs',
  output: 'models_generated.h',
  command: [flatc, '--cpp', '--scoped-enums', '-o', '@OUTDIR@', '@INPUT@'],
)

# The depfile names every spec and every part of the generator.
conformance_models = custom_target(
  output: 'conformance.models',
  depfile: 'conformance.models.d',
  command: [python, '-B', '-m', 'generated_tests.generator', '@OUTPUT@',
            '--flatc', flatc, '--depfile', '@DEPFILE@'],
  env: {'PYTHONPATH': meson.project_source_root()},
  install: true,
  install_dir: private_dir,
  install_tag: 'bin',
)

harness_options = {
  'include_directories': [root_include, public_include],
  'override_options': ['optimization=1'],
}
harness_dependencies = [dependency('dl'), flatbuffers_headers, json_dep, threads_dep]
harness = static_library(
  'harness',
  files(
    'harness/client.cc',
    'harness/compare.cc',
    'harness/library.cc',
    'harness/model.cc',
    'harness/mutations.cc',
    'harness/results.cc',
    'harness/splits.cc',
    'harness/suites.cc',
    'harness/support_table.cc',
    'harness/thread_team.cc',
  ),
  models_schema,
  dependencies: harness_dependencies,
  kwargs: harness_options,
)

# Installed in the private folder, since it looks for conformance.models beside itself.
nn_conformance = executable(
  'nn-conformance', 'harness/main.cc', models_schema,
  link_with: harness,
  dependencies: [dependency('gtest'), harness_dependencies],
  install: true,
  install_dir: private_dir,
  install_tag: 'bin',
  kwargs: harness_options,
)
install_symlink('nn-conformance', pointing_to: libraries_from_programs / 'linnet/nn-conformance',
                install_dir: program_dir, install_tag: 'bin')

harness_test = executable(
  'harness_test', 'harness/harness_test.cc', models_schema,
  cpp_args: ['-DLINNET_NNAPI_LIBRARY="@0@"'.format(neuralnetworks.full_path()),
             '-DLINNET_CONFORMANCE_MODELS="@0@"'.format(conformance_models.full_path())],
  link_with: harness,
  dependencies: [gtest_dep, harness_dependencies],
  kwargs: harness_options + {'override_options': test_options},
)
test('conformance-harness', harness_test, depends: [conformance_models, neuralnetworks],
     env: {'LINNET_LOG': 'off'}, timeout: 300)

test(
  'conformance-table', find_program('sh'),
  args: [
    '-c', '"$0" --table | diff "$1" - || { echo "run: $0 --table > $1"; false; }',
    nn_conformance, meson.project_source_root() / 'docs/nnapi-operations.md',
  ],
  env: {'LINNET_DEVICES': 'linnet-cpu,nnapi-reference'},
  depends: [conformance_models, neuralnetworks], suite: 'conformance', timeout: 300,
)

# Separate processes, so that `meson test` can run them side by side.
foreach name, filter : {
  'executions': '-Threads*:Caching*:Invalid*',
  'threads': 'Threads*',
  'caching': 'Caching*',
  'invalid': 'Invalid*',
}
  test('conformance-' + name, nn_conformance,
       args: ['--gtest_brief=1', '--gtest_filter=' + filter],
       depends: [conformance_models, neuralnetworks], suite: 'conformance', timeout: 1800)
endforeach
