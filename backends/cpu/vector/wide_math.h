// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/vector/math.h"

// Functions whose arguments span too many magnitudes for float32 arithmetic alone. Each has a SIMD
// path for common arguments, and falls back to the C library for the others.

namespace linnet::cpu::LINNET_ISA {

using F64 = double __attribute__((vector_size(kVectorBytes)));

// To the nearest integer, with ties to even.
LINNET_INLINE F32 nearest(F32 x) {
#if LINNET_VECTOR_BYTES == 64
  return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT);
#elif defined(__AVX2__)
  return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT);
#elif defined(LINNET_NEON)
  return vrndnq_f32(x);
#else
  return abs(x) < 0x1p23F ? with_sign_of(abs(x) + 0x1p23F - 0x1p23F, x) : x;
#endif
}

LINNET_INLINE F64 floor(F64 x) {
  const F64 rounder = reinterpret<F64>((reinterpret<U64>(x) >> 63 << 63) | 0x4330000000000000U);
  const F64 nearest = x + rounder - rounder;
  // Zeros keep their sign, and from 2^52 on there is no fraction.
  return ((x != 0) & (x * x < 0x1p104)) ? (nearest > x ? nearest - 1 : nearest) : x;
}

template <size_t kCount>
LINNET_INLINE F64 polynomial(F64 x, const double (&coefficients)[kCount]) {
  F64 sum = coefficients[0] - F64{};
  LINNET_UNROLL
  for (size_t i = 1; i < kCount; ++i) sum = sum * x + coefficients[i];
  return sum;
}

// function(a, b) in float64, half of the lanes at a time.
template <typename Function>
LINNET_INLINE F32 in_float64(F32 a, F32 b, Function function) {
  using Wide = double __attribute__((vector_size(2 * kVectorBytes)));
  struct Halves {
    F64 low, high;
  };
  const auto x = __builtin_bit_cast(Halves, __builtin_convertvector(a, Wide));
  const auto y = __builtin_bit_cast(Halves, __builtin_convertvector(b, Wide));
  const Halves results{function(x.low, y.low), function(x.high, y.high)};
  return __builtin_convertvector(__builtin_bit_cast(Wide, results), F32);
}

// Replaces each lane of `results` where `is_valid` is false by scalar(lane).
template <typename Scalar>
LINNET_INLINE F32 with_scalar_fallback(F32 results, I32 is_valid, Scalar scalar) {
  if (all_of(is_valid)) [[likely]]
    return results;
  for (int lane = 0; lane < kLanes; ++lane) {
    if (is_valid[lane] == 0) results[lane] = scalar(lane);
  }
  return results;
}

constexpr float kFastAngleLimit = 50'000;

// For |x| below kFastAngleLimit.
template <bool kCosine>
LINNET_INLINE F32 fast_sine_or_cosine(F32 x) {
  constexpr float kRounder = 0x1.8p23F;  // Adding it leaves the nearest integer in the low bits.
  constexpr float kInversePi = 0.318309886F;
  // Parts of pi. All but the last have 9 bits, so that their products with n are exact.
  constexpr float kPi[] = {0x1.92p+1F, 0x1.fbp-11F, 0x1.51p-21F, 0x1.0b4612p-33F};
  // sin(r) / r in powers of r * r, fitted for the least relative error up to |r| = 1.58.
  constexpr float kSine[] = {2.60514048e-06F, -0.000198094407F, 0.00833306648F, -0.166666597F, 1};
  // x = n * pi + r, where n is whole for a sine, and half less than whole for a cosine.
  const F32 shifted = kCosine ? fma(x, splat(kInversePi), splat(0.5F)) + kRounder
                              : fma(x, splat(kInversePi), splat(kRounder));
  const F32 n = kCosine ? shifted - kRounder - 0.5F : shifted - kRounder;
  F32 r = x;
  LINNET_UNROLL
  for (const float part : kPi) r = fma(n, splat(-part), r);
  const F32 sine = clamp(r * polynomial(r * r, kSine), splat(-1.F), splat(1.F));
  return reinterpret<F32>(reinterpret<U32>(sine) ^ (reinterpret<U32>(shifted) << 31));
}

template <bool kCosine>
LINNET_INLINE F32 sine_or_cosine(F32 x) {
  return with_scalar_fallback(
      fast_sine_or_cosine<kCosine>(x), abs(x) < kFastAngleLimit,
      [&](int lane) { return kCosine ? __builtin_cosf(x[lane]) : __builtin_sinf(x[lane]); });
}

