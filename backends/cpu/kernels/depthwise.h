// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/epilogue_params.h"

namespace linnet::cpu {

// One output row of a depthwise convolution that reads its input in place. Strides are in elements.
template <typename Element, typename Weight, typename Sum>
struct DepthwiseRow {
  // The first of the `rows` input rows that are not padding, and its weights: [row][tap][channel].
  const Element* x;
  const Weight* weights;
  int rows;
  ptrdiff_t row_stride;
  const Sum* bias;
  Element* y;

  int channels;
  int input_width;
  int output_width;
  int taps;
  int stride;
  int dilation;
  int pad_before;
  EpilogueParams epilogue;

  // Floats only. If set, padding may be multiplied as zeros instead of skipped.
  bool has_finite_weights;

  // Quantized only. There is a scale per channel.
  const float* scales;
  uint8_t input_zero_point;
};

using FloatDepthwiseRow = DepthwiseRow<float, float, float>;
// For widening multiply-accumulate. The weights have had their zero point subtracted.
using WideningDepthwiseRow = DepthwiseRow<uint8_t, int16_t, int32_t>;

template <typename Row>
using DepthwiseRowKernel = void (*)(const Row& row);

// Other quantized depthwise convolutions use dot products along the height. Kernels::dot_depth
// input rows are first interleaved into a plane of words; a tap is then one plane at one horizontal
// offset. With a stride of 1 the same planes can serve two output rows.
struct IntegerDepthwiseRows {
  const std::byte* planes;
  const ptrdiff_t* tap_offsets;  // In bytes, as is `pixel_stride`.
  ptrdiff_t pixel_stride;
  int taps;
  // Per vector of channels, a block: the biases, the scales, the number of passes, then per tap
  // `packed_rows` vectors of weights. A weight that does not fit a signed byte is split into a sum,
  // with a pass for each term. Each later pass has its weights `pass_bytes` further on.
  const std::byte* packed;
  ptrdiff_t pass_bytes;
  int packed_rows;
  uint8_t* y;
  ptrdiff_t y_row_stride;
  int rows;  // 1 or 2.
  int pixels;
  int channels;
  EpilogueParams epilogue;
};

// The integer kernel reads planes as if `pixels` were rounded up to a multiple of this.
constexpr int kDepthwisePixelMultiple = 8;
constexpr int kDepthwiseHeaderVectors = 3;

// A 3x3 filter with a stride of 1 or 2 needs no planes. The weights are packed as above, but each
// four blocks hold their channels in the order of interleave_in_blocks.
// EpilogueParams::may_overflow must be false.
struct Depthwise3x3Rows {
  const uint8_t* x[4];  // Whole rows. With one output row, the fourth is not read.
  const std::byte* packed;
  ptrdiff_t pass_bytes;
  uint8_t* y;
  ptrdiff_t y_row_stride;
  int rows;
  int channels;
  int input_width;
  int output_width;
  int stretch;  // How many pixels to do in all channels before moving along the row.
  int stride;
  int pad_before;
  uint8_t padding;
  EpilogueParams epilogue;
};

// A run of adjacent output pixels, for instruction sets whose dot products take pairs of int16. The
// kernel reads the input in place, a vector of bytes at a time, and pairs up the taps.
// EpilogueParams::may_overflow must be false.
struct PairedDepthwiseRun {
  const uint8_t* const* x;  // Per tap, the input address for the first pixel.
  int taps;
  ptrdiff_t pixel_stride;
  // Per vector of bytes of channels: the biases, the weights of each pair, and the scales. Each of
  // those is four vectors. Of every 16 channels, these hold the even ones of 0-7, the even ones of
  // 8-15, the odd ones of 0-7 and the odd ones of 8-15.
  const std::byte* packed;
  uint8_t* y;
  ptrdiff_t count;  // Output bytes. The last pixel may be cut short.
  ptrdiff_t channels;
  EpilogueParams epilogue;
};

struct FloatDepthwiseKernels {
  void (*row)(const FloatDepthwiseRow& row);
};

struct IntegerDepthwiseKernels {
  // Word i of the plane gets byte i of each row, less Kernels::dot_offset. Rounds `count` up to
  // whole vectors of bytes.
  void (*interleave)(const uint8_t* const* rows, ptrdiff_t count, std::byte* plane);
  // Rounds `count` up to whole vectors of words.
  void (*fill)(std::byte* plane, ptrdiff_t count, uint32_t word);
  void (*rows)(const IntegerDepthwiseRows& rows);
  // Null without dot products of bytes, or with too few registers.
  void (*rows_3x3)(const Depthwise3x3Rows& rows);
  // Null with dot products of bytes, and for NEON.
  void (*paired_run)(const PairedDepthwiseRun& run);
  // Null where dot products are better, or there is no tile for such a row.
  DepthwiseRowKernel<WideningDepthwiseRow> (*widening_row_for)(const WideningDepthwiseRow& row);
};

}  // namespace linnet::cpu
