// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/kernels/depthwise_tiles.h"
#include "backends/cpu/vector/math.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

template <int kPixels>
LINNET_INLINE void activate_pixels(const EpilogueParams& epilogue, F32 (&sums)[kPixels]) {
  if (epilogue.min != -__builtin_inff() || epilogue.max != __builtin_inff()) {
    LINNET_UNROLL
    for (F32& sum : sums) sum = clamp(sum, splat(epilogue.min), splat(epilogue.max));
  }
  if (!epilogue.hard_swish) return;
  LINNET_UNROLL
  for (F32& sum : sums) sum = hard_swish(sum);
}

constexpr int kInnerPixels = 8;

// For pixels whose windows lie inside the row, and at least a vector of channels.
void float_inner_pixels(const FloatDepthwiseRow& __restrict row, ptrdiff_t pixel) {
  const ptrdiff_t channels = row.channels;
  const ptrdiff_t pixel_stride = row.stride * channels;
  for (ptrdiff_t next = 0; next < channels; next += kLanes) {
    const ptrdiff_t channel = min(next, channels - kLanes);  // The last vector overlaps.
    F32 sums[kInnerPixels];
    LINNET_UNROLL
    for (F32& sum : sums) sum = load<F32>(row.bias + channel);
    const float* weights = row.weights + channel;
    for (ptrdiff_t line = 0; line < row.rows; ++line) {
      const float* x = row.x + line * row.row_stride + pixel * pixel_stride -
                       row.pad_before * channels + channel;
      for (int tap = 0; tap < row.taps; ++tap, x += row.dilation * channels, weights += channels) {
        const F32 w = load<F32>(weights);
        LINNET_UNROLL
        for (int p = 0; p < kInnerPixels; ++p)
          sums[p] = fma(load<F32>(x + p * pixel_stride), w, sums[p]);
      }
    }
    activate_pixels(row.epilogue, sums);
    LINNET_UNROLL
    for (int p = 0; p < kInnerPixels; ++p) store(row.y + (pixel + p) * channels + channel, sums[p]);
  }
}

// The untiled kernel, for any window and channels. It skips padding, so weights may be infinite.
void float_row_plain(const FloatDepthwiseRow& __restrict row) {
  constexpr int kPixels = 4;
  const ptrdiff_t channels = row.channels;
  const ptrdiff_t stride = row.stride;
  const ptrdiff_t reach = (kInnerPixels - 1) * stride + ptrdiff_t{row.taps - 1} * row.dilation;
  for (ptrdiff_t pixel = 0; pixel < row.output_width; pixel += kPixels) {
    if (const ptrdiff_t left = pixel * stride - row.pad_before;
        channels >= kLanes && left >= 0 && left + reach < row.input_width &&
        pixel + kInnerPixels <= row.output_width) {
      float_inner_pixels(row, pixel);
      pixel += kInnerPixels - kPixels;
      continue;
    }
    for (ptrdiff_t channel = 0; channel < channels; channel += kLanes) {
      const int lanes = static_cast<int>(min<ptrdiff_t>(kLanes, channels - channel));
      F32 sums[kPixels];
      LINNET_UNROLL
      for (F32& sum : sums) sum = load_partial(row.bias + channel, lanes);
      const float* weights = row.weights + channel;
      for (ptrdiff_t line = 0; line < row.rows; ++line) {
        const float* x = row.x + line * row.row_stride + channel;
        ptrdiff_t first = pixel * stride - row.pad_before;
        for (int tap = 0; tap < row.taps; ++tap, first += row.dilation, weights += channels) {
          const F32 w = load_partial(weights, lanes);
          LINNET_UNROLL
          for (int p = 0; p < kPixels; ++p) {
            const size_t column = first + p * stride;
            if (column >= static_cast<size_t>(row.input_width)) continue;
            sums[p] = fma(load_partial(x + column * channels, lanes), w, sums[p]);
          }
        }
      }
      activate_pixels(row.epilogue, sums);
      LINNET_UNROLL
      for (int p = 0; p < kPixels; ++p) {
        if (pixel + p >= row.output_width) break;
        store_partial(row.y + (pixel + p) * channels + channel, sums[p], lanes);
      }
    }
  }
}

struct Floats {
  using Row = FloatDepthwiseRow;
  using Value = F32;
  using Sums = F32;
  static constexpr int kChannels = kLanes;

  LINNET_INLINE static F32 input(const Row& /*row*/, const float* x) {
    return in_register(load<F32>(x));
  }
  LINNET_INLINE static void activate(const Row& row, auto& tile) {
    activate_pixels(row.epilogue, tile);
  }
  LINNET_INLINE static void store_outputs(const Row& /*row*/, ptrdiff_t /*channel*/, F32 sums,
                                          float* y) {
    store(y, sums);
  }
};

void float_row(const FloatDepthwiseRow& row) {
  const auto tiled = tiled_row_for<Floats>(row);
  tiled != nullptr&& row.has_finite_weights ? tiled(row) : float_row_plain(row);
}

}  // namespace

extern constinit const FloatDepthwiseKernels float_depthwise_kernels = {float_row};

}  // namespace linnet::cpu::LINNET_ISA
