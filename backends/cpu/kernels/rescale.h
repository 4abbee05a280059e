// SPDX-License-Identifier: Apache-2.0

#pragma once

namespace linnet::cpu {

// How a kernel that works in floats stores v: (v - offset) * scale + bias, clamped, and then
// rounded if the output has 8 bits.
struct Rescale {
  float offset = 0;
  float scale = 1;
  float bias = -0.F;  // Adding -0 changes nothing, not even the sign of a zero.
  float low = -__builtin_inff();
  float high = __builtin_inff();
  bool to_bytes = false;
};

}  // namespace linnet::cpu
