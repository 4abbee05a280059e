// SPDX-License-Identifier: Apache-2.0

#include "runtime/arithmetic/dynamic_range.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/graph/elements.h"

namespace linnet {
namespace {

constexpr IntegerRange kSymmetric = {-INT8_MAX, INT8_MAX};
constexpr IntegerRange kAsymmetric = {INT8_MIN, INT8_MAX};
// A smaller scale has no inverse in float32.
constexpr float kSmallestScale = std::numeric_limits<float>::min();

DynamicEncoding asymmetric_encoding(double min, double max) {
  const double scale = std::max<double>((max - min) / (INT8_MAX - INT8_MIN), kSmallestScale);
  // Derives the zero point from the end of the range that gives less rounding error.
  const bool from_min = -INT8_MIN - min / scale < INT8_MAX + max / scale;
  const double zero_point = from_min ? INT8_MIN - min / scale : INT8_MAX - max / scale;
  return {static_cast<float>(scale),
          static_cast<int32_t>(saturate(std::round(zero_point), kAsymmetric)),
          1 / static_cast<float>(scale)};
}

}  // namespace

DynamicEncoding encoding_for_range(float min, float max, bool asymmetric) {
  if (min == max) return {};
  if (asymmetric) return asymmetric_encoding(min, max);
  const float magnitude = std::max({-min, max, INT8_MAX * kSmallestScale});
  return {magnitude / INT8_MAX, 0, INT8_MAX / magnitude};
}

DynamicEncoding quantize_dynamically(std::span<const float> values, bool asymmetric,
                                     int8_t* stored) {
  float min = 0;
  float max = 0;
  bool has_non_finite = false;
  for (const float value : values) {
    has_non_finite |= !std::isfinite(value);
    if (!std::isfinite(value)) continue;
    min = std::min(min, value);
    max = std::max(max, value);
  }
  DynamicEncoding encoding = encoding_for_range(min, max, asymmetric);
  encoding.has_non_finite = has_non_finite;
  for (const float value : values) {
    const float exact = static_cast<float>(encoding.zero_point) + value * encoding.inverse_scale;
    *stored++ =
        static_cast<int8_t>(saturate(std::round(exact), asymmetric ? kAsymmetric : kSymmetric));
  }
  return encoding;
}

}  // namespace linnet
