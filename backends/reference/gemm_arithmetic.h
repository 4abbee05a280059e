// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/reference/kernel.h"
#include "runtime/arithmetic/quantization.h"

namespace linnet::reference {

// Adds the dot product of `count` contiguous values with weights that lie `stride` apart.
inline void accumulate(double& sum, const float* values, const float* weights, int64_t stride,
                       int64_t count) {
  for (int64_t i = 0; i < count; ++i) sum += double{values[i]} * weights[i * stride];
}
// Unsigned, so that sums of plain int32 wrap.
inline void accumulate(uint64_t& sum, const int32_t* values, const int32_t* weights, int64_t stride,
                       int64_t count) {
  for (int64_t i = 0; i < count; ++i) sum += int64_t{values[i]} * weights[i * stride];
}

// The arithmetic that convolutions and GEMMs share, for float, dynamic-range and quantized types:
// it converts the operands, and runs the epilogue on each sum. The kernel supplies the loop nest.
class GemmArithmetic {
 public:
  // For dynamic range, x is cut into `parts` equal parts (images or rows), each with its own scale.
  GemmArithmetic(Call& call, const View& x, Activation activation, int64_t parts);

  // Calls loop(x, weights, zero) with pointers to floats or integers, and a zero of the
  // accumulator's type. If a dynamic-range x has infinities or NaNs, a second call makes the sums
  // that include them NaN.
  template <typename Loop>
  void run(const Loop& loop) const {
    if (has_float_weights_) {
      loop(real_x_.data(), real_weights_.data(), 0.0);
    } else {
      loop(integer_x_.data(), integer_weights_.data(), uint64_t{0});
      if (!non_finite_x_.empty()) loop(non_finite_x_.data(), real_weights_.data(), 0.0);
    }
  }

  // The epilogue: applies scale, bias and activation. `part` is the part of x that the sum came
  // from.
  void store(int64_t index, int32_t channel, int64_t part, double sum) const;
  void store(int64_t index, int32_t channel, int64_t part, uint64_t sum) const;

 private:
  void store_real(int64_t index, int32_t channel, double sum) const;
  void quantize_x(Call& call, int64_t parts);
  void prepare_requantization(Call& call, const Tensor& x, Activation activation);
  int64_t requantize(int64_t sum, double multiplier) const;

  View weights_;
  View y_;
  bool has_float_weights_;
  bool has_wide_sums_ = false;
  RealRange real_range_;
  IntegerRange integer_range_ = {};
  std::span<const float> real_x_;
  // If x has values that could not be quantized: NaN for each of those, and 0 for the others.
  std::span<float> non_finite_x_;
  std::span<const float> real_weights_;
  std::span<const float> real_bias_;
  std::span<const int32_t> integer_x_;
  std::span<const int32_t> integer_weights_;
  std::span<int64_t> integer_bias_;
  std::span<float> part_scales_;
  std::span<double> multipliers_;
};

}  // namespace linnet::reference
