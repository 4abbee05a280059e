// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/kernels/gemm.h"

// The dynamic-range GEMM for weights that have a scale for each block of a row.
//
// Weights are unsigned bit fields, which hold a weight plus half their range. A panel is two
// vectors of columns: a float for each, the sum of its real weights; then for each block its
// scales, as float16 or float32, and its words. A word is four bytes of a column, as they lie in
// the model.
//
// A left-hand row has, for each block, its signed bytes in the order of the fields, and an int32_t
// that compensates for the fields' offset. An 8-bit block is two 4-bit ones: high bits, then low.

namespace linnet::cpu {

constexpr int kBlockDepth = 32;
constexpr int kBlockRowBytes = kBlockDepth + 4;
constexpr int kBlockPanelVectors = 2;

struct BlockGemmDescriptor {
  int field_bits;
  bool has_half_scales;
  // GemmTask::words_per_segment counts the blocks, and there is one segment. Without a late
  // epilogue, the kernel stores the raw sums.
  void (*multiply)(const GemmTask& task);
};

struct BlockGemmKernels {
  BlockGemmDescriptor descriptors[4];
  // Converts `depth` bytes in stored form to a left-hand row, for weights of `weight_bits`.
  void (*arrange_row)(const uint8_t* stored, int64_t depth, int weight_bits, std::byte* row);
};

}  // namespace linnet::cpu
