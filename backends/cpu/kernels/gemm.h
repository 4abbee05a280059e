// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/kernels/epilogue_params.h"

namespace linnet {
struct DynamicEncoding;
}

namespace linnet::cpu {

// The left-hand rows of a GEMM: the pixels of an image, line after line. A row is made of
// segments, so that a convolution reads its windows in place. All distances are in bytes.
struct GemmRows {
  const std::byte* first;
  int count;
  ptrdiff_t stride;
  // After the last pixel of each line, `line_skip` is added too. The first row is pixel `x`.
  int width = INT32_MAX;
  int x = 0;
  ptrdiff_t line_skip = 0;
  const ptrdiff_t* segment_offsets;
  int segments;
};

enum class SmoothActivation : uint8_t { kNone, kGelu, kGeluByTanh, kSilu };

// The part of a float epilogue that needs too many registers to run on a tile's accumulators. It
// runs after they are stored, while the outputs are in the L1 cache.
struct LateEpilogue {
  // Floats that start at the task's first row and column. Rows are `stride` bytes apart.
  struct Operand {
    const std::byte* first;
    ptrdiff_t stride;
  };

  // y = activation(y) * factor + addend. An operand may be null.
  SmoothActivation activation;
  Operand factor;
  Operand addend;
};

// Packed weights are panels of GemmKernels::panel_vectors vectors of columns; the last panel may
// have fewer. A panel is rows of 32-bit words: a header of two, then one for each word of a
// left-hand row. A word is a float, or GemmDescriptor::word_elements integers. The header has the
// biases, which for dynamic range are minus the sums of the columns. Then come the scales of
// integers, or for floats a NaN in each column whose weights may not all be finite.
constexpr int kHeaderRows = 2;

struct GemmTask {
  GemmRows a;
  int words_per_segment;
  const std::byte* panels;
  int columns;
  std::byte* y;
  ptrdiff_t y_stride;
  EpilogueParams epilogue;

  // Floats: added before the clamp to the first `residual_columns` columns, if not null.
  const std::byte* residual;
  ptrdiff_t residual_stride;
  int residual_columns;
  // Floats: per column, multiplies negative results after the clamp, if not null.
  const float* slopes;
  // May be null.
  const LateEpilogue* late;

  // Integers: added to each sum of a row, if not null.
  const int32_t* row_terms;
  // Dynamic range, if not null: the encoding of the first row. The sums become floats, and then get
  // `float_bias` and the epilogue of floats.
  const DynamicEncoding* encodings;
  int encodings_per_row;  // 0 or 1.
  const float* float_bias;
  // Integers: the outputs are not bytes but the int32 sums themselves, or those floats.
  bool stores_sums;
  // The weights are not in L2, so each panel's tiles prefetch the next panel.
  bool prefetches;
  // A later layer's weights, of which the tiles prefetch as much as they have time for.
  const std::byte* later;
  ptrdiff_t later_bytes;
  // This is a GEMV whose weights come from DRAM, so it prefetches far ahead.
  bool streams;
  // Many words of the rows may be zero.
  bool may_be_sparse;
  // For compressed weights and more than kMostDecodingTiles rows: room for one whole panel. Pruned
  // weights and float16 arithmetic keep their form of the rows here.
  std::byte* expansion;
};

// Narrow weights are decoded in registers, once for each tile, if the rows need at most this many
// tiles. Otherwise each panel is expanded once into the scratch. Such a tile may have only one row.
constexpr int kMostDecodingTiles = 3;

// The kernel for one type of rows and one width of weights.
struct GemmDescriptor {
  // How many integers are in a word, or 1 for a float.
  int word_elements;
  int weight_bits;
  // How many rows of words share one stored row.
  int compression;
  // The words of a segment are a multiple of this.
  int word_multiple;
  void (*multiply)(const GemmTask& task);
  // Makes `count` stored vectors, `stride` bytes apart, of adjacent vectors of words.
  void (*compress)(const std::byte* words, std::byte* stored, ptrdiff_t stride, int count);
};

// Pruned float weights leave out their zeros. Each column is this header, and then `count` entries.
// The kernel transposes up to kPrunedVectors vectors of rows, which must be one segment and one
// line.
struct PrunedColumn {
  struct Entry {
    int32_t position;
    float weight;
  };
  int32_t count;
  float bias;
  int64_t bytes;  // To the next column.
};
constexpr int kPrunedVectors = 8;

// In folded float weights each of `columns` has `fold` neighbouring lanes, for as many words of a
// row. Each word that is left at the end of a segment has weights of its own, in the first of those
// lanes. The biases come last.
struct FoldedGemm {
  int fold;
  int columns;
  void (*multiply)(const GemmTask& task);
};

// For float16 arithmetic, a panel is the float32 biases of kHalfPanelColumns columns, and then
// their float16 weights for each position. The positions of all segments are rounded up to a
// multiple of kHalfDepthMultiple. The kernel converts kHalfBlockRows rows at a time.
constexpr int kHalfPanelColumns = 32;
constexpr int kHalfDepthMultiple = 8;
constexpr int kHalfBlockRows = 40;

struct GemmKernels {
  int panel_vectors;
  // Row counts that are multiples of this fill every tile.
  int row_multiple;
  // The widest weights of each type come first. Those need no `compress`. Where dot products take
  // bytes, a kernel for int16 may serve Winograd's transforms: it only stores its sums.
  const GemmDescriptor* descriptors;
  int descriptor_count;
  // terms[i] = factor * (the sum of row i's bytes, each less Kernels::dot_offset). Writes whole
  // vectors.
  void (*row_terms)(const GemmRows& rows, int bytes_per_segment, int32_t factor, int32_t* terms);
  // For a vector of columns, from `count` rows of their integer weights:
  // biases[i] += factor * (start + the sum of column i), modulo 2^32.
  void (*add_column_sums)(const std::byte* weights, ptrdiff_t stride, int count, uint32_t start,
                          uint32_t factor, uint32_t* biases);
  // For a vector of columns, from `count` rows of their floats: 0 if all are finite, or else NaN.
  // Null if the kernels never skip zeros.
  void (*mark_non_finite)(const std::byte* weights, ptrdiff_t stride, int count, float* marks);
  // If not null, reorders `count` vectors of integer words, before they are compressed.
  void (*arrange)(std::byte* vectors, ptrdiff_t stride, int count);
  void (*multiply_pruned)(const GemmTask& task);
  const FoldedGemm* folded;
  int folded_count;
  // Null without float16 arithmetic.
  void (*multiply_halves)(const GemmTask& task);
};

}  // namespace linnet::cpu
