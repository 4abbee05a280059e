# SPDX-License-Identifier: Apache-2.0

# Only "tools/dev fuzz" builds these: they need clang's libFuzzer.
fuzz_options = {
  'build_by_default': false,
  'include_directories': [root_include, public_include],
}
fuzzer_options = fuzz_options + {
  'link_args': '-fsanitize=fuzzer',
  'link_depends': [conformance_models],
}
fuzz_host = declare_dependency(
  link_whole: static_library(
    'fuzz_host', 'host.cc',
    cpp_args: '-DLINNET_DELEGATE_LIBRARY="@0@"'.format(tflite_delegate_library.full_path()),
    kwargs: fuzz_options,
  ),
  dependencies: [neuralnetworks_dep, flatbuffers_headers, dependency('dl')],
)

tflite_objects_header = custom_target(
  input: tflite_schema,
  output: 'schema_generated.h',
  command: [flatc, '--cpp', '--scoped-enums', '--gen-object-api', '-o', '@OUTDIR@', '@INPUT@'],
  build_by_default: true,  # clang-tidy reads the fuzzers from an ordinary build.
)
# The generated code loads 64-bit numbers from wherever a file has them.
executable('tflite_fuzzer', 'tflite_fuzzer.cc', 'tflite_mutator.cc', tflite_objects_header,
           cpp_args: '-fno-sanitize=alignment', dependencies: [fuzz_host, tflite_c_dep],
           kwargs: fuzzer_options)

executable('nnapi_fuzzer', 'nnapi_fuzzer.cc', 'nnapi_mutator.cc', dependencies: fuzz_host,
           kwargs: fuzzer_options)
executable('nnapi_seeds', 'nnapi_seeds.cc', models_schema, link_with: harness,
           dependencies: harness_dependencies, kwargs: fuzz_options)

executable('cache_fuzzer', 'cache_fuzzer.cc', models_schema, cache_format,
           cpp_args: '-DLINNET_CONFORMANCE_MODELS="@0@"'.format(conformance_models.full_path()),
           link_with: harness,
           dependencies: [fuzz_host, xxhash_headers], kwargs: fuzzer_options)
