// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "runtime/arithmetic/quantization.h"

// The fixed-point gates of integer LSTMs.

namespace linnet {

inline int16_t saturate_to_int16(int64_t x) {
  return static_cast<int16_t>(std::clamp<int64_t>(x, INT16_MIN, INT16_MAX));
}

// A limit of zero means none.
inline int32_t clip(int32_t x, int32_t limit) {
  return limit > 0 ? std::clamp(x, -limit, limit) : x;
}

// Gates have three integer bits before their activation, and none after it.
constexpr int kGateIntegerBits = 3;
constexpr float kGateScale = 0x1p-12F;
int16_t fixed_sigmoid(int16_t x);
int16_t fixed_tanh(int16_t x, int integer_bits = kGateIntegerBits);

// Layer normalization of a gate, with ten extra bits of precision, which the bias has too.
class GateNormalization {
 public:
  GateNormalization(std::span<const int16_t> values, float weight_scale);

  int16_t operator()(int16_t value, int64_t weight, int64_t bias) const;

 private:
  static constexpr int64_t kOne = 1 << 10;
  int64_t mean_;
  Multiplier inverse_deviation_;
  Multiplier to_gate_;
};

}  // namespace linnet
