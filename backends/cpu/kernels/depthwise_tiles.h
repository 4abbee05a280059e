// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/vector/vector.h"

// Register tiles for a DepthwiseRow. `Math` has these members:
//   Row, Value, Sums, kChannels   a Value of inputs or weights, and Sums, each span kChannels
//   input(row, x), activate(row, tile), store_outputs(row, channel, sums, y)

namespace linnet::cpu::LINNET_ISA {

#ifdef LINNET_NEON
// Adds one input row to a tile, in an order that does not stall an in-order core: each tap goes
// through all pixels, and loads are a tap ahead. With a stride of 2, the even columns are done
// first and then the odd ones, so that they fit in registers.
template <typename Math, int kTaps, int kStride, bool kKnowsInside, int kPixels, typename Element>
LINNET_INLINE void add_line_by_taps(const typename Math::Row& row, const Element* x,
                                    ptrdiff_t column_stride, uint32_t inside,
                                    const typename Math::Value (&w)[kTaps],
                                    typename Math::Sums (&sums)[kPixels]) {
  using Value = typename Math::Value;
  LINNET_UNROLL
  for (int phase = 0; phase < kStride; ++phase, x += column_stride) {
    Value values[kPixels + kTaps];
    const Element* column = x;
    const auto is_inside = [&](int i) { return (inside >> (phase + i * kStride) & 1) != 0; };
    const auto fetch = [&](int i) __attribute__((always_inline)) {
      values[i] = is_inside(i) ? Math::input(row, column) : Value{};
      column = in_register(column + kStride * column_stride);
    };
    LINNET_UNROLL
    for (int i = 0; i < kPixels; ++i) fetch(i);
    LINNET_UNROLL
    for (int tap = phase; tap < kTaps; tap += kStride) {
      if (tap + kStride < kTaps) fetch(kPixels + tap / kStride);
      LINNET_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        const int i = p + tap / kStride;
        if (!kKnowsInside || is_inside(i)) sums[p] = add_in_order(sums[p], values[i], w[tap]);
      }
    }
  }
}
#endif

// Computes kPixels outputs from `pixel` on. They are `dilation` apart, so that they share their
// input columns. Bit i of `inside` says whether column i is in the image. A nonzero kInside gives
// that mask at compile time, and means that the tile has all kPixels.
template <typename Math, int kTaps, int kStride, int kPixels, uint32_t kInside>
LINNET_INLINE void depthwise_tile(const typename Math::Row& __restrict row, ptrdiff_t pixel,
                                  uint32_t inside, int pixels) {
  using Value = typename Math::Value;
  if (kInside != 0) inside = kInside;
  const ptrdiff_t channels = row.channels;
  const ptrdiff_t column_stride = channels * row.dilation;
  const ptrdiff_t first = (pixel * kStride - row.pad_before) * channels;
  for (ptrdiff_t next = 0; next < channels; next += Math::kChannels) {
    const ptrdiff_t channel = min(next, channels - Math::kChannels);  // The last vector overlaps.
    typename Math::Sums sums[kPixels];
    LINNET_UNROLL
    for (int p = 0; p < kPixels; ++p) sums[p] = load<typename Math::Sums>(row.bias + channel);
    const auto* weights = row.weights + channel;
    for (ptrdiff_t line = 0; line < row.rows; ++line) {
      Value w[kTaps];
      LINNET_UNROLL
      for (int tap = 0; tap < kTaps; ++tap, weights += channels) w[tap] = load<Value>(weights);
      const auto* x = row.x + line * row.row_stride + first + channel;
#ifdef LINNET_NEON
      add_line_by_taps<Math, kTaps, kStride, kInside != 0>(row, x, column_stride, inside, w, sums);
#else
      LINNET_UNROLL
      for (int column = 0; column < (kPixels - 1) * kStride + kTaps; ++column) {
        if ((inside >> column & 1) != 0) {
          const Value value = Math::input(row, x);
          LINNET_UNROLL
          for (int p = 0; p < kPixels; ++p) {
            const int tap = column - p * kStride;
            if (tap >= 0 && tap < kTaps) sums[p] = fma(value, w[tap], sums[p]);
          }
        }
        x = in_register(x + column_stride);
      }
#endif
    }
    Math::activate(row, sums);
    auto* y = row.y + pixel * channels + channel;
    LINNET_UNROLL
    for (int p = 0; p < kPixels; ++p) {
      if (kInside == 0 && p >= pixels) break;
      Math::store_outputs(row, channel, sums[p], y);
      y = in_register(y + column_stride);
    }
  }
}

