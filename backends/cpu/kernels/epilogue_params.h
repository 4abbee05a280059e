// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>

namespace linnet::cpu {

// What happens to a sum before it is stored.
struct EpilogueParams {
  // A quantized result is sum * scale + zero_point. Bounds are in stored units.
  float zero_point = 0;
  float min = -__builtin_inff();
  float max = __builtin_inff();
  // Whether a scale is so large that a result may not fit an int32_t.
  bool may_overflow = false;
  // Floats only, after the clamp.
  bool hard_swish = false;
};

}  // namespace linnet::cpu
