# SPDX-License-Identifier: Apache-2.0

kernel_sources = files(
  'kernels/block_gemm.cc',
  'kernels/dynamic_range.cc',
  'kernels/epilogue.cc',
  'kernels/float_depthwise.cc',
  'kernels/gemm.cc',
  'kernels/integer_depthwise.cc',
  'kernels/kernels.cc',
  'kernels/winograd.cc',
)

# These use no dot products, so an instruction set that adds only those shares its base set's build.
base_kernel_sources = files(
  'kernels/attention.cc',
  'kernels/byte_arithmetic.cc',
  'kernels/convert.cc',
  'kernels/copy.cc',
  'kernels/elementwise.cc',
  'kernels/image.cc',
  'kernels/map.cc',
  'kernels/normalize.cc',
  'kernels/pruned_gemm.cc',
  'kernels/recurrent.cc',
  'kernels/reduce.cc',
  'kernels/scan.cc',
  'kernels/signal.cc',
  'kernels/transpose.cc',
)
base_sets = {'avxvnni': 'avx2', 'avx512vnni': 'avx512', 'avx512vnni256': 'avx2', 'neondot': 'neon',
             'neondotwide': 'neon', 'neoni8mm': 'neon'}

# Namespace: vector bytes, compiler flags.
instruction_sets = {'generic': [16, []]}
if host_machine.cpu_family() == 'x86_64'
  avx2_flags = ['-mavx2', '-mfma', '-mf16c', '-mbmi2']
  avx512_flags = avx2_flags + ['-mavx512f', '-mavx512bw', '-mavx512dq', '-mavx512vl']
  instruction_sets += {'avx2': [32, avx2_flags]}
  if get_option('max_isa') == 'all'
    instruction_sets += {
      'avxvnni': [32, avx2_flags + ['-mavxvnni']],
      'avx512': [64, avx512_flags],
      'avx512vnni': [64, avx512_flags + ['-mavx512vnni']],
      'avx512vnni256': [32, avx512_flags + ['-mavx512vnni', '-mprefer-vector-width=256']],
    }
  endif
elif host_machine.cpu_family() == 'aarch64'
  # All but neondotwide are scheduled for in-order cores; out-of-order ones hardly depend on that.
  armv8_2 = '-march=armv8.2-a+dotprod+fp16'
  instruction_sets += {
    'neon': [16, ['-DLINNET_NEON', '-mtune=cortex-a53']],
    'neondot': [16, ['-DLINNET_NEON', armv8_2, '-mtune=cortex-a55']],
    'neondotwide': [16, ['-DLINNET_NEON', '-DLINNET_WIDE_LOADS', armv8_2, '-mtune=cortex-a76']],
    'neoni8mm': [16, ['-DLINNET_NEON', armv8_2 + '+i8mm', '-mtune=cortex-a55']],
  }
endif

foreach isa, facts : instruction_sets
  isa_args = ['-DLINNET_ISA=' + isa, '-DLINNET_VECTOR_BYTES=@0@'.format(facts[0]),
              '-fno-math-errno', '-fwrapv', facts[1],
              cpp.get_supported_arguments('-fvect-cost-model=dynamic')]
  core_libraries += static_library(
    'linnet_' + isa, kernel_sources,
    include_directories: root_include,
    cpp_args: [isa_args, '-DLINNET_BASE_ISA=' + base_sets.get(isa, isa)],
    gnu_symbol_visibility: 'hidden',
  )
  if isa not in base_sets
    core_libraries += static_library(
      'linnet_base_' + isa, base_kernel_sources,
      include_directories: root_include,
      # With trapping math, g++ does not vectorise a conditional on floats.
      cpp_args: [isa_args, '-fno-trapping-math',
                 cpp.get_supported_arguments('-fschedule-insns', '-fsched-pressure')],
      gnu_symbol_visibility: 'hidden',
    )
  endif
endforeach

core_sources += files(
  'builder.cc',
  'device.cc',
  'executable.cc',
  'fusions/attention.cc',
  'fusions/fusion.cc',
  'fusions/normalization.cc',
  'fusions/rotary.cc',
  'fusions/strided_view.cc',
  'fusions/sum_of_squares.cc',
  'in_place.cc',
  'layers/attention.cc',
  'layers/block_packing.cc',
  'layers/convolution.cc',
  'layers/copy.cc',
  'layers/dense.cc',
  'layers/depthwise.cc',
  'layers/dequantized_constant.cc',
  'layers/fused_output.cc',
  'layers/detection.cc',
  'layers/direct_convolution.cc',
  'layers/direct_depthwise.cc',
  'layers/dynamic_range.cc',
  'layers/elementwise.cc',
  'layers/elementwise_layer.cc',
  'layers/filter.cc',
  'layers/float_cells.cc',
  'layers/float_packing.cc',
  'layers/gather.cc',
  'layers/gemm.cc',
  'layers/gemm_packing.cc',
  'layers/image.cc',
  'layers/integer_lstm.cc',
  'layers/layout.cc',
  'layers/map.cc',
  'layers/map_layer.cc',
  'layers/matrix.cc',
  'layers/normalization.cc',
  'layers/paired_depthwise.cc',
  'layers/pool_positions.cc',
  'layers/portable.cc',
  'layers/positions.cc',
  'layers/ranking.cc',
  'layers/recurrent.cc',
  'layers/reduction.cc',
  'layers/scan.cc',
  'layers/scatter.cc',
  'layers/sequence.cc',
  'layers/shared.cc',
  'layers/signal.cc',
  'layers/svdf.cc',
  'layers/tables.cc',
  'layers/transposed_convolution.cc',
  'layers/wide_sums.cc',
  'layers/winograd.cc',
  'legalize/convolution_3d.cc',
  'legalize/legalize.cc',
  'legalize/raw_bytes.cc',
  'legalize/statistics.cc',
  'legalize/upsampling.cc',
  'legalize/widening.cc',
  'lowerings.cc',
  'pipeline.cc',
  'precompute.cc',
  'schedule.cc',
  'speed.cc',
  'target.cc',
)

core_tests += files(
  'precompute_test.cc',
  'fusions/attention_test.cc',
  'fusions/normalization_test.cc',
  'fusions/rotary_test.cc',
  'layers/dense_test.cc',
  'layers/elementwise_test.cc',
  'layers/extremes_test.cc',
  'layers/layout_test.cc',
  'layers/map_test.cc',
  'layers/pool_positions_test.cc',
  'layers/portable_test.cc',
  'layers/gemm_test.cc',
  'layers/ranking_test.cc',
  'layers/recurrent_test.cc',
  'layers/reduction_test.cc',
  'layers/scatter_test.cc',
  'layers/signal_test.cc',
  'legalize/legalize_test.cc',
  'speed_test.cc',
  'test_harness.cc',
  'work_queue_test.cc',
)

if build_tests and not meson.is_cross_build()
  benchmark('peak', executable('peak', 'peak.cc', include_directories: root_include,
                               cpp_args: '-march=native'))
endif
