#pragma once

#include <cstdint>

#include "backends/cpu/kernels/finish.h"

namespace linnet::cpu {

// y[column] = (sums[column] - zero_point * weight_sums[column]) * scale * scales[column] +
// bias[column]
struct RescaleRows {
  const int32_t* sums;
  float* y;
  int64_t rows;
  int columns;
  int32_t zero_point;
  float scale;
  const int32_t* weight_sums;
  const float* scales;
  const float* bias;
  Finish finish;
};

struct DynamicRangeKernels {
  // The least and the greatest of 0 and the finite values. Returns whether there are others.
  bool (*find_range)(const float* x, int64_t count, float* min, float* max);
  // In stored form: zero_point + x * factor, rounded half away from zero, and saturated.
  void (*quantize)(const float* x, int64_t count, float factor, float zero_point, uint8_t* y);
  void (*dequantize)(const uint8_t* x, int64_t count, float scale, int32_t stored_zero_point,
                     float* y);
  void (*rescale)(const RescaleRows& rows);
};

}  // namespace linnet::cpu
