# SPDX-License-Identifier: Apache-2.0

project(
  'linnet', 'c', 'cpp',
  version: '0.2.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0.0',
  default_options: [
    'c_std=c11',
    'cpp_std=c++20',
    'debug=false',
    'optimization=2',
    'warning_level=2',
  ],
)

cpp = meson.get_compiler('cpp')
pkgconfig = import('pkgconfig')

add_project_arguments(
  '-DLINNET_VERSION="@0@"'.format(meson.project_version()),
  '-fvisibility-inlines-hidden',
  '-ffunction-sections',
  '-fdata-sections',
  # Results must not depend on whether the compiler may fuse a multiply and an add.
  '-ffp-contract=off',
  # Designated initialisers leave out what has a default.
  '-Wno-missing-field-initializers',
  language: 'cpp',
)

# Later Mesons turn on libstdc++'s assertions, which slow the kernels and would abort a host.
if meson.version().version_compare('>=1.4.0')
  add_project_arguments('-U_GLIBCXX_ASSERTIONS', language: 'cpp')
endif
# A parent's debug build must not leave the kernels unoptimised. Meson objects to "-O2".
if meson.is_subproject() and get_option('optimization') in ['0', 'g']
  add_project_arguments('--optimize=2', language: 'cpp')
endif

if get_option('max_isa') == 'avx2'
  add_project_arguments('-DLINNET_UP_TO_AVX2', language: 'cpp')
endif

backends = get_option('backends')
frontends = get_option('frontends')
# The tools, the Python package and the tests need all these parts.
is_whole = frontends.length() == 3
foreach name : ['cpu', 'ethos-u65', 'rk3588', 'delegate']
  is_whole = is_whole and name in backends
endforeach
partial_build = 'it needs all backends and front ends'

# Our TFLite library goes where the loader does not look, so that it replaces no other.
library_dir = get_option('libdir')
private_dir = library_dir / 'linnet'
program_dir = get_option('bindir')
notice_dir = get_option('datadir') / 'doc/linnet/third-party'
way_up = []
foreach part : program_dir.split('/')
  way_up += '..'
endforeach
libraries_from_programs = '/'.join(way_up) / library_dir
program_rpath = '@0@:@0@/linnet'.format('$ORIGIN' / libraries_from_programs)
# The Python package is private to linnet-run, except in a wheel.
package_dir = private_dir / 'python/linnet'
python_feature = get_option('python').disable_auto_if(meson.is_subproject()).require(
  is_whole, error_message: partial_build)
package_python = import('python').find_installation('python3', required: python_feature, pure: false)
if get_option('wheel')
  package_dir = package_python.get_install_dir() / 'linnet'
  # A folder for each library that a user may put on LD_LIBRARY_PATH, so that one does not bring
  # the other along.
  library_dir = package_dir / 'lib'
  private_dir = library_dir / 'tflite'
  program_dir = library_dir
  notice_dir = package_dir / 'third-party'
  program_rpath = '$ORIGIN:$ORIGIN/tflite'
endif

root_include = include_directories('.')
public_include = include_directories('include')

# Headers alone, so that each library stays one self-contained file.
spdlog_headers = declare_dependency(
  dependencies: dependency('spdlog', include_type: 'system').partial_dependency(
    compile_args: true, includes: true),
  compile_args: ['-DFMT_HEADER_ONLY'],
)
flatbuffers_headers = dependency('flatbuffers', include_type: 'system').partial_dependency(
  compile_args: true, includes: true)
xxhash_headers = declare_dependency(
  dependencies: dependency('libxxhash').partial_dependency(compile_args: true, includes: true),
  compile_args: ['-DXXH_INLINE_ALL'],
)
json_dep = dependency('nlohmann_json')
threads_dep = dependency('threads')
flatc = find_program('flatc')

# The cache of packed weights tells builds apart by it.
add_project_link_arguments('-Wl,--build-id', language: ['c', 'cpp'])

# For shared libraries that export their C API and nothing else.
self_contained_link_args = ['-Wl,--gc-sections', '-Wl,--exclude-libs,ALL']
# For those that hold the runtime. See runtime/base/static_guards.cc.
runtime_link_args = self_contained_link_args + [
  '-Wl,--wrap=__cxa_guard_acquire,--wrap=__cxa_guard_release,--wrap=__cxa_guard_abort',
  cpp.get_supported_link_arguments('-Wl,-T,' + meson.current_source_dir() / 'runtime/rare_code.ld'),
]

build_tests = get_option('tests').disable_auto_if(meson.is_subproject()).require(
  is_whole, error_message: partial_build).allowed()
if build_tests
  gtest_dep = dependency('gtest_main')
  python = find_program('/usr/bin/python3', 'python3')
  # Tests spend longer compiling than running.
  test_options = ['optimization=0']
endif
build_tools = build_tests or (is_whole and not meson.is_subproject())

# Each folder adds to these.
core_sources = []
core_libraries = []
core_dependencies = [json_dep, threads_dep]
core_tests = []

foreach folder : ['base', 'graph', 'ops', 'arithmetic', 'device', 'plan', 'exec', 'abi']
  subdir('runtime' / folder)
endforeach
if build_tools and not get_option('wheel')
  subdir('tools/nn-sim')
endif
subdir('backends')

# The runtime and the backends, without a front end.
core_library = static_library(
  'linnet_core', core_sources,
  include_directories: root_include,
  dependencies: core_dependencies,
  link_whole: core_libraries,
  gnu_symbol_visibility: 'hidden',
)
core_dep = declare_dependency(
  link_with: core_library,
  include_directories: [root_include, public_include],
  dependencies: threads_dep,
)

installed_targets = []
if 'nnapi' in frontends
  subdir('runtime/ndk')
  subdir('runtime/nnapi')
  installed_targets += [ndk_library, neuralnetworks]
endif
if 'tflite' in frontends or 'delegate' in frontends
  subdir('runtime/tflite/import')
  subdir('runtime/tflite/abi')
endif
if 'delegate' in frontends
  subdir('runtime/tflite/delegate')
  installed_targets += tflite_delegate_library
endif
if 'tflite' in frontends
  subdir('runtime/tflite/interpreter')
  subdir('runtime/tflite/c_api')
  installed_targets += tflite_c_library
endif
if build_tools
  subdir('tools/nn-bench')
endif
# For a wheel pip brings a pybind11 that knows its Python, as the system's may not.
pybind11_dep = dependency('pybind11', include_type: 'system', required: python_feature,
                          method: get_option('wheel') ? 'config-tool' : 'auto')
if pybind11_dep.found() and package_python.found()
  subdir('tools/linnet-run')
  subdir('python')
endif

if build_tests
  subdir('runtime/tests')
  subdir('backends/npu/tests')
  subdir('backends/tests')
  subdir('examples')
  subdir('generated_tests')
  subdir('fuzz')
  # Here for the compiler's and the linter's checks. tools/arm_cycles.py builds its own.
  static_library('arm_blocks', 'tools/arm_blocks.c')
  test('core', executable('core_test', core_tests, dependencies: [core_dep, gtest_dep],
                          override_options: test_options), timeout: 600)
endif
subdir('packaging')
