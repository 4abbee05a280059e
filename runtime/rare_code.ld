/* SPDX-License-Identifier: Apache-2.0 */

/* Linux maps a library's code 64 KiB at a time. Code that most programs never run is therefore kept
   apart, so that it does not become resident with its neighbours. The sections that one line
   matches are placed together. */
SECTIONS {
  .text.common : {
    /* The code that every run executes. A tiny model runs faster if that is contiguous. */
    *(.text.hot .text.hot.*)
    /* Entry points of the rare code that every program calls, to list devices and kernels. */
    *(.text.startup .text.startup.*)
    *(.text.*_kernelsEv .text.*_loweringsEv .text.*_operatorsEv .text.*_rowsEv)
    *(.text.*find_portable_* .text.*find_device* .text.*open_rocket* .text.*open_rknpu*)
    *(.text.*GraphContextC* .text.*ExternalWeightsC*)
    *(.text.*9reference6deviceEv .text.*ReferenceDevice*)
  }
  .text.rare : {
    *(.text.unlikely .text.unlikely.*)
    /* Logs and reports. */
    *(.text.*3fmt* .text.*6spdlog* .text.*8nlohmann*)
    *plan_report*(.text.*)
    /* Other devices. */
    *(.text.*6linnet3npu* .text.*6linnet6ethosu* .text.*6linnet6rocket*)
    *(.text.*6linnet9reference*)
    /* Operations that few models have. */
    *libfarmhash.a:*(.text .text.*)
    *kernels_block_gemm*(.text.*)
    *portable_kernels*(.text.*)
    *kernels_pruned_gemm*(.text.*)
    *kernels_map*(.text.*)
    *kernels_scan*(.text.*)
    *kernels_attention*(.text.*)
    *kernels_recurrent*(.text.*)
    *kernels_signal*(.text.*)
    /* Where a file's std:: templates also serve common code, only its own functions. */
    *string_operators*(.text.*)
    *list_operators*(.text.*_GLOBAL__N_*)
    *signal_operators*(.text.*_GLOBAL__N_*)
    *stateful_operators*(.text.*_GLOBAL__N_*)
    *control_operators*(.text.*)
    *layers_integer_lstm*(.text.*_GLOBAL__N_*)
    *layers_ranking*(.text.*)
    *layers_scatter*(.text.*_GLOBAL__N_*)
    *layers_sequence*(.text.*_GLOBAL__N_*)
    *layers_signal*(.text.*_GLOBAL__N_*)
    *layers_svdf*(.text.*_GLOBAL__N_*)
    *_attention.cc*(.text.*)
    *passes_loops*(.text.*)
    *convolution_3d*(.text.*6linnet*)
    *recurrent_rules*(.text.*6linnet*)
    *integer_gates*(.text.*)
    *reference_signal*(.text.*)
    *window_operators*(.text.*)
    *string_pool*(.text.*)
    *passes_composites*(.text.*_GLOBAL__N_*)
    *exec_node_runners*(.text.*)
    *legalize_statistics*(.text.*)
    *legalize_widening*(.text.*_GLOBAL__N_*)
    *fusions_strided_view*(.text.*)
    *layers_block_packing*(.text.*)
    *layers_float_cells*(.text.*_GLOBAL__N_*)
    *layers_portable*(.text.*)
    *layers_positions*(.text.*)
    *layers_scan*(.text.*_GLOBAL__N_*)
    *layers_shared*(.text.*_GLOBAL__N_*)
    /* Other programs' delegates and operators, and files beside the model. */
    *linnet_hosting*(.text.*_GLOBAL__N_*)
    *intermediates*(.text.*_GLOBAL__N_*)
    *xnnpack_request*(.text.*6linnet*)
    *kernel_operation*(.text.*6linnet*)
    *graph_context*(.text.*6linnet*)
    *node_subsets*(.text.*6linnet*)
    *cache_directory*(.text.*6linnet*)
    *cache_entry*(.text.*6linnet*)
    *external_weights*(.text.*6linnet*)
    /* A process runs the kernels of only one or two instruction sets. */
    *(.text.*3cpu7generic*)
    *(.text.*3cpu4avx2*)
    *(.text.*3cpu7avxvnni*)
    *(.text.*3cpu6avx512*)
    *(.text.*3cpu10avx512vnni*)
    *(.text.*3cpu13avx512vnni256*)
  }
} INSERT AFTER .fini;
