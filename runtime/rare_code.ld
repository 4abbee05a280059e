/* Linux maps a library's code 64 KiB at a time. Code that most programs never run is therefore kept
   apart, so that it does not become resident with its neighbours. Each line is kept together. */
SECTIONS {
  .text.rare : {
    *(.text.unlikely .text.unlikely.*)
    /* Logs and reports. */
    *(.text.*3fmt* .text.*6spdlog* .text.*8nlohmann*)
    *plan_report*(.text.*)
    /* Other devices. */
    *(.text.*6linnet3npu* .text.*6linnet6ethosu* .text.*6linnet6rocket*)
    *(.text.*6linnet9reference*)
    /* Operations that few models have. */
    *libfarmhash*(.text .text.*)
    *kernels_block_gemm*(.text.*)
    *portable_kernels*(.text.*)
    *kernels_map*(.text.*)
    *kernels_scan*(.text.*)
    /* A process runs the kernels of only one or two instruction sets. */
    *(.text.*3cpu7generic*)
    *(.text.*3cpu4avx2*)
    *(.text.*3cpu7avxvnni*)
    *(.text.*3cpu6avx512*)
    *(.text.*3cpu10avx512vnni*)
    *(.text.*3cpu13avx512vnni256*)
  }
} INSERT AFTER .fini;
