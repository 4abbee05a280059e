core_tests += files('support.cc')

random_graphs = executable(
  'random_graphs',
  'arithmetic_recipes.cc', 'layout_recipes.cc', 'random_graphs.cc', 'random_model.cc', 'support.cc',
  dependencies: core_dep,
  override_options: test_options,
)

is_plain = get_option('b_sanitize') == 'none' and not meson.is_cross_build()
test('random graphs on linnet-cpu', random_graphs, args: ['linnet-cpu', is_plain ? '100' : '8'],
     timeout: 300)
test('random graphs on linnet-delegate', random_graphs, timeout: 300,
     args: ['linnet-delegate', is_plain ? '40' : '4'], depends: tflite_delegate_library,
     env: {'LINNET_DELEGATE': tflite_delegate_library.full_path()})
# nn-sim starts neither a sanitized program nor one for another processor.
foreach npu : is_plain ? ['ethos-u65', 'rk3588'] : []
  test('random graphs on linnet-' + npu, nn_sim, timeout: 300,
       args: ['--strict', npu, random_graphs, 'linnet-' + npu, '40'])
endforeach
