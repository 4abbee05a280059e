// SPDX-License-Identifier: Apache-2.0

#pragma once

// What the GEMM's dense and sparse loops share: the walk down the rows, and each tile's epilogue.

#include "backends/cpu/kernels/epilogue.h"
#include "backends/cpu/vector/requantize.h"
#include "runtime/arithmetic/dynamic_range.h"

namespace linnet::cpu::LINNET_ISA {

template <typename V>
constexpr bool kIsInteger = std::is_same_v<V, I32>;

// Yields the addresses of successive left-hand rows, skipping the gap at the end of each line.
class RowCursor {
 public:
  LINNET_INLINE explicit RowCursor(const GemmRows& rows)
      : address_(rows.first), left_(rows.width - rows.x) {}

  template <int kCount>
  LINNET_INLINE void take(const GemmRows& rows, const std::byte* (&addresses)[kCount]) {
    const ptrdiff_t stride = rows.stride;
    if (left_ > kCount) {
      left_ -= kCount;
      LINNET_UNROLL
      for (int i = 0; i < kCount; ++i, address_ += stride) addresses[i] = address_;
      return;
    }
    LINNET_UNROLL
    for (int i = 0; i < kCount; ++i) {
      addresses[i] = address_;
      address_ += stride;
      if (--left_ == 0) {
        left_ = rows.width;
        address_ += rows.line_skip;
      }
    }
  }

 private:
  const std::byte* address_;
  int left_;
};

// One panel's progress down the rows.
struct Panel {
  const std::byte* packed;
  int first_column;
  int columns;
  RowCursor cursor;
  int row;
  // What the tiles prefetch into L2, and how far that advances for each word of depth.
  const std::byte* prefetch = nullptr;
  ptrdiff_t prefetch_stride = 0;
  // From `later_row` on, the next two take the place of those.
  int later_row = -1;
  const std::byte* later = nullptr;
  ptrdiff_t later_stride = 0;
};

template <int kRows, int kVectors>
LINNET_INLINE void store_tile(F32 (&sums)[kRows][kVectors], const GemmTask& task,
                              const Panel& panel) {
  apply_float_epilogue(sums, task, panel.row, panel.first_column, panel.columns);
  store_words(sums, task, panel.row, panel.first_column, panel.columns);
}

#ifdef LINNET_DOT_OF_PAIRS
template <int kRows, int kVectors>
LINNET_INLINE void store_tile(Pairs (&sums)[kRows][kVectors], const GemmTask& task,
                              const Panel& panel) {
  store_words(sums, task, panel.row, panel.first_column, panel.columns);
}
#endif

// `requantize` makes bytes of four vectors of sums. The i-th is from vector i % kVectors of its
// row.
template <int kRows, int kVectors, typename Requantize>
LINNET_INLINE void store_bytes(const I32 (&sums)[kRows][kVectors], const GemmTask& task,
                               const Panel& panel, Requantize requantize) {
  const ptrdiff_t stride = task.y_stride;
  const int columns = panel.columns;
  std::byte* y = task.y + panel.row * stride + panel.first_column;
  // Four vectors make one of bytes, so narrow tiles pack several rows at once.
  constexpr int kParts = kVectors == 3 ? 1 : 4 / kVectors;
  LINNET_UNROLL
  for (int r = 0; r < kRows; r += kParts, y += kParts * stride) {
    I32 four[4];
    LINNET_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int row = r + i / kVectors;
      four[i] = sums[row < kRows && i < kParts * kVectors ? row : r][i % kVectors];
    }
    const U8 bytes = from_block_order(requantize(four));
    store_part<kParts, 0>(y, bytes, columns);
    if (kParts > 1 && r + 1 < kRows) store_part<kParts, 1 % kParts>(y + stride, bytes, columns);
    if (kParts > 2 && r + 2 < kRows) store_part<kParts, 2 % kParts>(y + 2 * stride, bytes, columns);
    if (kParts > 2 && r + 3 < kRows) store_part<kParts, 3 % kParts>(y + 3 * stride, bytes, columns);
  }
}

