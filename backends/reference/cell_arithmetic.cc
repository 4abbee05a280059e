// SPDX-License-Identifier: Apache-2.0

#include "backends/reference/cell_arithmetic.h"

#include <cmath>

#include "runtime/arithmetic/dynamic_range.h"
#include "runtime/arithmetic/quantization.h"

namespace linnet::reference {

float activate(Activation activation, float x) {
  if (activation == Activation::kTanh) return std::tanh(x);
  if (activation == Activation::kSigmoid) return 1 / (1 + std::exp(-x));
  const RealRange range = activation_range(activation);
  return std::clamp(x, range.min, range.max);
}

FloatMatrix::FloatMatrix(Call& call, int index, bool asymmetric_inputs)
    : asymmetric_inputs_(asymmetric_inputs) {
  if (!reference::is_given(call, index)) return;
  const View weights = call.input(index);
  columns_ = weights.shape().back();
  is_diagonal_ = weights.shape().rank() == 1;
  if (is_float(weights.type()) || is_diagonal_) {
    reals_ = call.reals(weights);
  } else {
    integers_ = weights.as<int8_t>();
    quantization_ = &weights.tensor().quantization;
    quantized_x_ = call.scratch<int8_t>(columns_);
  }
}

void FloatMatrix::accumulate(const float* x, std::span<float> sums) const {
  if (!is_given()) return;
  if (integers_ != nullptr) return accumulate_quantized(x, sums);
  for (int64_t row = 0; row < std::ssize(sums); ++row) {
    if (is_diagonal_) {
      sums[row] += reals_[row] * x[row];
      continue;
    }
    double sum = sums[row];
    for (int64_t i = 0; i < columns_; ++i) sum += double{reals_[row * columns_ + i]} * x[i];
    sums[row] = static_cast<float>(sum);
  }
}

void FloatMatrix::accumulate_quantized(const float* x, std::span<float> sums) const {
  const DynamicEncoding encoding =
      quantize_dynamically({x, quantized_x_.size()}, asymmetric_inputs_, quantized_x_.data());
  for (int64_t row = 0; row < std::ssize(sums); ++row) {
    const int64_t sum =
        integer_dot(integers_ + row * columns_, quantized_x_.data(), columns_, encoding.zero_point);
    sums[row] += static_cast<float>(sum) * (encoding.scale * quantization_->scale_of(row));
    if (encoding.has_non_finite) sums[row] = NAN;
  }
}

}  // namespace linnet::reference
