// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>

namespace linnet::cpu {

struct DynamicRangeKernels {
  // The least and the greatest of 0 and the finite values. Returns whether any value is not finite.
  bool (*find_range)(const float* x, int64_t count, float* min, float* max);
  // In stored form: zero_point + x * factor, rounded half away from zero, and saturated. A value
  // that is not finite gives any byte.
  void (*quantize)(const float* x, int64_t count, float factor, float zero_point, uint8_t* y);
};

}  // namespace linnet::cpu
