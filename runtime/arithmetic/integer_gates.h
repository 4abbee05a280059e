#pragma once

#include <algorithm>
#include <cstdint>

// The fixed-point gates of integer LSTMs.

namespace linnet {

inline int16_t saturate_to_int16(int64_t x) {
  return static_cast<int16_t>(std::clamp<int64_t>(x, INT16_MIN, INT16_MAX));
}

// Gates have three integer bits before their activation, and none after it.
constexpr int kGateIntegerBits = 3;
constexpr float kGateScale = 0x1p-12F;
int16_t fixed_sigmoid(int16_t x);
int16_t fixed_tanh(int16_t x, int integer_bits = kGateIntegerBits);

}  // namespace linnet
