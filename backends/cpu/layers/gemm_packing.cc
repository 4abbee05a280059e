// SPDX-License-Identifier: Apache-2.0

#include <bit>
#include <cmath>

#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/layers/gemm.h"
#include "runtime/base/buffer.h"

namespace linnet::cpu {
namespace {

// Writes the panels that kernels/gemm.h describes, a vector of columns at a time.
class PackLayer final : public Layer {
 public:
  PackLayer(Builder& builder, const Kernels& kernels, const GemmDescriptor& descriptor,
            const Filter& filter, const Gemm::Size& size, const Gemm::Packed& packed)
      : kernels_(kernels),
        gemm_(kernels.gemm),
        descriptor_(descriptor),
        filter_(filter),
        size_(size),
        words_per_segment_(packed.words_per_segment),
        vectors_(divide_up(size.columns, kernels.lanes)),
        has_bias_(filter.bias != kNoTensor && !filter.is_dynamic_range),
        has_half_bias_(has_bias_ && builder.tensor(filter.bias).type == DType::kFloat16) {
    name = "pack weights";
    inputs = {filter.weights};
    if (has_bias_) inputs.push_back(filter.bias);
    outputs = {packed.tensor};
    filter.magnitudes.attach(*this);
    rows = size.matrices * vectors_;
    ns = static_cast<double>(rows * words() * kernels.lanes) / 2;
    if (size.matrices == 1 && builder.tensor(filter.weights).is_constant()) {
      windows = {{.rows = size.columns, .stride = kernels.lanes, .extent = kernels.lanes}};
    }
    scratch_bytes = 2 * vector_bytes();
    recipe =
        recipe_of("gemm panels", kernels.lanes, descriptor.word_elements, gemm_.panel_vectors,
                  gemm_.mark_non_finite != nullptr, descriptor.compression,
                  descriptor.word_multiple, kernels.dot_offset, filter.digest(), has_half_bias_,
                  size.matrices, size.columns, size.segments, size.segment_length);
  }

  void run(const Memory& memory, Range range) const override {
    const int64_t lanes = kernels_.lanes;
    const int count = static_cast<int>(words());
    const int stored_rows = count / descriptor_.compression;
    for (int64_t row = range.begin; row < range.end; ++row) {
      const int64_t vector = row % vectors_;
      const int64_t in_panel = vector % gemm_.panel_vectors;
      const int64_t pitch =
          lanes * std::min<int64_t>(gemm_.panel_vectors, vectors_ - (vector - in_panel));
      auto* header = memory.at<uint32_t>(
          outputs[0], ((row - in_panel) * (kHeaderRows + stored_rows) + in_panel) * lanes);
      const int64_t first = row / vectors_ * size_.columns + vector * lanes;
      const int64_t columns = std::min(lanes, size_.columns - vector * lanes);
      auto* stored = reinterpret_cast<std::byte*>(header + kHeaderRows * pitch);
      const bool compresses = descriptor_.compression > 1;
      std::byte* weights = compresses ? memory.scratch() + vector_bytes() : stored;
      const int64_t stride = 4 * (compresses ? lanes : pitch);
      if (filter_.is_depth_major) {
        copy_columns(memory, first, columns, weights, stride);
      } else {
        transpose_columns(memory, first, columns, weights, stride);
      }
      write_biases(memory, first, columns, header);
      if (filter_.is_quantized()) {
        subtract_zero_point(weights, stride, header);
        write_scales(first, columns, header + pitch);
        if (gemm_.arrange != nullptr) gemm_.arrange(weights, stride, count);
      } else if (gemm_.mark_non_finite != nullptr) {
        gemm_.mark_non_finite(weights, stride, count, reinterpret_cast<float*>(header + pitch));
      } else {
        std::fill_n(header + pitch, lanes, std::bit_cast<uint32_t>(NAN));
      }
      if (compresses) descriptor_.compress(weights, stored, 4 * pitch, stored_rows);
    }
  }