// The scale of vector i % kVectors of the panel's columns.
template <int kVectors>
LINNET_INLINE F32 scale_of(const Panel& panel, int i) {
  return load<F32>(panel.packed + (kVectors + i % kVectors) * kVectorBytes);
}

// Turns a panel's sums into bytes, unless EpilogueParams::may_overflow.
template <int kVectors>
class PanelRequantizer {
 public:
  LINNET_INLINE PanelRequantizer(const EpilogueParams& epilogue, const Panel& panel)
      : requantizer_(epilogue), clamps_(Requantizer::needs_clamp(epilogue)) {
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v)
      multipliers_[v] = Requantizer::multiplier(scale_of<kVectors>(panel, v));
  }

  template <int kRows>
  LINNET_INLINE void store(const I32 (&sums)[kRows][kVectors], const GemmTask& task,
                           const Panel& panel) const {
    // Local copies, since the compiler must assume that byte stores alias the members.
    const Requantizer requantizer = requantizer_;
    Requantizer::Multiplier multipliers[4];
    LINNET_UNROLL
    for (int i = 0; i < 4; ++i) multipliers[i] = multipliers_[i % kVectors];
    if (kLanes == 4 && kRows * kVectors >= 20 && !clamps_) {
      return store_bytes(
          sums, task, panel, [&](const I32(&four)[4]) __attribute__((always_inline)) {
            return requantizer.unclamped(four, multipliers);
          });
    }
    store_bytes(
        sums, task, panel, [&](const I32(&four)[4]) __attribute__((always_inline)) {
          return requantizer.in_blocks(four, multipliers);
        });
  }

 private:
  Requantizer requantizer_;
  Requantizer::Multiplier multipliers_[kVectors];
  bool clamps_;
};

// The epilogue of dynamic range.
template <int kRows, int kVectors>
LINNET_INLINE void store_rescaled(const I32 (&sums)[kRows][kVectors], const GemmTask& task,
                                  const Panel& panel) {
  const ptrdiff_t stride = task.encodings_per_row;
  const DynamicEncoding* encoding = task.encodings + panel.row * stride;
  const float* biases = task.float_bias + panel.first_column;
  const F32 last_bias =
      load_lanes(biases + (kVectors - 1) * kLanes, panel.columns - (kVectors - 1) * kLanes);
  F32 results[kRows][kVectors];
  LINNET_UNROLL
  for (int r = 0; r < kRows; ++r, encoding += stride) {
    // Each sum has started from the header's first row, and so holds it once already.
    const int32_t zero_point = encoding->zero_point + 128 - kDotOffset - 1;
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      const I32 sum = sums[r][v] + zero_point * load<I32>(panel.packed + v * kVectorBytes);
      results[r][v] = to_float(sum) * (encoding->scale * scale_of<kVectors>(panel, v)) +
                      (v + 1 < kVectors ? load<F32>(biases + v * kLanes) : last_bias);
    }
  }
  store_tile(results, task, panel);
}

template <int kRows, int kVectors>
LINNET_INLINE void store_tile(I32 (&sums)[kRows][kVectors], const GemmTask& task,
                              const Panel& panel) {
  if (task.stores_sums) {
    if (task.encodings != nullptr) return store_rescaled(sums, task, panel);
    return store_words(sums, task, panel.row, panel.first_column, panel.columns);
  }
  if (!task.epilogue.may_overflow) [[likely]]
    return PanelRequantizer<kVectors>(task.epilogue, panel).store(sums, task, panel);
  const Requantizer requantizer(task.epilogue);
  const auto scale = [&](int i) { return scale_of<kVectors>(panel, i); };
  store_bytes(
      sums, task, panel, [&](const I32(&four)[4]) __attribute__((always_inline)) {
        return requantizer.in_blocks_saturating(four, {scale(0), scale(1), scale(2), scale(3)});
      });
}

LINNET_INLINE void run_late_epilogue_of(const GemmTask& task, const Panel& panel, int first_row,
                                        int end) {
  run_late_epilogue(task, {Stored::kResults, first_row, end, panel.first_column, panel.columns});
}

}  // namespace linnet::cpu::LINNET_ISA
