// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>

#include "backends/cpu/kernels/rescale.h"

namespace linnet::cpu {

// A softmax or L2 normalization of lines: runs of `length` adjacent elements, whose real values are
// (x - zero_point) * scale.
struct LineNormalization {
  bool from_bytes = false;
  float zero_point = 0;
  float scale = 1;  // Positive. It includes a softmax's beta.
  int64_t length = 1;
  Rescale rescale = {};
  // Decided for the whole tensor, since the choice of a kernel must not depend on how threads
  // divide it.
  bool has_many_lines = false;
};

// Scratch must hold 2 * (length + kSoftmaxBlock) floats.
constexpr int64_t kSoftmaxBlock = 1024;

using LineNormalizer = void (*)(LineNormalization normalization, const void* x, void* y,
                                int64_t lines, float* scratch);

// Layer norm and RMS norm, of lines of `length` floats. With d = x, less its mean if `centres`:
// y = d / sqrt(factor * sum(d^2) + epsilon) * gamma + beta. Either of the last two may be null.
struct Standardization {
  int64_t length;
  bool centres;
  float factor;
  float epsilon;
  const float* gamma;
  const float* beta;
};

struct NormalizeKernels {
  LineNormalizer softmax;
  LineNormalizer log_softmax;
  LineNormalizer l2;
  void (*standardize)(const Standardization& norm, const float* x, float* y, int64_t lines);
  // y = x[0] * x[1] + sign * x[2] * x[3]: one half of a line of a rotary embedding.
  void (*add_products)(const float* const* x, float sign, float* y, int64_t length);
};

}  // namespace linnet::cpu
