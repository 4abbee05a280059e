// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/vector/math.h"

// The smooth activations of transformers, and the weights of a softmax.

namespace linnet::cpu::LINNET_ISA {

// The functions on arrays work in place. They interleave the instructions of all vectors, since
// each dependency chain is too long for out-of-order execution to overlap.
template <int kVectors, size_t kCount>
LINNET_INLINE void polynomials(F32 (&x)[kVectors], const float (&coefficients)[kCount]) {
  F32 sums[kVectors];
  LINNET_UNROLL
  for (size_t i = 0; i < kCount; ++i) {
    const F32 coefficient = splat(coefficients[i]);
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = i == 0 ? coefficient : in_register(fma(sums[v], x[v], coefficient));
    }
  }
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) x[v] = sums[v];
}

// Adding it leaves the nearest integer, with a float's exponent bias, in the low bits.
constexpr float kExponentRounder = 0x1.8p23F + 127;
// A minimax polynomial for 2^x, from -1/2 to 1/2.
constexpr float kExp2OfFraction[] = {0.00132647425F, 0.00967151799F, 0.0555073376F,
                                     0.24022242F,    0.693146978F,   1};

// 2^x for x <= 0, within 2.5e-7 of it relatively. It is exactly 0 from -127 down.
template <int kVectors>
LINNET_INLINE void exp2_of_negative(F32 (&x)[kVectors]) {
  F32 shifted[kVectors];
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    x[v] = max(splat(-127.F), x[v]);
    shifted[v] = x[v] + kExponentRounder;
    x[v] -= shifted[v] - kExponentRounder;
  }
  polynomials(x, kExp2OfFraction);
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) x[v] *= reinterpret<F32>(reinterpret<U32>(shifted[v]) << 23);
}

LINNET_INLINE F32 exp2_of_negative(F32 x) {
  F32 one[] = {x};
  exp2_of_negative(one);
  return one[0];
}

constexpr float kLog2OfE = 1.44269504F;

// x times the normal distribution function, whose lower tail is 2 to the power of a polynomial.
// The tail is within 1e-7 of the true one, absolutely.
template <int kVectors>
LINNET_INLINE void gelu(F32 (&x)[kVectors]) {
  constexpr float kLog2OfTail[] = {-2.33494839e-06F, 3.37378108e-05F, -0.000161293822F,
                                   -0.000191703531F, 0.00712686505F,  -0.052533613F,
                                   -0.459198282F,    -1.15110604F,    -1};
  // With a non-negative bound, floats can be compared as integers, on more execution ports.
  const auto bits = [](F32 value) { return reinterpret<I32>(value); };
  const auto magnitude = [&](int v) {
    return abs(reinterpret<F32>(min(bits(x[v]), bits(splat(20.F)))));
  };
  F32 tails[kVectors];
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) tails[v] = magnitude(v);
  polynomials(tails, kLog2OfTail);
  exp2_of_negative(tails);
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v)
    x[v] = fma(-magnitude(v), tails[v], reinterpret<F32>(max(bits(x[v]), I32{})));
}

LINNET_INLINE F32 gelu(F32 x) {
  F32 one[] = {x};
  gelu(one);
  return one[0];
}

// x / (1 + e^-x). Far below zero the exponential becomes infinite, and so the result is -0.
template <int kVectors>
LINNET_INLINE void silu(F32 (&x)[kVectors]) {
  F32 shifted[kVectors];
  F32 fractions[kVectors];
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    const F32 bounded = clamp(x[v], splat(-88.7F), splat(87.F));
    shifted[v] = fma(bounded, splat(-kLog2OfE), splat(kExponentRounder));
    fractions[v] = fma(bounded, splat(-kLog2OfE), kExponentRounder - shifted[v]);
  }
  polynomials(fractions, kExp2OfFraction);
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    x[v] /= fma(fractions[v], reinterpret<F32>(reinterpret<U32>(shifted[v]) << 23), splat(1.F));
  }
}

LINNET_INLINE F32 gelu_by_tanh(F32 x) {
  return x * logistic(x * fma(x * x, splat(0.071354816F), splat(1.5957691F)));
}

}  // namespace linnet::cpu::LINNET_ISA
