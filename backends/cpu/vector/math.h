// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/vector/vector.h"

// Elementary functions, each within a few units in the last place of float32.

namespace linnet::cpu::LINNET_ISA {

LINNET_INLINE F32 abs(F32 x) { return reinterpret<F32>(reinterpret<U32>(x) & 0x7fffffffU); }
LINNET_INLINE I32 is_nan(F32 x) { return x != x; }  // NOLINT(misc-redundant-expression)
LINNET_INLINE F32 with_sign_of(F32 magnitude, F32 x) {
  return reinterpret<F32>(reinterpret<U32>(magnitude) | (reinterpret<U32>(x) & 0x80000000U));
}

// Tracks the largest absolute value, or NaN once it has seen one. Without their signs, floats order
// as their bits do, with NaNs last.
class LargestMagnitude {
 public:
  LINNET_INLINE void include(F32 x) { bits_ = max(bits_, bits_of(x)); }
  LINNET_INLINE F32 per_lane() const { return reinterpret<F32>(bits_); }
  LINNET_INLINE float value() const {
    return reinterpret<F32>(reduce_lanes(bits_, [](I32 a, I32 b) { return max(a, b); }))[0];
  }

 private:
  LINNET_INLINE static I32 bits_of(F32 x) { return reinterpret<I32>(abs(x)); }

  I32 bits_{};
};

// The coefficients start at the highest power. They are taken in pairs, which halves the chain of
// dependent operations. The last is added by itself, for precision.
template <size_t kCount>
LINNET_INLINE F32 polynomial(F32 x, const float (&coefficients)[kCount]) {
  const auto pair_at = [&](size_t i) {
    return fma(x, splat(coefficients[i]), splat(coefficients[i + 1]));
  };
  F32 sum = kCount % 2 == 0 ? splat(coefficients[0]) : pair_at(0);
  LINNET_UNROLL
  for (size_t i = 1 + kCount % 2; i + 1 < kCount; i += 2) sum = fma(sum, x * x, pair_at(i));
  return fma(sum, x, splat(coefficients[kCount - 1]));
}

// e^x = 2^n * (1 + fraction), for |x| up to about 170.
struct SplitExponential {
  U32 n_bits;  // n, shifted into a float's exponent field.
  F32 n;
  F32 fraction;
};

constexpr float kLn2High = 0.693359375F;  // Few enough bits for its products to be exact.
constexpr float kLn2Low = -2.12194440e-4F;

LINNET_INLINE SplitExponential split_exponential(F32 x) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  const F32 shifted = fma(x, splat(1.44269504F), splat(kRounder));
  const F32 n = shifted - kRounder;
  const F32 r = fma(n, splat(-kLn2Low), fma(n, splat(-kLn2High), x));
  // (e^r - 1 - r) / r^2, fitted for the least relative error of e^r - 1.
  constexpr float kMinimax[] = {0.00138825242F, 0.00836654061F, 0.0416672004F, 0.166665435F, 0.5F};
  return {reinterpret<U32>(shifted) << 23, n, fma(polynomial(r, kMinimax), r * r, r)};
}

LINNET_INLINE F32 power_of_two(U32 n_bits) { return reinterpret<F32>(n_bits + 0x3f800000U); }

// For x <= 0. Results below the smallest normal number become 0.
LINNET_INLINE F32 exp_of_negative(F32 x) {
  const SplitExponential split = split_exponential(max(splat(-88.F), x));
  const F32 scale = power_of_two(split.n_bits);
  return fma(split.fraction, scale, scale);
}

LINNET_INLINE F32 exp(F32 x) {
  const SplitExponential split = split_exponential(clamp(x, splat(-105.F), splat(90.F)));
  // 2^n as two factors, so that overflow and underflow happen in the last product alone.
  const I32 n = round_to_int(split.n);
  const F32 first = power_of_two(reinterpret<U32>(n >> 1) << 23);
  return fma(split.fraction, first, first) * power_of_two(reinterpret<U32>(n - (n >> 1)) << 23);
}

LINNET_INLINE F32 logistic(F32 x) {
  const F32 e = exp_of_negative(-abs(x));
  return (x > 0 ? splat(1.F) : e) / (e + 1);
}

// For |x| up to 80.
LINNET_INLINE F32 exp_minus_one(F32 x) {
  const SplitExponential split = split_exponential(x);
  const F32 scale = power_of_two(split.n_bits);
  return fma(split.fraction, scale, scale - 1);
}

// A ratio of polynomials in x * x, fitted for the least relative error up to 9.
LINNET_INLINE F32 tanh(F32 x) {
  constexpr float kNumerator[] = {1.34198191e-08F, 2.06612607e-05F, 0.00349899597F, 0.133839802F,
                                  1};
  constexpr float kDenominator[] = {7.80472826e-07F, 0.000329103819F, 0.025890206F, 0.467173017F,
                                    1};
  x = clamp(x, splat(-9.F), splat(9.F));
  const F32 ratio = x * polynomial(x * x, kNumerator) / polynomial(x * x, kDenominator);
  return clamp(ratio, splat(-1.F), splat(1.F));
}

LINNET_INLINE F32 reciprocal_sqrt(F32 x) {
#ifdef __AVX2__
  // The hardware's estimate and one Newton iteration, which are right only for positive normal x.
  const F32 estimate = estimate_reciprocal_sqrt(x);
  const F32 shortfall = fma(-x * estimate, estimate, splat(1.F));
  const F32 refined = fma(0.5F * estimate, shortfall, estimate);
  const I32 is_usual = abs(refined) < 0x1p64F;
  if (all_of(is_usual)) [[likely]]
    return refined;
  return is_usual ? refined : 1 / sqrt(x);
#else
  return 1 / sqrt(x);
#endif
}

LINNET_INLINE F32 hard_swish(F32 x) {
  return x * clamp(fma(x, splat(1 / 6.F), splat(0.5F)), F32{}, splat(1.F));
}

// The logarithm of x / 2^shift, for a positive normal x.
LINNET_INLINE F32 log_of_normal(F32 x, I32 shift) {
  // x = 2^n * m, with m from sqrt(1/2) to sqrt(2); then ln m = 2 artanh((m - 1) / (m + 1)).
  const U32 bits = reinterpret<U32>(x);
  const I32 exponent = reinterpret<I32>(bits - 0x3f3504f3U) >> 23;
  const F32 m = reinterpret<F32>(bits - (reinterpret<U32>(exponent) << 23));
  const F32 n = to_float(exponent - shift);
  const F32 s = (m - 1) / (m + 1);
  constexpr float kSeries[] = {2 / 9.F, 2 / 7.F, 2 / 5.F, 2 / 3.F, 2};
  return fma(n, splat(kLn2High), fma(n, splat(kLn2Low), s * polynomial(s * s, kSeries)));
}

LINNET_INLINE F32 log(F32 x) {
  // The bits of positive normal numbers form one range.
  if (all_of(reinterpret<U32>(x) - 0x00800000U < 0x7f000000U)) [[likely]]
    return log_of_normal(x, I32{});
  const I32 is_tiny = x < 0x1p-126F;
  const F32 result = log_of_normal(is_tiny ? x * 0x1p24F : x, is_tiny & 24);
  const F32 infinity = splat(__builtin_inff());
  const F32 special = x == 0 ? -infinity : (x < 0 ? splat(__builtin_nanf("")) : x);
  return ((x > 0) & (x < infinity)) ? result : special;
}

}  // namespace linnet::cpu::LINNET_ISA
