# SPDX-License-Identifier: Apache-2.0

run_auditor = shared_module(
  'linnet_auditor', 'auditor.c',
  include_directories: root_include,
  c_args: '-D_GNU_SOURCE',
  install: true,
  install_dir: package_dir / 'lib',
  install_tag: 'bin',
)

installed_package = get_option('wheel') ? '..' : libraries_from_programs / 'linnet/python/linnet'
linnet_run = executable(
  'linnet-run', 'main.cc', 'supervise.cc',
  cpp_args: '-DLINNET_INSTALLED_PACKAGE="@0@"'.format(installed_package),
  dependencies: core_dep,
  link_args: self_contained_link_args,
  install: true,
  install_dir: program_dir,
  install_tag: 'bin',
)
