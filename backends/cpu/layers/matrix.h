// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/layers/filter.h"

namespace linnet::cpu {

// y[pixel][column] = x[pixel][:] . weights[column][:], for each of some batches.
struct GemmShape {
  // Which of the matrices in x and in the weights a batch multiplies.
  struct Batch {
    int64_t x = 0;
    int64_t weights = 0;
  };
  int64_t pixels;
  int64_t depth;
  int64_t columns;
  // The pixels in a row of the image, if x is one.
  int64_t width = 1;
  // For dynamic range: how many share an encoding.
  int64_t pixels_per_image = 1;
  std::vector<Batch> batches = {{}};
};

// Of a FULLY_CONNECTED or BATCH_MATMUL, with its weights as [column][depth].
Filter matrix_filter_of(Builder& builder, const Node& node);

// `x` is float32, or 8-bit in stored form.
void add_gemm(Builder& builder, TensorId x, const Filter& filter, const GemmShape& shape,
              const FusedOutput& fused);

}  // namespace linnet::cpu
