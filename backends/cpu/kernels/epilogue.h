// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/kernels/gemm.h"
#include "backends/cpu/vector/math.h"

// The float epilogue of the GEMM kernels. A tile starts at a row and a column of its task, and has
// `columns` of them, which may leave its last vector partly empty.

namespace linnet::cpu::LINNET_ISA {

constexpr int kPanelVectors = kRegisters >= 32 ? 4 : 2;
constexpr int kPanelColumns = kPanelVectors * kLanes;

template <typename V, int kRows, int kVectors>
LINNET_INLINE void store_words(const V (&values)[kRows][kVectors], const GemmTask& task, int row,
                               int first_column, int columns) {
  const ptrdiff_t stride = task.y_stride;
  std::byte* y = task.y + row * stride + 4 * ptrdiff_t{first_column};
  const int last_lanes = columns - (kVectors - 1) * kLanes;
  LINNET_UNROLL
  for (int r = 0; r < kRows; ++r, y += stride) {
#ifdef LINNET_NEON
    if (kVectors % 2 == 0 && last_lanes == kLanes) {
      store_pair<0>(y, values[r][0], values[r][1 % kVectors]);
      if constexpr (kVectors == 4) store_pair<2 * kVectorBytes>(y, values[r][2], values[r][3]);
      continue;
    }
#endif
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      if (v + 1 < kVectors || last_lanes == kLanes) {
        store(y + v * kVectorBytes, values[r][v]);
      } else {
        store_partial(y + v * kVectorBytes, reinterpret<F32>(values[r][v]), last_lanes);
      }
    }
  }
}

template <int kRows, int kVectors>
LINNET_INLINE F32& sum_at(F32 (&sums)[kRows][kVectors], int index) {
  return sums[index / kVectors][index % kVectors];
}

template <int kRows, int kVectors>
LINNET_INLINE void apply_float_epilogue(F32 (&sums)[kRows][kVectors], const GemmTask& task, int row,
                                        int first_column, int columns) {
  if (task.residual != nullptr) {
    const ptrdiff_t stride = task.residual_stride;
    const std::byte* residual = task.residual + row * stride + 4 * ptrdiff_t{first_column};
    const int count = task.residual_columns - first_column;
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const std::byte* first = residual + v * kVectorBytes;
      if (count >= (v + 1) * kLanes) {
        LINNET_UNROLL
        for (int r = 0; r < kRows; ++r) sums[r][v] += load<F32>(first + r * stride);
      } else if (count > v * kLanes) {
        LINNET_UNROLL
        for (int r = 0; r < kRows; ++r)
          sums[r][v] += load_partial(first + r * stride, count - v * kLanes);
      }
    }
  }
  // Min and max compete with FMAs for ports, so an infinite bound is skipped.
  constexpr int kCount = kRows * kVectors;
  if (const float low = task.epilogue.min; low != -__builtin_inff()) {
    LINNET_UNROLL
    for (int i = 0; i < kCount; ++i) sum_at(sums, i) = at_least(sum_at(sums, i), splat(low));
  }
  if (const float high = task.epilogue.max; high != __builtin_inff()) {
    LINNET_UNROLL
    for (int i = 0; i < kCount; ++i) sum_at(sums, i) = at_most(sum_at(sums, i), splat(high));
  }
  if (task.epilogue.hard_swish) {
    LINNET_UNROLL
    for (int i = 0; i < kCount; ++i) sum_at(sums, i) = hard_swish(sum_at(sums, i));
  } else if (task.slopes != nullptr) {
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const F32 slope =
          load_partial(task.slopes + first_column + v * kLanes, min(columns - v * kLanes, kLanes));
      LINNET_UNROLL
      for (int r = 0; r < kRows; ++r) sums[r][v] = sums[r][v] < 0 ? sums[r][v] * slope : sums[r][v];
    }
  }
}

// What a kernel has left in y.
enum class Stored {
  kResults,
  kFloatSums,  // With their biases.
  kBlockSums,  // Without the row's scale and zero point.
};

struct StoredTiles {
  Stored contents;
  int first_row;
  int end_row;
  int first_column;
  int columns;
  // For kBlockSums: the sum of each column's weights.
  const std::byte* weight_sums = nullptr;
};

// Call this before computing the tiles, so that the late epilogue finds its operands in the cache.
void prefetch_late_operands(const GemmTask& task, int first_row, int end_row, int first_column,
                            int columns);
void run_late_epilogue(const GemmTask& task, const StoredTiles& tiles);
// The whole epilogue, for a kernel that has stored the plain sums of these rows.
void run_epilogue_on_sums(const GemmTask& task, int first_row, int end_row);

}  // namespace linnet::cpu::LINNET_ISA
