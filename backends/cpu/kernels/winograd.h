// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/epilogue_params.h"

// Winograd's F(m x n, 3x3), for m and n of 2 or 4: a tile of (m + 2) x (n + 2) inputs becomes as
// many values per channel, each is multiplied by a matrix of its own, and the products give m x n
// outputs. That takes 4, 3 or 2.25 multiplications for each output, in place of 9.
//
// Floats stop at 2 x 4, which is about as accurate as a plain sum. 4 x 4 would double the error.
//
// Bytes, less 128, are transformed to int16 and summed modulo 2^32. The results are exact.

namespace linnet::cpu {

// The transformed values of neighbouring tiles: [plane][tile][channel].
struct WinogradPlanes {
  std::byte* first;
  ptrdiff_t plane_stride;  // In bytes.
  int tiles;
  int channels;
};

struct WinogradInput {
  const std::byte* rows[6];  // Null for padding.
  int width;
  int first_column;
  uint8_t zero_point;  // Of bytes.
};

struct WinogradOutput {
  // At the first tile's first pixel. Null for a row that is not wanted.
  std::byte* rows[4];
  int pixels;
  const void* bias;  // float or int32_t.
  EpilogueParams epilogue;
  // Floats: as in GemmTask.
  const float* residuals[4];
  int residual_channels;
  const float* slopes;
  bool applies_silu;
  // Bytes: for each channel. EpilogueParams::may_overflow must be false.
  const float* scales;
};

// For one type and one size of tile. There must be at least a vector of channels.
struct WinogradTransforms {
  int height;
  int width;
  // Floats: the transforms mix all inputs of a tile with all weights of a filter, so an output is
  // off by some ULPs of the largest input times the largest weight, even if those two never meet.
  // It counts as accurate if that product is at most this, or at most this many times the output.
  float largest_cancellation;
  // Bytes: each sum, without its bias, must be smaller than this.
  int64_t sum_limit;
  // From [3][3][channels] of floats or int16 to a row of channels in each plane.
  void (*filter)(const void* taps, const WinogradPlanes& planes);
  // For floats, returns the largest absolute value that it has read, or NaN if it has read one.
  float (*input)(const WinogradInput& input, const WinogradPlanes& planes);
  void (*output)(const WinogradPlanes& planes, const WinogradOutput& output);
};

struct WinogradKernels {
  WinogradTransforms floats[2];
  // Unset where dot products take bytes.
  WinogradTransforms bytes[2];
  // The first of a pixel's channels from `first` on that is not accurate, or else `channels`.
  // `excess` is the tile's largest input over WinogradTransforms::largest_cancellation.
  int64_t (*find_inaccurate)(const float* outputs, const float* largest_weights, float excess,
                             int64_t first, int64_t channels);
};

}  // namespace linnet::cpu
