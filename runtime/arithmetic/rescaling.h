// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cmath>
#include <utility>

#include "runtime/arithmetic/quantization.h"
#include "runtime/graph/elements.h"

// The multipliers of quantized element-wise operations and means. Each is computed in the precision
// that TFLite uses, since the last bit of a multiplier can decide a result.

namespace linnet {

// Requantizes with TFLite's rounding. A value beyond int32, which would wrap in TFLite, is scaled
// in double precision instead.
inline int32_t rescale(int64_t value, Multiplier multiplier) {
  if (std::in_range<int32_t>(value)) return multiply(static_cast<int32_t>(value), multiplier);
  const double product = static_cast<double>(value) * multiplier.mantissa;
  return static_cast<int32_t>(
      saturate(std::round(std::ldexp(product, multiplier.shift - 31)), range_of(DType::kInt32)));
}

// ADD, SUB and SQUARED_DIFFERENCE first rescale both inputs, minus their zero points, to a common
// finer scale: multiply(input << left_shift, a or b). `y` takes their sum or difference to the
// output's scale.
struct SumRescaling {
  int left_shift;
  Multiplier a;
  Multiplier b;
  Multiplier y;
};

SumRescaling sum_rescaling(const Tensor& a, const Tensor& b, const Tensor& y);
// Here `y` applies to the square of the difference. For 8-bit tensors.
SumRescaling squared_difference_rescaling(const Tensor& a, const Tensor& b, const Tensor& y);

// For the product of two inputs less their zero points: MUL, and PRELU below zero.
Multiplier mul_rescaling(const Tensor& a, const Tensor& b, const Tensor& y);

// For the RELU family and ABS.
Multiplier activation_rescaling(const Tensor& x, const Tensor& y);

// For QUANTIZE between quantized types, and REDUCE_SUM.
Multiplier conversion_rescaling(const Tensor& x, const Tensor& y);

// Scales the sum of `count` inputs, minus their zero points, to their mean. `count` is at least 1.
Multiplier mean_rescaling(const Tensor& x, const Tensor& y, int64_t count);

// Requantizes a stored value of x for y, which has the same type, as TFLite's CONCATENATION does.
int64_t requantize_for_concatenation(int64_t value, const Tensor& x, const Tensor& y);

}  // namespace linnet
