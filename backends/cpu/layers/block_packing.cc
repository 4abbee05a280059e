// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/block_gemm.h"
#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/layers/gemm.h"
#include "runtime/base/buffer.h"
#include "runtime/graph/elements.h"

namespace linnet::cpu {
namespace {

int count_blocks(int64_t depth, int weight_bits) {
  return static_cast<int>(depth / kBlockDepth * (weight_bits == 8 ? 2 : 1));
}

// Writes the panels that kernels/block_gemm.h describes, one for each row of the layer.
class PackBlocksLayer final : public Layer {
 public:
  PackBlocksLayer(const Builder& builder, const Kernels& kernels,
                  const BlockGemmDescriptor& descriptor, const Filter& filter,
                  const Gemm::Size& size, const Gemm::Packed& packed)
      : kernels_(kernels),
        descriptor_(descriptor),
        packed_(packed),
        weight_bits_(filter.weight_bits()),
        columns_(size.columns),
        depth_(size.segment_length),
        scale_type_(builder.tensor(filter.block_scales).type),
        grid_(builder.tensor(filter.block_scales).shape) {
    name = "pack weights";
    inputs = {filter.weights, filter.block_scales};
    outputs = {packed.tensor};
    rows = divide_up(columns_, packed.panel_columns);
    ns = static_cast<double>(packed.matrix_bytes) / 3;
    scratch_bytes = 2 * panel_weight_bytes() + depth_ + block_row_bytes(depth_, weight_bits_);
    recipe = recipe_of("block panels", kernels.lanes, weight_bits_, scale_type_, columns_, depth_,
                       grid_[0], grid_[1]);
  }

  void run(const Memory& memory, Range range) const override {
    const int64_t width = packed_.panel_columns;
    std::byte* words = memory.scratch() + panel_weight_bytes();
    auto* ones = reinterpret_cast<uint8_t*>(words + panel_weight_bytes());
    auto* row_of_ones = reinterpret_cast<std::byte*>(ones + depth_);
    std::fill_n(ones, depth_, 1 + storage_offset(DType::kInt8));
    kernels_.block_gemm.arrange_row(ones, depth_, weight_bits_, row_of_ones);
    const int64_t block_bytes = width * kBlockDepth * descriptor_.field_bits / 8;
    const uint8_t sign_bits = weight_bits_ == 8 ? 0 : (weight_bits_ == 4 ? 0x88 : 0xaa);
    for (int64_t panel = range.begin; panel < range.end; ++panel) {
      auto* header = memory.at<std::byte>(outputs[0], panel * width * packed_.column_bytes);
      kernels_.copy.transpose_words(fields_of(memory, panel * width), column_weight_bytes(), words,
                                    4 * width, static_cast<int>(width),
                                    static_cast<int>(column_weight_bytes() / 4));
      std::byte* blocks = header + 4 * width;
      const int64_t block_stride = width * scale_bytes() + block_bytes;
      for (int64_t block = 0; block < packed_.words_per_segment; ++block) {
        kernels_.convert.flip_bytes(
            reinterpret_cast<const uint8_t*>(words + block * block_bytes),
            reinterpret_cast<uint8_t*>(blocks + (block + 1) * block_stride - block_bytes),
            block_bytes, sign_bits);
      }
      write_scales(memory, panel * width, blocks, block_stride);
      // Multiplying a row of ones gives the header: each column's sum of real weights.
      descriptor_.multiply({.a = dense_rows(row_of_ones, 1, 0),
                            .words_per_segment = packed_.words_per_segment,
                            .panels = header,
                            .columns = static_cast<int>(width),
                            .y = header});
    }
  }

 private:
  int64_t column_weight_bytes() const { return depth_ * weight_bits_ / 8; }
  int64_t panel_weight_bytes() const { return packed_.panel_columns * column_weight_bytes(); }
  int64_t scale_bytes() const { return descriptor_.has_half_scales ? 2 : 4; }

