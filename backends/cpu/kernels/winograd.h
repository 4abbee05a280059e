#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/finish.h"

// Winograd's F(2x2, 3x3): a tile of 4x4 inputs becomes 16 values per channel, each is multiplied by
// a matrix of its own, and the 16 products give 2x2 outputs. That takes 16 multiplications for 36.

namespace linnet::cpu {

// The transforms mix all inputs of a window with all weights of a filter, so an output is off by a
// few ULPs of its largest input times its largest weight, even if those two never meet. It counts
// as accurate if that product is at most this, or at most this many times the finite output.
constexpr float kLargestCancellation = 256;

// The transformed values of neighbouring tiles: [16][tile][channel].
struct WinogradPlanes {
  float* first;
  ptrdiff_t plane_step;  // In floats.
  int tiles;
  int channels;
};

struct WinogradInput {
  const float* rows[4];  // Null for padding.
  int width;
  int first_column;
};

struct WinogradOutput {
  // At the first tile's first pixel. Null for a row that is not wanted.
  float* rows[2];
  int pixels;
  const float* bias;
  Finish finish;
  // As in GemmTask.
  const float* residuals[2];
  int residual_channels;
  const float* slopes;
};

struct WinogradKernels {
  // From [3][3][channels] to 16 rows of channels, `plane_step` floats apart.
  void (*transform_filter)(const float* filter, int channels, float* planes, ptrdiff_t plane_step);
  // Returns the largest absolute value that it has read, or NaN if it has read one.
  float (*transform_input)(const WinogradInput& input, const WinogradPlanes& planes);
  void (*transform_output)(const WinogradPlanes& planes, const WinogradOutput& output);
  // The first of a pixel's channels from `first` on that is not accurate, or else `channels`.
  int64_t (*find_inaccurate)(const float* outputs, const float* largest_weights,
                             float largest_input, int64_t first, int64_t channels);
};

}  // namespace linnet::cpu
