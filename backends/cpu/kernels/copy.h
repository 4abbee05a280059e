// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>
#include <cstdint>

namespace linnet::cpu {

// `count` runs of `bytes` each, whose starts are a stride (in bytes) apart.
struct Runs {
  int64_t count;
  ptrdiff_t from_stride;
  ptrdiff_t to_stride;
  size_t bytes;
};

// to[column][row] = from[row][column]. Strides are in bytes.
using Transposer = void (*)(const std::byte* from, ptrdiff_t from_stride, std::byte* to,
                            ptrdiff_t to_stride, int rows, int columns);

constexpr int kShortestReversal = 16;

// No kernel touches memory beyond its elements.
struct CopyKernels {
  void (*copy)(const std::byte* from, std::byte* to, Runs runs);
  // Fills each run with the element at its source, which has 1, 2, 4 or 8 bytes.
  void (*fill)(const std::byte* from, std::byte* to, Runs runs, size_t element_bytes);
  // Each run is read backwards from its source, in elements of 1, 2 or 4 bytes. A run must have at
  // least kShortestReversal bytes.
  void (*reverse)(const std::byte* from, std::byte* to, Runs runs, size_t element_bytes);
  // Puts the runs that start at from + offsets[i] one after another.
  void (*gather)(const std::byte* from, const uint32_t* offsets, std::byte* to, int64_t count,
                 size_t bytes);
  // to[i] = ((from[i] ^ mask) - zero_point) * scales[i / block]
  void (*dequantize)(const uint8_t* from, float* to, int64_t count, uint8_t mask, int zero_point,
                     const float* scales, int64_t block);
  Transposer transpose_bytes;
  Transposer transpose_halves;
  Transposer transpose_words;
};

}  // namespace linnet::cpu