 private:
  int64_t words() const { return size_.segments * words_per_segment_; }
  int64_t depth() const { return size_.segments * size_.segment_length; }
  // Of a vector of columns.
  size_t vector_bytes() const { return 4 * words() * kernels_.lanes; }
  const std::byte* column_at(const Memory& memory, int64_t column) const {
    return memory.at<std::byte>(inputs[0], column * depth() * element_size(filter_.encoding.type));
  }

  // These two write a vector of columns from `first` on, as rows of words `stride` bytes apart.
  void transpose_columns(const Memory& memory, int64_t first, int64_t columns, std::byte* to,
                         int64_t stride) const {
    const std::byte* source = as_words(memory, first, columns);
    kernels_.copy.transpose_words(source, 4 * words(), to, stride, kernels_.lanes,
                                  static_cast<int>(words()));
    for (int64_t i = 0; i < columns && filter_.magnitudes.tensor != kNoTensor; ++i)
      filter_.magnitudes.record(kernels_, memory, first + i, source + 4 * i * words(), words());
  }
  void copy_columns(const Memory& memory, int64_t first, int64_t columns, std::byte* to,
                    int64_t stride) const {
    const int64_t column = first % size_.columns;
    if (columns < kernels_.lanes) {
      constexpr float kZero = 0;
      kernels_.copy.fill(reinterpret_cast<const std::byte*>(&kZero), to,
                         {words(), 0, stride, sizeof kZero * kernels_.lanes}, sizeof kZero);
    }
    kernels_.copy.copy(column_at(memory, first - column) + 4 * column, to,
                       {words(), 4 * size_.columns, stride, sizeof(float) * columns});
  }

  void write_biases(const Memory& memory, int64_t first, int64_t columns, uint32_t* biases) const {
    std::memset(biases, 0, sizeof *biases * kernels_.lanes);
    if (has_half_bias_) {
      kernels_.convert.widen_halves(memory.at<uint16_t>(inputs[1], first),
                                    reinterpret_cast<float*>(biases), columns);
    } else if (has_bias_) {
      std::memcpy(biases, memory.at<uint32_t>(inputs[1], first), 4 * columns);
    }
  }

  void write_scales(int64_t first, int64_t columns, uint32_t* scales) const {
    const int64_t scaled = filter_.multipliers.empty() ? 0 : columns;
    for (int64_t i = 0; i < kernels_.lanes; ++i) {
      scales[i] = i < scaled ? std::bit_cast<uint32_t>(filter_.multiplier(first + i)) : 0;
    }
  }

  // Folds the input's zero point into the bias. The arithmetic wraps, as the kernels' does.
  void subtract_zero_point(const std::byte* weights, int64_t stride, uint32_t* biases) const {
    const uint32_t zero_point =
        filter_.is_dynamic_range ? 1 : filter_.input_zero_point - kernels_.dot_offset;
    if (zero_point == 0) return;
    // Packed bytes are the weights less 128, not less their own zero point.
    const uint32_t missing =
        descriptor_.word_elements == 4 ? 128 - filter_.unsigned_zero_point() : 0;
    gemm_.add_column_sums(weights, stride, static_cast<int>(words()),
                          missing * static_cast<uint32_t>(depth()), -zero_point, biases);
  }

