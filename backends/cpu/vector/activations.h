#pragma once

#include "backends/cpu/vector/math.h"

// The smooth activations of transformers, and the weights of a softmax.

namespace linnet::cpu::LINNET_ISA {

// 2^x for x <= 0, within 2.5e-7 of it relatively. It is exactly 0 from -127 down.
LINNET_INLINE F32 exp2_of_negative(F32 x) {
  // Adding it leaves the nearest integer, with a float's exponent bias, in the low bits.
  constexpr float kRounder = 0x1.8p23F + 127;
  constexpr float kMinimax[] = {0.00132647425F, 0.00967151799F, 0.0555073376F,
                                0.24022242F,    0.693146978F,   1};
  x = max(splat(-127.F), x);
  const F32 shifted = x + kRounder;
  return polynomial(x - (shifted - kRounder), kMinimax) *
         reinterpret<F32>(reinterpret<U32>(shifted) << 23);
}

constexpr float kLog2OfE = 1.44269504F;

// x times the normal distribution function, whose lower tail is 2 to the power of a polynomial.
// The tail is within 1e-7 of the true one, absolutely.
LINNET_INLINE F32 gelu(F32 x) {
  constexpr float kLog2OfTail[] = {-2.33494839e-06F, 3.37378108e-05F, -0.000161293822F,
                                   -0.000191703531F, 0.00712686505F,  -0.052533613F,
                                   -0.459198282F,    -1.15110604F,    -1};
  const F32 tail = exp2_of_negative(polynomial(min(splat(20.F), abs(x)), kLog2OfTail));
  return x * (x < 0 ? tail : 1 - tail);
}

LINNET_INLINE F32 gelu_by_tanh(F32 x) {
  return x * logistic(x * fma(x * x, splat(0.071354816F), splat(1.5957691F)));
}

}  // namespace linnet::cpu::LINNET_ISA