// Covers an output row with tiles of kPixels.
template <typename Math, int kTaps, int kStride, int kPixels>
[[gnu::noinline]] void tiled_row(const typename Math::Row& __restrict row) {
  constexpr int kColumns = (kPixels - 1) * kStride + kTaps;
  // The edge tiles of SAME padding are specialised too, since small images have no other tiles.
  constexpr uint32_t kAll = (1U << kColumns) - 1;
  constexpr uint32_t kAtLeft = kAll & kAll << (kTaps - kStride) / 2;
  constexpr uint32_t kAtRight = kAll >> kTaps / 2;
  const ptrdiff_t dilation = row.dilation;
  const auto count_within = [&](ptrdiff_t distance, ptrdiff_t most) {
    if (dilation > 1) distance = (distance + dilation - 1) / dilation;
    return static_cast<int>(max<ptrdiff_t>(0, min(distance, most)));
  };
  for (ptrdiff_t phase = 0; phase < min<ptrdiff_t>(dilation, row.output_width); ++phase) {
    for (ptrdiff_t pixel = phase; pixel < row.output_width; pixel += kPixels * dilation) {
      const ptrdiff_t column = pixel * kStride - row.pad_before;
      const int begin = count_within(-column, kColumns);
      const int end = count_within(row.input_width - column, kColumns);
      const int pixels = count_within(row.output_width - pixel, kPixels);
      const uint32_t inside = ((1U << end) - 1) & ~0U << begin;
      const auto run_if_it_is = [&]<uint32_t kInside>() __attribute__((always_inline)) {
        if (inside != kInside || pixels != kPixels) return false;
        depthwise_tile<Math, kTaps, kStride, kPixels, kInside>(row, pixel, inside, pixels);
        return true;
      };
      if (run_if_it_is.template operator()<kAll>() ||
          run_if_it_is.template operator()<kAtRight>() ||
          run_if_it_is.template operator()<kAtLeft>() ||
          (kPixels == 7 && run_if_it_is.template operator()<kAtLeft & kAtRight>())) {
        continue;
      }
      depthwise_tile<Math, kTaps, kStride, kPixels, 0>(row, pixel, inside, pixels);
    }
  }
}

// Takes tiles of 7 pixels where a row needs no more of them than of 8.
template <typename Math, int kTaps, int kStride>
void best_tiled_row(const typename Math::Row& row) {
  const int64_t width = row.output_width;
  if ((width + 6) / 7 == (width + 7) / 8) return tiled_row<Math, kTaps, kStride, 7>(row);
  tiled_row<Math, kTaps, kStride, 8>(row);
}

// Null if there is no tile for the row's window and channels.
template <typename Math>
DepthwiseRowKernel<typename Math::Row> tiled_row_for(const typename Math::Row& row) {
  if (row.channels < Math::kChannels) return nullptr;
  if (row.stride == 1) {
    if (row.taps == 3) return best_tiled_row<Math, 3, 1>;
    if (row.taps == 5) return best_tiled_row<Math, 5, 1>;
    if (row.taps == 7) return tiled_row<Math, 7, 1, 7>;
  } else if (row.stride == 2 && row.dilation == 1) {
    if (row.taps == 3) return best_tiled_row<Math, 3, 2>;
    if (row.taps == 5) return best_tiled_row<Math, 5, 2>;
  }
  return nullptr;
}

}  // namespace linnet::cpu::LINNET_ISA