  // Returns one vector's worth of columns, each converted and padded to the 32-bit words that the
  // kernel multiplies.
  const std::byte* as_words(const Memory& memory, int64_t first, int64_t columns) const {
    const std::byte* source = column_at(memory, first);
    const DType type = filter_.encoding.type;
    const int64_t per_word = descriptor_.word_elements;
    const bool is_dense = size_.segment_length == per_word * words_per_segment_;
    const bool is_whole = is_dense && columns == kernels_.lanes;
    const uint8_t signed_mask = filter_.unsigned_mask() ^ 0x80;
    const bool is_in_words = type == DType::kFloat32 || type == DType::kInt16;
    if (is_whole && (is_in_words || (per_word == 4 && signed_mask == 0))) return source;
    if (!is_whole) std::memset(memory.scratch(), 0, vector_bytes());
    const int64_t pieces = is_dense ? 1 : columns * size_.segments;
    const int64_t length = is_dense ? columns * depth() : size_.segment_length;
    for (int64_t piece = 0; piece < pieces; ++piece) {
      const auto* from =
          reinterpret_cast<const uint8_t*>(source) + piece * length * element_size(type);
      void* to = memory.scratch() + 4 * piece * words_per_segment_;
      if (is_in_words) {
        std::memcpy(to, from, length * element_size(type));
      } else if (type == DType::kFloat16) {
        kernels_.convert.widen_halves(reinterpret_cast<const uint16_t*>(from),
                                      static_cast<float*>(to), length);
      } else if (per_word == 4) {
        kernels_.convert.flip_bytes(from, static_cast<uint8_t*>(to), length, signed_mask);
      } else {
        kernels_.convert.widen_bytes(from, static_cast<int16_t*>(to), length,
                                     filter_.unsigned_mask(), filter_.unsigned_zero_point());
      }
    }
    return memory.scratch();
  }

  const Kernels& kernels_;
  const GemmKernels& gemm_;
  const GemmDescriptor& descriptor_;
  Filter filter_;
  Gemm::Size size_;
  int words_per_segment_;
  int64_t vectors_;
  bool has_bias_;
  bool has_half_bias_;
};

// Weights stay as narrow as the model has them, unless they are too few for that to matter. The
// choice for large ones ignores the rows, so that all plans of a model share one packed form.
const GemmDescriptor& choose_descriptor(const Kernels& kernels, const Filter& filter,
                                        const Gemm::Size& size) {
  constexpr int64_t kLeastCompressedBytes = 128 << 10;
  const std::span descriptors(kernels.gemm.descriptors, kernels.gemm.descriptor_count);
  const bool is_integer = filter.is_quantized();
  const int elements = word_elements(kernels, filter);
  const GemmDescriptor& widest =
      *std::ranges::find(descriptors, elements, &GemmDescriptor::word_elements);
  const int64_t bytes = size.columns * size.segments * size.segment_length * widest.weight_bits / 8;
  // A single row spends its time on reading the weights.
  const bool pays = bytes >= kLeastCompressedBytes || (size.rows == 1 && widest.weight_bits == 16);
  // Integer rows have slack after them, which may meet weights of zero. Floats have none.
  const bool fits = is_integer ? filter.unsigned_zero_point() == 128 : size.segment_length % 2 == 0;
  if (!pays || !fits) return widest;
  return *std::ranges::find_if(descriptors, [&](const GemmDescriptor& descriptor) {
    return descriptor.word_elements == elements && descriptor.weight_bits == filter.weight_bits();
  });
}

}  // namespace

Gemm::Packed pack_panels(Builder& builder, const Kernels& kernels, const Filter& filter,
                         const Gemm::Size& size) {
  const GemmDescriptor& descriptor = choose_descriptor(kernels, filter, size);
  const int64_t words =
      round_up(divide_up(size.segment_length, descriptor.word_elements), descriptor.word_multiple);
  const int64_t column_bytes = 4 * (kHeaderRows + size.segments * words / descriptor.compression);
  const int64_t matrix_bytes = column_bytes * round_up(size.columns, kernels.lanes);
  Gemm::Packed packed{.tensor = builder.temporary_bytes(size.matrices * matrix_bytes),
                      .multiply = descriptor.multiply,
                      .words_per_segment = static_cast<int>(words),
                      .panel_columns = int64_t{kernels.gemm.panel_vectors} * kernels.lanes,
                      .column_bytes = column_bytes,
                      .matrix_bytes = matrix_bytes,
                      .expanded_bytes = 4 * (kHeaderRows + size.segments * words)};
  if (descriptor.compression > 1 && size.rows > kMostDecodingTiles)
    packed.scratch_bytes = packed.expanded_bytes * packed.panel_columns;
  builder.add(std::make_unique<PackLayer>(builder, kernels, descriptor, filter, size, packed));
  return packed;
}

}  // namespace linnet::cpu
