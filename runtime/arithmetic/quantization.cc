// SPDX-License-Identifier: Apache-2.0

#include "runtime/arithmetic/quantization.h"

#include <cmath>

#include "runtime/graph/elements.h"

namespace linnet {

Multiplier Multiplier::from(double real) {
  if (real == 0 || std::isnan(real)) return {};
  int shift = 0;
  int64_t mantissa = std::llround(std::frexp(std::clamp(real, -0x1p30, 0x1p30), &shift) * 0x1p31);
  if (mantissa == int64_t{1} << 31) {
    mantissa /= 2;
    ++shift;
  }
  if (shift < -31) return {};
  return {static_cast<int32_t>(mantissa), shift};
}

int32_t multiply_wide(int64_t x, Multiplier multiplier) {
  __extension__ using Wide = __int128;
  const int32_t mantissa =
      multiplier.mantissa < 0x7fff0000 ? (multiplier.mantissa + (1 << 15)) >> 16 : 0x7fff;
  const int shift = 15 - multiplier.shift;
  Wide product = Wide{x} * mantissa;
  product = shift > 0 ? (product + (Wide{1} << (shift - 1))) >> shift : product * (1 << -shift);
  return static_cast<int32_t>(std::clamp<Wide>(product, INT32_MIN, INT32_MAX));
}

RealRange activation_range(Activation activation) {
  switch (activation) {
    case Activation::kRelu:
      return {0, INFINITY};
    case Activation::kRelu1:
      return {-1, 1};
    case Activation::kRelu6:
      return {0, 6};
    default:
      return {-INFINITY, INFINITY};
  }
}

IntegerRange activation_range(Activation activation, const Tensor& output) {
  const RealRange real = activation_range(activation);
  const Quantization& quantization = output.quantization;
  const auto stored = [&](float bound) {
    if (quantization.scale == 0) return saturate(bound, range_of(output.type));
    return quantize(bound, quantization.scale, quantization.zero_point, output.type);
  };
  return {stored(real.min), stored(real.max)};
}

Multiplier inverse_square_root(int32_t x) {
  constexpr auto times = rounding_doubling_high_product;
  if (x <= 1) return {INT32_MAX, 0};
  // Powers of four take x into [2^27, 2^29).
  int shift = -11;
  for (; x >= 1 << 29; x /= 4) --shift;
  for (; x < 1 << 27; x *= 4) ++shift;
  // Newton's method on x / 2, with 28 fraction bits.
  constexpr int32_t kThreeHalves = 3 << 27;
  const int32_t half = rounding_shift_right(x >> 1, 1);
  int32_t guess = 1 << 28;
  for (int step = 0; step < 5; ++step) {
    const int32_t cube = saturating_shift_left(times(times(guess, guess), guess), 6);
    guess = saturating_shift_left(times(kThreeHalves, guess) - times(half, cube), 3);
  }
  constexpr int32_t kSquareRootOfHalf = 1518500250;
  return {saturating_shift_left(times(guess, kSquareRootOfHalf), std::max(shift, 0)),
          std::min(shift, 0)};
}

}  // namespace linnet
