// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/kernels/gemm.h"
#include "backends/cpu/layers/filter.h"

namespace linnet::cpu {

// Rows of one segment each, one after another.
inline GemmRows dense_rows(const void* first, int64_t count, int64_t row_bytes) {
  static constexpr ptrdiff_t kOneSegment = 0;
  return {.first = static_cast<const std::byte*>(first),
          .count = static_cast<int>(count),
          .stride = row_bytes,
          .segment_offsets = &kOneSegment,
          .segments = 1};
}

// Packs one or more weight matrices [columns][segments][segment_length], and runs GEMMs with them.
// Convolutions, dense layers and recurrent layers all multiply through this class.
class Gemm {
 public:
  struct Size {
    int64_t matrices;
    int64_t columns;
    int64_t segments;
    int64_t segment_length;
    // The left-hand rows for each matrix, if the caller knows them.
    int64_t rows = INT64_MAX;
    // For multiply_each_matrix.
    bool uses_all_matrices = false;
    // The rows will be one segment each, and evenly spaced.
    bool has_dense_rows = false;
  };

  // Weights as a kernel reads them.
  struct Packed {
    TensorId tensor;
    void (*multiply)(const GemmTask& task);
    int words_per_segment;
    int64_t panel_columns;
    int64_t column_bytes;
    int64_t matrix_bytes;
    // The size of a column as plain 32-bit words. It exceeds `column_bytes` for narrow weights.
    int64_t expanded_bytes;
    // For GemmTask::expansion.
    int64_t scratch_bytes = 0;
  };

  // Adds the layer that packs the weights. Biases and multipliers are indexed by matrix * columns +
  // column.
  Gemm(Builder& builder, const Filter& filter, const Size& size, const FusedOutput& fused);

  // Makes a layer read the packed weights and whatever the output needs, after its own inputs,
  // and write the output. Sets its time to that of so many pixels.
  void attach(Layer& layer, int64_t pixels) const;
  // Adds what the kernel needs to the scratch that the layer needs itself.
  void reserve_scratch(Layer& layer);

  // 8-bit rows must first be widened to int16, with `copy_input`.
  bool widens() const { return widens_; }
  // Copies so many elements of the input, in the form that the kernels read.
  void copy_input(const std::byte* from, std::byte* to, int64_t count) const;
  // Element sizes: of the input, of the rows that the kernels read, and of the output.
  int64_t input_bytes() const { return quantized_ ? 1 : 4; }
  int64_t row_element_bytes() const { return widens() ? 2 : input_bytes(); }
  int64_t output_bytes() const { return quantized_ && !stores_sums_ ? 1 : 4; }
  // How many rows to do with each panel of weights before moving on.
  int64_t block_rows() const { return block_rows_; }
  int64_t columns() const { return size_.columns; }
  int64_t panel_columns() const { return packed_.panel_columns; }

  // A thread's part of a GEMM.
  struct Share {
    Range pixels;
    Range columns;
  };
  Share whole(Range pixels) const { return {pixels, {0, size_.columns}}; }
  Share share(int64_t pixels, int share, int shares) const;

  // Multiplies rows by a matrix. The results go to the output's pixels from `pixel` on, which
  // have `channels` each, of which the matrix gives those from `first_channel` on.
  struct Place {
    int64_t pixel;
    int64_t channels;
    int64_t first_channel = 0;
    void* elsewhere = nullptr;  // Takes the place of the fused tensor.
    // Dynamic range: the first row's encoding, which is that of all unless each has its own.
    const DynamicEncoding* encodings = nullptr;
    int encodings_per_row = 0;
    int64_t pixel_stride = 1;  // From one row's pixel to the next one's.
  };
  void multiply(const Memory& memory, const GemmRows& rows, int64_t matrix, Range columns,
                const Place& place) const;

  // Multiplies each matrix by rows of its own, and stores the plain sums from `y` on. From matrix
  // to matrix, both advance by `stride` bytes.
  void multiply_each_matrix(const Memory& memory, const GemmRows& rows, std::byte* y,
                            int64_t stride) const;

 private:
  LateEpilogue late_epilogue(const Memory& memory, const Place& place, int64_t row,
                             int64_t channel) const;

  const Kernels& kernels_;
  Size size_;
  FusedOutput fused_;
  Packed packed_;
  bool quantized_;
  bool widens_;
  bool stores_sums_;
  bool has_late_epilogue_;
  bool prefetches_;
  bool streams_;
  bool may_be_sparse_;
  TensorId float_bias_;  // Of a dynamic-range layer.
  int64_t block_rows_;
  // Of GemmTask::later.
  int64_t later_bytes_per_row_ = 0;
  // Multiplies each row's sum, to correct for a zero point of the weights other than 128.
  int32_t row_factor_ = 0;
  size_t expansion_offset_ = 0;
};

// How many of a filter's weights the kernels multiply in one 32-bit word.
inline int word_elements(const Kernels& kernels, const Filter& filter) {
  if (!filter.is_quantized()) return 1;
  return filter.encoding.type == DType::kInt16 ? 2 : kernels.dot_depth;
}

// These add the layer that packs a filter for kernels/gemm.h, and one with block scales for
// kernels/block_gemm.h.
Gemm::Packed pack_panels(Builder& builder, const Kernels& kernels, const Filter& filter,
                         const Gemm::Size& size);
Gemm::Packed pack_blocks(Builder& builder, const Kernels& kernels, const Filter& filter,
                         const Gemm::Size& size);

// These pack for the sparse kernel, the folded one and float16 arithmetic, or return nothing if the
// filter does not suit that kernel.
std::optional<Gemm::Packed> pack_folded(Builder& builder, const Filter& filter,
                                        const Gemm::Size& size);
std::optional<Gemm::Packed> pack_pruned(Builder& builder, const Kernels& kernels,
                                        const Filter& filter, const Gemm::Size& size);
std::optional<Gemm::Packed> pack_halves(Builder& builder, const Kernels& kernels,
                                        const Filter& filter, const Gemm::Size& size);

// The size of a left-hand row as the blockwise kernel reads it.
int64_t block_row_bytes(int64_t depth, int weight_bits);

}  // namespace linnet::cpu
