// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>

#include "runtime/arithmetic/dynamic_range.h"

namespace linnet::cpu {

struct DynamicRangeKernels {
  // The encoding of each of `rows` rows of `count` values, which start `stride` values apart.
  void (*find_encodings)(const float* x, int64_t count, int64_t rows, int64_t stride,
                         bool is_asymmetric, DynamicEncoding* encodings);
  // In stored form: zero_point + x * factor, rounded half away from zero, and saturated. A value
  // that is not finite gives any byte.
  void (*quantize)(const float* x, int64_t count, float factor, float zero_point, uint8_t* y);
};

}  // namespace linnet::cpu
