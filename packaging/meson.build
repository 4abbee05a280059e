# SPDX-License-Identifier: Apache-2.0

# What is installed beside the libraries and tools, whose own folders install them.
man_pages = {'linnet.7': ['settings.md', 'settings of the Linnet inference libraries']}
if is_variable('nn_bench')
  installed_targets += nn_bench
  man_pages += {'nn-bench.1': ['nn-bench.md', 'time and verify a neural network']}
endif
if is_variable('linnet_run')
  installed_targets += [linnet_run, run_auditor, native_module]
  man_pages += {'linnet-run.1': ['linnet-run.md', 'run a program for TFLite on Linnet']}
endif
if is_variable('nn_sim')
  installed_targets += [nn_sim, sim_preload]
  man_pages += {'nn-sim.1': ['nn-sim.md', 'run a program with a simulated NPU']}
endif
if is_variable('nn_conformance')
  installed_targets += [nn_conformance, conformance_models]
  man_pages += {'nn-conformance.1': ['conformance.md', 'test an NNAPI library']}
endif

lowdown = find_program('lowdown', required: false)
if lowdown.found()
  foreach page, facts : man_pages
    installed_targets += custom_target(
      input: '../docs' / facts[0],
      output: page,
      command: [find_program('man_page.py'), lowdown, '@INPUT@', page, facts[1],
                meson.project_version()],
      capture: true,
      install: true,
      install_dir: get_option('mandir') / 'man' + page.split('.')[1],
      install_tag: 'man',
    )
  endforeach
else
  message('lowdown is missing, so there will be no man pages')
endif

# The code of these Debian packages is compiled into ours, so their notices go along.
embedded_packages = ['libcli11-dev', 'libfarmhash-dev', 'libflatbuffers-dev', 'libfmt-dev',
                     'libgemmlowp-dev', 'libgtest-dev', 'libkissfft-dev', 'libspdlog-dev',
                     'libstb-dev', 'libturbojpeg0-dev', 'libxxhash-dev', 'nlohmann-json3-dev',
                     'libminizip-dev', 'pybind11-dev', 'zlib1g-dev']
if get_option('wheel')
  embedded_packages += ['libdrm2', 'libexif12']
endif
notices = {'README.md': 'third-party.md'}
foreach package : embedded_packages
  notices += {package + '.copyright': '/usr/share/doc' / package / 'copyright'}
endforeach
foreach name, notice : notices
  if import('fs').exists(notice)
    install_data(notice, rename: name, install_dir: notice_dir, install_tag: 'runtime')
  endif
endforeach

version_parts = meson.project_version().split('.')
foreach name : ['LinnetConfig.cmake', 'LinnetConfigVersion.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: {
      'version': meson.project_version(),
      'major': version_parts[0],
      'libdir': get_option('prefix') / get_option('libdir'),
      'includedir': get_option('prefix') / get_option('includedir'),
    },
    install_dir: get_option('libdir') / 'cmake/Linnet',
    install_tag: 'devel',
  )
endforeach

# Packages build this, and leave out the tests.
alias_target('installed', installed_targets)

if build_tests
  uses_tflite = executable('uses_tflite', 'tests/uses_tflite.c', dependencies: tflite_c_dep)
  test('uses_tflite', uses_tflite, args: tflite_delegate_library)
  # A sanitizer's runtime cannot be loaded into a Python that was built without it.
  if is_variable('linnet_run') and not meson.is_cross_build() and get_option('b_sanitize') == 'none'
    test('linnet-run', python,
         args: [files('../tools/linnet-run/tests/launcher_test.py'), linnet_run,
                tflite_test_model_dir, uses_tflite, tflite_delegate_library],
         depends: [native_module, run_auditor, tflite_test_models])
  endif
endif
