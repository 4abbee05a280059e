// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/graph/tensor.h"
#include "runtime/ops/attributes.h"

// The arithmetic that defines quantized results: TFLite's, with double rounding.

namespace linnet {

// mantissa * 2^(shift - 31), with the mantissa in [2^30, 2^31) or zero.
struct Multiplier {
  int32_t mantissa = 0;
  int32_t shift = 0;

  static Multiplier from(double real);
};

// 1 / sqrt(x) for an integer x, or 1 if x <= 1.
Multiplier inverse_square_root(int32_t x);

// a * b / 2^31, rounded half up and saturated: gemmlowp's SaturatingRoundingDoublingHighMul.
inline int32_t rounding_doubling_high_product(int32_t a, int32_t b) {
  if (a == INT32_MIN && b == INT32_MIN) return INT32_MAX;
  return static_cast<int32_t>((int64_t{a} * b + (int64_t{1} << 30)) >> 31);
}

// x / 2^exponent, rounded half away from zero, for exponents from 0 to 62.
inline int32_t rounding_shift_right(int32_t x, int exponent) {
  if (exponent == 0) return x;
  return static_cast<int32_t>((x + (int64_t{1} << (exponent - 1)) - (x < 0 ? 1 : 0)) >> exponent);
}

// x * 2^exponent, saturated, for exponents from 0 to 31.
inline int32_t saturating_shift_left(int32_t x, int exponent) {
  return static_cast<int32_t>(
      std::clamp<int64_t>(x * (int64_t{1} << exponent), INT32_MIN, INT32_MAX));
}

// As TFLite's MultiplyByQuantizedMultiplier.
inline int32_t multiply(int32_t x, Multiplier multiplier) {
  const int32_t scaled = saturating_shift_left(x, std::max(multiplier.shift, 0));
  return rounding_shift_right(rounding_doubling_high_product(scaled, multiplier.mantissa),
                              std::max(-multiplier.shift, 0));
}

// For the 64-bit accumulators of 16x8 arithmetic. It uses a 16-bit mantissa, and rounds once.
int32_t multiply_wide(int64_t x, Multiplier multiplier);

struct RealRange {
  float min;
  float max;
};

// What a clamping activation lets through; infinite for kNone.
RealRange activation_range(Activation activation);
// The same in the stored units of an integer tensor, quantized or not.
IntegerRange activation_range(Activation activation, const Tensor& output);

}  // namespace linnet
