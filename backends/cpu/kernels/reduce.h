// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/rescale.h"

namespace linnet::cpu {

// Combines the `length` elements of one axis, which are `stride` apart.
struct AxisReduction {
  enum class Kind { kSum, kMax, kMin };
  Kind kind = Kind::kSum;
  // 4 for float32, 2 for int16, or 1.
  int element_bytes = 4;
  int64_t length = 1;
  int64_t stride = 1;
  Rescale rescale = {};
  // Bytes are XORed with `flip`, and none is read from `limit` on.
  uint8_t flip = 0;
  const void* limit = nullptr;
  // As in a max pool: where all elements are NaN, the result is minus infinity.
  bool skips_all_nans = false;
  // Float sums only: each element is squared first.
  bool squares = false;
};

// ARG_MAX or ARG_MIN of `length` elements. The first of equal ones wins.
struct AxisSearch {
  bool smallest = false;
  bool from_bytes = false;
  bool to_int64 = false;
  int32_t length = 1;  // Up to kLongestSearch.
  // The stride between lines, or between the elements of a column.
  int64_t stride = 1;
};

// The sum of (x[i] - x_zero_point) * ((w[i] ^ w_mask) - w_zero_point).
struct ByteDot {
  int32_t x_zero_point;
  uint8_t w_mask;
  int32_t w_zero_point;
};

constexpr int kWidestReduction = 256;
constexpr int kLongestSearch = 1 << 23;

// The `lines` kernels reduce the innermost axis. The `columns` kernels reduce an outer one, for
// `count` adjacent columns. Sums of up to 65,536 bytes are exact.
struct ReduceKernels {
  void (*reduce_lines)(AxisReduction reduction, const void* x, void* y, int64_t count);
  // `count` is at most kWidestReduction.
  void (*reduce_columns)(AxisReduction reduction, const void* x, void* y, int count);
  void (*search_lines)(AxisSearch search, const void* x, void* y, int64_t count);
  void (*search_columns)(AxisSearch search, const void* x, void* y, int64_t count);
  // NaN if one of the values is.
  float (*largest_magnitude)(const float* x, int64_t count);
  float (*dot)(const float* x, const float* w, int64_t count);
  int64_t (*dot_bytes)(ByteDot operands, const uint8_t* x, const uint8_t* w, int64_t count);
};

}  // namespace linnet::cpu
