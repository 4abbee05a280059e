// SPDX-License-Identifier: Apache-2.0

#pragma once

// A float GEMM for columns that would leave half a vector or more empty, such as a network's RGB
// output. Each column takes kFold lanes, which multiply neighbouring words of a row and are added
// up at the end.

#include "backends/cpu/kernels/gemm_panel.h"
#include "backends/cpu/vector/values.h"

namespace linnet::cpu::LINNET_ISA {

template <int kFold>
LINNET_INLINE F32 repeat_words(const std::byte* words) {
  if constexpr (kFold == 2) return reinterpret<F32>(load<uint64_t>(words) - U64{});
  return reinterpret<F32>(repeat_16_bytes(words));
}

// The sums of each kFold lanes of `low`, and then of `high`.
template <int kFold>
LINNET_INLINE F32 add_folds(F32 low, F32 high) {
  const F32 pairs = unzip<0>(low, high, LaneIndices()) + unzip<1>(low, high, LaneIndices());
  if constexpr (kFold > 2) return add_folds<kFold / 2>(pairs, pairs);
  return pairs;
}

// Computes as many tiles of kRows as fit from `panel.row` on.
template <int kFold, int kVectors, int kRows>
[[gnu::noinline]] void run_folded_tiles(const GemmTask& __restrict task,
                                        Panel& __restrict progress) {
  const ptrdiff_t folded_bytes = 4 * ptrdiff_t{task.words_per_segment / kFold * kFold};
  const ptrdiff_t segment_bytes = 4 * ptrdiff_t{task.words_per_segment};
  const I32 is_first_lane = lane_numbers() % kFold == 0;
  Panel panel = progress;
  for (; panel.row + kRows <= task.a.count; panel.row += kRows) {
    const std::byte* rows[kRows];
    panel.cursor.take(task.a, rows);
    const std::byte* weights = panel.packed;
    F32 parts[kRows][kVectors] = {};
    const auto add_products = [&](auto operand_of) __attribute__((always_inline)) {
      F32 w[kVectors];
      LINNET_UNROLL
      for (int v = 0; v < kVectors; ++v, weights += kVectorBytes) w[v] = load<F32>(weights);
      LINNET_UNROLL
      for (int r = 0; r < kRows; ++r) {
        const F32 a = operand_of(rows[r]);
        LINNET_UNROLL
        for (int v = 0; v < kVectors; ++v) parts[r][v] = fma(a, w[v], parts[r][v]);
      }
    };
    for (int segment = 0; segment < task.a.segments; ++segment) {
      const ptrdiff_t first = task.a.segment_offsets[segment];
      ptrdiff_t at = first;
      for (; at != first + folded_bytes; at += ptrdiff_t{4} * kFold)
        add_products([&](const std::byte* row) { return repeat_words<kFold>(row + at); });
      // The other lanes get zeros, since an infinity would make NaNs of their zero weights.
      for (; at != first + segment_bytes; at += 4) {
        add_products([&](const std::byte* row) {
          return reinterpret<F32>(splat(load<int32_t>(row + at)) & is_first_lane);
        });
      }
    }
    F32 sums[kRows][(kVectors + 1) / 2];
    LINNET_UNROLL
    for (int v = 0; v < kVectors; v += 2) {
      const int column = v / 2 * kLanes;
      const F32 bias = load_partial(weights + 4 * column, min(task.columns - column, kLanes));
      LINNET_UNROLL
      for (int r = 0; r < kRows; ++r)
        sums[r][v / 2] = add_folds<kFold>(parts[r][v], parts[r][min(v + 1, kVectors - 1)]) + bias;
    }
    store_tile(sums, task, panel);
  }
  progress = panel;
}

template <int kFold, int kVectors>
void multiply_folded(const GemmTask& task) {
  constexpr int kRows = 9 * kVectors < kRegisters ? 8 : 4;
  if (task.columns == 0) return;
  Panel panel{task.panels, 0, task.columns, RowCursor(task.a), 0};
  if (task.a.count >= kRows) run_folded_tiles<kFold, kVectors, kRows>(task, panel);
  if (task.a.count - panel.row >= kRows / 2)
    run_folded_tiles<kFold, kVectors, kRows / 2>(task, panel);
  if (task.a.count > panel.row) run_folded_tiles<kFold, kVectors, 1>(task, panel);
  if (task.late != nullptr) run_late_epilogue_of(task, panel, 0, task.a.count);
}

template <int kFold, int kVectors>
constexpr FoldedGemm describe_folded() {
  return {kFold, kVectors * kLanes / kFold, multiply_folded<kFold, kVectors>};
}

constexpr FoldedGemm kFoldedGemms[] = {describe_folded<2, 1>(), describe_folded<4, 1>(),
                                       describe_folded<2, 3>()};

}  // namespace linnet::cpu::LINNET_ISA
