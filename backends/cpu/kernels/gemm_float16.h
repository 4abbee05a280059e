// SPDX-License-Identifier: Apache-2.0

#pragma once

// A GEMM in Arm's float16 arithmetic, which has twice the lanes, for callers that relax precision.
// Tensors stay float32: rows are narrowed a block at a time, and the sums are widened again.

#include "backends/cpu/kernels/gemm_panel.h"
#include "backends/cpu/vector/halves.h"

namespace linnet::cpu::LINNET_ISA {

constexpr int kHalfTileRows = 5;
constexpr int kHalfVectors = kHalfPanelColumns / (2 * kLanes);
using HalfTile = U16[kHalfTileRows][kHalfVectors];

// Converts a row to float16, padded with zeros to `depth`. It may write kLanes elements more.
LINNET_INLINE void narrow_row(const GemmTask& task, const std::byte* row, uint16_t* halves,
                              ptrdiff_t depth) {
  store(halves + depth - kHalfDepthMultiple, U16{});
  const int words = task.words_per_segment;
  for (int segment = 0; segment < task.a.segments; ++segment, halves += words) {
    const auto* floats = reinterpret_cast<const float*>(row + task.a.segment_offsets[segment]);
    int i = 0;
    for (; i + kLanes <= words; i += kLanes) store_halves(halves + i, load<F32>(floats + i));
    if (i < words) store_halves(halves + i, load_partial(floats + i, words - i));
  }
}

// As add_by_lane, for eight float16.
template <int kLane>
LINNET_INLINE U16 add_half_by_lane(U16 sum, U16 a, U16 w) {
  asm volatile("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(sum) : "w"(w), "x"(a), "i"(kLane));
  return sum;
}

template <int kLane = 0>
LINNET_INLINE void add_half_lanes(HalfTile& sums, const U16 (&a)[kHalfTileRows],
                                  const std::byte* weights) {
  U16 w[kHalfVectors];
  LINNET_UNROLL
  for (int v = 0; v < kHalfVectors; ++v) w[v] = materialize(load<U16>(weights + v * kVectorBytes));
  LINNET_UNROLL
  for (int i = 0; i < kHalfVectors * kHalfTileRows; ++i) {
    U16& sum = sums[i % kHalfTileRows][i / kHalfTileRows];
    sum = add_half_by_lane<kLane>(sum, a[i % kHalfTileRows], w[i / kHalfTileRows]);
  }
  if constexpr (kLane + 1 < kHalfDepthMultiple)
    add_half_lanes<kLane + 1>(sums, a, weights + kHalfVectors * kVectorBytes);
}

// Stores the first `rows` rows and `columns` columns of a tile, plus their biases.
LINNET_INLINE void store_half_tile(const HalfTile& sums, const std::byte* biases, std::byte* y,
                                   ptrdiff_t y_stride, int rows, int columns) {
  LINNET_UNROLL
  for (int v = 0; v < 2 * kHalfVectors; ++v) {
    const F32 bias = load<F32>(biases + v * kVectorBytes);
    LINNET_UNROLL
    for (int r = 0; r < kHalfTileRows; ++r) {
      const auto both = reinterpret<float16x8_t>(sums[r][v / 2]);
      const F32 sum = v % 2 == 0 ? vcvt_f32_f16(vget_low_f16(both)) : vcvt_high_f32_f16(both);
      if (r < rows && v * kLanes < columns)
        store_partial(y + r * y_stride + v * kVectorBytes, sum + bias,
                      min(columns - v * kLanes, kLanes));
    }
  }
}

// GemmKernels::multiply_halves. gemm.h gives the layout of the panels.
inline void multiply_halves(const GemmTask& __restrict task) {
  const ptrdiff_t words = ptrdiff_t{task.a.segments} * task.words_per_segment;
  const ptrdiff_t depth =
      (words + kHalfDepthMultiple - 1) / kHalfDepthMultiple * kHalfDepthMultiple;
  auto* const halves = reinterpret_cast<uint16_t*>(task.expansion);
  RowCursor cursor(task.a);
  for (int first = 0; first < task.a.count; first += kHalfBlockRows) {
    const int rows = min(task.a.count - first, kHalfBlockRows);
    for (int i = 0; i < rows; ++i) {
      const std::byte* row[1];
      cursor.take(task.a, row);
      narrow_row(task, row[0], halves + i * depth, depth);
    }
    for (int column = 0; column < task.columns; column += kHalfPanelColumns) {
      const std::byte* panel = task.panels + column * (4 + 2 * depth);
      // The last tile may also multiply stale rows of an earlier block, but does not store them.
      for (int row = 0; row < rows; row += kHalfTileRows) {
        HalfTile sums;
        LINNET_UNROLL
        for (int i = 0; i < kHalfTileRows * kHalfVectors; ++i)
          sums[i / kHalfVectors][i % kHalfVectors] = U16{};
        for (ptrdiff_t at = 0; at < depth; at += kHalfDepthMultiple) {
          U16 a[kHalfTileRows];
          LINNET_UNROLL
          for (int r = 0; r < kHalfTileRows; ++r)
            a[r] = materialize(load<U16>(halves + (row + r) * depth + at));
          add_half_lanes(sums, a, panel + (4 + 2 * at) * kHalfPanelColumns);
        }
        std::byte* y = task.y + (first + row) * task.y_stride + 4 * column;
        if (rows - row >= kHalfTileRows && task.columns - column >= kHalfPanelColumns) {
          store_half_tile(sums, panel, y, task.y_stride, kHalfTileRows, kHalfPanelColumns);
        } else {
          store_half_tile(sums, panel, y, task.y_stride, rows - row, task.columns - column);
        }
      }
    }
    run_epilogue_on_sums(task, first, first + rows);
  }
}

}  // namespace linnet::cpu::LINNET_ISA