  // The bit fields of a whole panel's columns.
  const std::byte* fields_of(const Memory& memory, int64_t first) const {
    const auto* source = memory.at<uint8_t>(inputs[0], first * column_weight_bytes());
    const int64_t bytes = std::min(packed_.panel_columns, columns_ - first) * column_weight_bytes();
    if (weight_bits_ != 8 && bytes == panel_weight_bytes()) {
      return reinterpret_cast<const std::byte*>(source);
    }
    auto* fields = reinterpret_cast<uint8_t*>(memory.scratch());
    std::fill(fields + bytes, fields + panel_weight_bytes(), 0);
    if (weight_bits_ != 8) std::copy_n(source, bytes, fields);
    for (int64_t i = 0; weight_bits_ == 8 && i < bytes; i += 2) {
      uint8_t* high = fields + i / kBlockDepth * kBlockDepth + i % kBlockDepth / 2;
      *high = (source[i] >> 4 | (source[i + 1] & 0xf0)) ^ 0x88;
      high[kBlockDepth / 2] = (source[i] & 0x0f) | source[i + 1] << 4;
    }
    return memory.scratch();
  }

  void write_scales(const Memory& memory, int64_t first, std::byte* blocks,
                    int64_t block_stride) const {
    const int64_t blocks_per_scale = packed_.words_per_segment / grid_[1];
    const void* scales = memory.at<std::byte>(inputs[1]);
    const Tensor form{.type = scale_type_};
    for (int64_t i = 0; i < packed_.panel_columns; ++i) {
      const int64_t row = std::min(first + i, columns_ - 1) / (columns_ / grid_[0]);
      std::byte* to = blocks + i * scale_bytes();
      for (int64_t index = row * grid_[1]; index < (row + 1) * grid_[1]; ++index) {
        for (int64_t block = 0; block < blocks_per_scale; ++block, to += block_stride) {
          if (descriptor_.has_half_scales) {
            *reinterpret_cast<uint16_t*>(to) = static_cast<const uint16_t*>(scales)[index];
          } else {
            const bool is_high_part = weight_bits_ == 8 && block % 2 == 0;
            *reinterpret_cast<float*>(to) =
                static_cast<float>(load_real(form, scales, index) * (is_high_part ? 16 : 1));
          }
        }
      }
    }
  }

  const Kernels& kernels_;
  const BlockGemmDescriptor& descriptor_;
  Gemm::Packed packed_;
  int weight_bits_;
  int64_t columns_;
  int64_t depth_;
  DType scale_type_;
  Shape grid_;
};

}  // namespace

int64_t block_row_bytes(int64_t depth, int weight_bits) {
  return int64_t{count_blocks(depth, weight_bits)} * kBlockRowBytes;
}

Gemm::Packed pack_blocks(Builder& builder, const Kernels& kernels, const Filter& filter,
                         const Gemm::Size& size) {
  const int bits = filter.weight_bits();
  const bool has_half_scales =
      bits != 8 && builder.tensor(filter.block_scales).type == DType::kFloat16;
  const BlockGemmDescriptor& descriptor =
      *std::ranges::find_if(kernels.block_gemm.descriptors, [&](const BlockGemmDescriptor& each) {
        return each.field_bits == std::min(bits, 4) && each.has_half_scales == has_half_scales;
      });
  const int blocks = count_blocks(size.segment_length, bits);
  const int64_t panel_columns = int64_t{kBlockPanelVectors} * kernels.lanes;
  const int64_t column_bytes =
      4 + int64_t{blocks} * ((has_half_scales ? 2 : 4) + kBlockDepth * descriptor.field_bits / 8);
  const int64_t matrix_bytes = column_bytes * round_up(size.columns, panel_columns);
  const Gemm::Packed packed{.tensor = builder.temporary_bytes(matrix_bytes),
                            .multiply = descriptor.multiply,
                            .words_per_segment = blocks,
                            .panel_columns = panel_columns,
                            .column_bytes = column_bytes,
                            .matrix_bytes = matrix_bytes,
                            .expanded_bytes = column_bytes};
  builder.add(
      std::make_unique<PackBlocksLayer>(builder, kernels, descriptor, filter, size, packed));
  return packed;
}

}  // namespace linnet::cpu
