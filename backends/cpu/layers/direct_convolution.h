// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cmath>

#include "backends/cpu/layers/convolution.h"

// The fast convolutions are wrong for a few operands: infinities, outliers, sums beyond 32 bits.
// The outputs that those reach are recomputed one at a time, from the unpacked weights.

namespace linnet::cpu {

inline float max_or_nan(float a, float b) { return b > a || std::isnan(b) ? b : a; }

// Calls visit(index in x, index in the weights, count) for each contiguous run of the sum that
// gives one output element. Padding is left out. Pixels are numbered through all images.
template <typename Visit>
void for_each_run(const ConvolutionShape& shape, int64_t pixel, int64_t channel, Visit visit) {
  const Window& window = shape.window;
  const int64_t image = pixel / shape.y[2] / shape.y[1];
  const int64_t top = pixel / shape.y[2] % shape.y[1] * window.y.stride - window.y.pad_before;
  const int64_t left = pixel % shape.y[2] * window.x.stride - window.x.pad_before;
  const int64_t inputs = shape.x[3] / shape.groups;
  const int64_t first_input = channel / (shape.y[3] / shape.groups) * inputs;
  for (int64_t y = 0; y < shape.height; ++y) {
    const int64_t line = top + y * window.y.dilation;
    if (line < 0 || line >= shape.x[1]) continue;
    for (int64_t x = 0; x < shape.width; ++x) {
      const int64_t column = left + x * window.x.dilation;
      if (column < 0 || column >= shape.x[2]) continue;
      visit(((image * shape.x[1] + line) * shape.x[2] + column) * shape.x[3] + first_input,
            shape.weight_index(channel, y * shape.width + x), inputs);
    }
  }
}

// Computes single elements of a float convolution, for a layer that has the same operands.
class DirectConvolution {
 public:
  // `filter.magnitudes` must be set.
  DirectConvolution(Builder& builder, TensorId x, const Filter& filter,
                    const ConvolutionShape& shape, const FusedOutput& fused);

  // Makes the layer read the unpacked weights, their magnitudes and the bias.
  void attach(Layer& layer) const;

  // These three are NaN if one of the values is.
  const float* largest_weight_per_channel(const Memory& memory) const;
  float largest_weight(const Memory& memory) const;
  // Under a pixel's window. There must be one group.
  float largest_input(const Memory& memory, int64_t pixel) const;

  void recompute(const Memory& memory, int64_t pixel, int64_t channel) const;
  // A GEMM multiplies by the zeros of padding and of filler weights, which gives NaN if the other
  // factor is not finite. Recomputes such outputs, among some columns of each group.
  void recompute_false_nans(const Memory& memory, Range pixels, Range columns) const;

 private:
  bool reads_padding(int64_t pixel) const;
  float dot(const Memory& memory, int64_t input, int64_t weight, int64_t count) const;

  const Kernels& kernels_;
  TensorId x_;
  LazyConstant weights_;
  TensorId magnitudes_;
  TensorId bias_;
  std::function<bool(int64_t)> is_filler_;
  bool has_half_weights_;
  bool has_half_bias_;
  ConvolutionShape shape_;
  FusedOutput fused_;
};

}  // namespace linnet::cpu
