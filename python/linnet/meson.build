# SPDX-License-Identifier: Apache-2.0

package_sources = [
  '__init__.py',
  '_delegate.py',
  '_native.pyi',
  '_options.py',
  '_paths.py',
  '_redirect.py',
  '_session.py',
  '_startup/sitecustomize.py',
  '_strings.py',
  '_tensor.py',
  '_tensor_buffer.py',
  'compiled_model.py',
  'interpreter.py',
  'py.typed',
  'race/__init__.py',
  'race/__main__.py',
  'race/agreement.py',
  'race/command.py',
  'race/report.py',
  'race/runtimes.py',
  'race/standard_set.py',
  'race/timing.py',
]
install_data(package_sources, preserve_path: true, install_dir: package_dir, install_tag: 'bin')

# Named by hand, since Meson would name a cross build's module for the Python that it runs.
python_version = package_python.language_version().replace('.', '')
native_module = shared_module(
  '_native',
  '../native/arrays.cc',
  '../native/descriptions.cc',
  '../native/module.cc',
  '../native/session.cc',
  '../native/shortcuts.cc',
  name_prefix: '',
  name_suffix: 'cpython-@0@-@1@-linux-gnu.so'.format(python_version, host_machine.cpu_family()),
  include_directories: [root_include, public_include],
  cpp_args: ['-isystem', package_python.get_path('include')],
  dependencies: [pybind11_dep, dependency('dl'), threads_dep],
  gnu_symbol_visibility: 'hidden',
  link_args: self_contained_link_args,
  install: true,
  install_dir: package_dir,
  install_tag: 'bin',
)

# Each binary under lib/, with the folder in which it is installed.
package_binaries = {
  'liblinnet_delegate.so': [tflite_delegate_library, library_dir],
  'libneuralnetworks.so': [neuralnetworks, library_dir],
  'tflite/libtensorflowlite_c.so': [tflite_c_library, private_dir],
}
if is_variable('nn_bench')
  package_binaries += {'nn-bench': [nn_bench, program_dir]}
endif
package_links = {'lib/liblinnet_auditor.so': run_auditor.full_path()}
foreach name, facts : package_binaries
  package_links += {'lib' / name: facts[0].full_path()}
  if not get_option('wheel') and facts[1] != program_dir
    up = name.contains('/') ? '../../../../..' : '../../../..'
    file = import('fs').name(name)
    # Meson installs a link only together with its target, so it has the target's tag.
    install_symlink(file, pointing_to: up / (facts[1] == private_dir ? 'linnet' : '') / file,
                    install_dir: import('fs').parent(package_dir / 'lib' / name),
                    install_tag: 'runtime')
  endif
endforeach
foreach name : package_sources
  package_links += {name: meson.current_source_dir() / name}
endforeach
foreach name, target : package_links
  link = meson.current_build_dir() / name
  run_command('mkdir', '-p', import('fs').parent(link), check: true)
  run_command('ln', '-sfn', target, link, check: true)
endforeach
