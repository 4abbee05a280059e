// SPDX-License-Identifier: Apache-2.0

#include "runtime/arithmetic/rescaling.h"

#include <bit>
#include <cmath>

#include "runtime/graph/elements.h"

namespace linnet {
namespace {

double scale_of(const Tensor& tensor) { return tensor.quantization.scale; }

double common_scale(const Tensor& a, const Tensor& b) {
  return 2 * std::max(scale_of(a), scale_of(b));
}

SumRescaling to_common_scale(const Tensor& a, const Tensor& b, int left_shift, double to_output) {
  const double common = common_scale(a, b);
  return {left_shift, Multiplier::from(scale_of(a) / common),
          Multiplier::from(scale_of(b) / common), Multiplier::from(to_output)};
}

}  // namespace

SumRescaling sum_rescaling(const Tensor& a, const Tensor& b, const Tensor& y) {
  const int shift = is_8_bit(y.type) ? 20 : 15;
  return to_common_scale(a, b, shift, common_scale(a, b) / ((1 << shift) * scale_of(y)));
}

SumRescaling squared_difference_rescaling(const Tensor& a, const Tensor& b, const Tensor& y) {
  constexpr int kShift = 7;
  const double common = common_scale(a, b);
  return to_common_scale(a, b, kShift, common * common / ((1 << 2 * kShift) * scale_of(y)));
}

Multiplier mul_rescaling(const Tensor& a, const Tensor& b, const Tensor& y) {
  return Multiplier::from(a.quantization.scale * b.quantization.scale / y.quantization.scale);
}

Multiplier activation_rescaling(const Tensor& x, const Tensor& y) {
  return Multiplier::from(x.quantization.scale / y.quantization.scale);
}

Multiplier conversion_rescaling(const Tensor& x, const Tensor& y) {
  return Multiplier::from(scale_of(x) / scale_of(y));
}

Multiplier mean_rescaling(const Tensor& x, const Tensor& y, int64_t count) {
  const Multiplier whole = conversion_rescaling(x, y);
  const int magnitude = static_cast<int>(std::bit_width(static_cast<uint64_t>(count))) - 1;
  const int shift = std::min(magnitude, 31 + whole.shift);
  return {static_cast<int32_t>((int64_t{whole.mantissa} << shift) / count), whole.shift - shift};
}

int64_t requantize_for_concatenation(int64_t value, const Tensor& x, const Tensor& y) {
  const float scale = x.quantization.scale * (1 / y.quantization.scale);
  const float bias = static_cast<float>(-x.quantization.zero_point) * scale;
  const float rounded = std::round(static_cast<float>(value) * scale + bias);
  return saturate(double{rounded} + y.quantization.zero_point, range_of(y.type));
}

}  // namespace linnet
