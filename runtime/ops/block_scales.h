// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/graph/tensor.h"

// Blockwise quantization. A matrix of signed weights, with a scale of 1, is cut into equal blocks.
// A further input of its FULLY_CONNECTED or EMBEDDING_LOOKUP is the grid of the blocks' scales.

namespace linnet {

// A block's width is a multiple of this.
constexpr int32_t kBlockWidthMultiple = 32;

inline Status check_block_scales(const Tensor& weights, const Tensor& scales) {
  const Shape& matrix = weights.shape;
  const Shape& grid = scales.shape;
  LINNET_CHECK((weights.type == DType::kInt8 || is_packed(weights.type)) && weights.is_constant() &&
                   weights.quantization == Quantization{1},
               "weights of ", weights, " cannot have block scales");
  LINNET_CHECK(scales.is_constant() && matrix.rank() == 2 && grid.rank() == 2 &&
                   matrix.elements() > 0 && grid.elements() > 0 && matrix[0] % grid[0] == 0 &&
                   matrix[1] % (int64_t{grid[1]} * kBlockWidthMultiple) == 0,
               "scales of shape ", grid, " do not fit weights of shape ", matrix);
  return {};
}

// The index of the scale that applies to the weight at this row and column.
inline int64_t block_index(const Shape& matrix, const Shape& grid, int64_t row, int64_t column) {
  return row / (matrix[0] / grid[0]) * grid[1] + column / (matrix[1] / grid[1]);
}

}  // namespace linnet