LINNET_INLINE F32 atan2(F32 y, F32 x) {
  // atan(r) / r in powers of r * r, fitted for the least relative error up to r = 1.
  constexpr float kArctangent[] = {0.0029206402F,  -0.0163677355F, 0.0432115738F,
                                   -0.0755219223F, 0.106659954F,   -0.142110532F,
                                   0.199937726F,   -0.333331527F,  1};
  constexpr float kPi = 3.14159265F;
  const F32 r = min(abs(x), abs(y)) / max(abs(x), abs(y));
  F32 angle = r * polynomial(r * r, kArctangent);
  angle = abs(y) > abs(x) ? kPi / 2 - angle : angle;
  angle = x < 0 ? kPi - angle : angle;
  return with_scalar_fallback(with_sign_of(angle, y), ~(is_nan(r) | is_nan(x) | is_nan(y)),
                              [&](int lane) { return __builtin_atan2f(y[lane], x[lane]); });
}

LINNET_INLINE F32 floored_quotient(F32 a, F32 b) {
  return in_float64(a, b, [](F64 x, F64 y) { return floor(x / y); });
}

// The result has the sign of b, unless it is zero.
LINNET_INLINE F32 floored_remainder(F32 a, F32 b) {
  // The product is exact while the quotient has at most 29 bits.
  const F32 result = in_float64(a, b, [](F64 x, F64 y) { return x - floor(x / y) * y; });
  const I32 is_valid = (abs(a) <= abs(b) * 0x1p27F) & (abs(b) < __builtin_inff());
  return with_scalar_fallback(
      result == 0 ? with_sign_of(F32{}, a) : result, is_valid, [&](int lane) {
        const float rest = __builtin_fmodf(a[lane], b[lane]);
        return rest != 0 && (rest < 0) != (b[lane] < 0) ? rest + b[lane] : rest;
      });
}

// For finite float32 values, with x >= 0.
LINNET_INLINE F64 power_of_positive(F64 x, F64 y) {
  constexpr double kLn2 = 0.6931471805599453;
  constexpr double kRounder = 0x1.8p52;
  constexpr uint64_t kOne = 0x3ff0000000000000;
  constexpr uint64_t kRootOfHalf = 0x3fe6a09e667f3bcd;
  // As in log(), x = 2^e * m. The exponent is biased, and made a float by way of kRounder's bits.
  const U64 biased = (reinterpret<U64>(x) + (kOne - kRootOfHalf)) >> 52;
  const F64 e = reinterpret<F64>(biased | reinterpret<uint64_t>(kRounder)) - (kRounder + 1023);
  const F64 m = reinterpret<F64>(reinterpret<U64>(x) - (biased << 52) + kOne);
  const F64 s = (m - 1) / (m + 1);
  constexpr double kArtanh[] = {2 / 11., 2 / 9., 2 / 7., 2 / 5., 2 / 3., 2};
  const F64 log2_x = x == 0 ? F64{} - 1e200 : e + s * (1 / kLn2) * polynomial(s * s, kArtanh);
  const F64 t = min(max(y * log2_x, F64{} - 200), F64{} + 200);
  const F64 shifted = t + kRounder;
  constexpr double kTaylor[] = {1 / 40320., 1 / 5040., 1 / 720., 1 / 120., 1 / 24.,
                                1 / 6.,     1 / 2.,    1,        1};
  return polynomial((t - (shifted - kRounder)) * kLn2, kTaylor) *
         reinterpret<F64>((reinterpret<U64>(shifted) << 52) + kOne);
}

LINNET_INLINE F32 power(F32 x, F32 y) {
  const F32 magnitude = in_float64(abs(x), y, [](F64 a, F64 b) { return power_of_positive(a, b); });
  const I32 is_whole = nearest(y) == y;
  const I32 is_odd = is_whole & (2 * nearest(0.5F * y) != y);
  const F32 result = ((x < 0) & ~is_whole) ? splat(__builtin_nanf(""))
                                           : (is_odd ? with_sign_of(magnitude, x) : magnitude);
  return with_scalar_fallback(result, abs(x) + abs(y) < __builtin_inff(), [&](int lane) {
    return static_cast<float>(__builtin_pow(x[lane], y[lane]));
  });
}

}  // namespace linnet::cpu::LINNET_ISA
