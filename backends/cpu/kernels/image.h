// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/rescale.h"

namespace linnet::cpu {

// One output row of a pool. Input and output have one type.
struct PoolRow {
  int64_t input_width;
  int64_t output_width;
  int64_t channels;
  int64_t taps;
  int64_t stride;
  int64_t pad_before;
  Rescale rescale;  // Only its range and type apply.
  // An 8-bit max pool XORs bytes with these masks as it reads and as it writes.
  uint8_t input_flip = 0;
  uint8_t output_flip = 0;
};

// An output pixel lies `fraction` of the way between two input pixels, which start at the element
// offsets `lower` and `upper`.
struct Blend {
  int32_t lower;
  int32_t upper;
  float fraction;
};

// Rows of floats in scratch must be followed by this many spare bytes.
constexpr size_t kRowSlack = 256;

// `x` is the first of the `height` rows under the window. Scratch holds an input row, as floats.
using Pooler = void (*)(PoolRow row, const void* x, int64_t height, void* y, void* scratch);

// The rows [first, end) of a pool's window that lie in the image.
struct WindowRows {
  int64_t first;
  int64_t end;
};

struct ImageKernels {
  Pooler average_pool;
  Pooler max_pool;
  // For floats. `x` is the first row. A position is a tap's index in the window, row by row.
  void (*max_pool_with_positions)(const PoolRow& row, const float* x, WindowRows rows, float* y,
                                  float* positions);
  // The reverse, from a row of `output_width` pooled pixels into the rows from `image` on. Returns
  // how many of the positions lie in their window and in the image.
  int64_t (*max_unpool)(const PoolRow& row, const float* pooled, const float* positions,
                        WindowRows rows, float* image);
  // Resizes one row of floats or bytes into scratch.
  void (*blend_pixels)(const void* x, bool from_bytes, const Blend* blends, int64_t pixels,
                       int64_t channels, float* row);
  // Blends two such rows. Bytes are rounded half up.
  void (*blend_rows)(const float* lower, const float* upper, float fraction, void* y, bool to_bytes,
                     int64_t count);
};

}  // namespace linnet::cpu
