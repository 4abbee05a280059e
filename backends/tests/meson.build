# SPDX-License-Identifier: Apache-2.0

core_tests += files('support.cc')

random_graphs = executable(
  'random_graphs',
  'arithmetic_recipes.cc', 'layout_recipes.cc', 'random_graphs.cc', 'random_model.cc', 'support.cc',
  dependencies: core_dep,
  override_options: test_options,
)
random_programs = executable(
  'random_programs',
  'plain_interpreter.cc', 'program_recipes.cc', 'random_program.cc', 'random_programs.cc',
  'support.cc',
  dependencies: core_dep,
  override_options: test_options,
)

is_plain = get_option('b_sanitize') == 'none' and not meson.is_cross_build()
test('random programs on nnapi-reference', random_programs, timeout: 300,
     args: ['nnapi-reference', is_plain ? '40' : '8'])
foreach kind, program : {'graphs': random_graphs, 'programs': random_programs}
  title = 'random ' + kind + ' on '
  test(title + 'linnet-cpu', program, args: ['linnet-cpu', is_plain ? '100' : '8'], timeout: 300)
  test(title + 'linnet-delegate', program, timeout: 300,
       args: ['linnet-delegate', is_plain ? '40' : '4'], depends: tflite_delegate_library,
       env: {'LINNET_DELEGATE': tflite_delegate_library.full_path()})
  # nn-sim starts neither a sanitized program nor one for another processor.
  foreach npu : is_plain ? ['ethos-u65', 'rk3588'] : []
    test(title + 'linnet-' + npu, nn_sim, timeout: 300,
         args: ['--strict', npu, program, 'linnet-' + npu, '40'])
  endforeach
  if is_plain
    test(title + 'linnet-rk3588 on rknpu', nn_sim, timeout: 300,
         args: ['--strict', '--driver', 'rknpu', 'rk3588', program, 'linnet-rk3588', '20', '40'])
  endif
endforeach
