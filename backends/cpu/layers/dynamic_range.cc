// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/dynamic_range.h"

#include <cmath>

#include "backends/cpu/kernels/block_gemm.h"
#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/kernels/dynamic_range.h"
#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/layers/direct_convolution.h"
#include "backends/cpu/layers/wide_sums.h"
#include "runtime/plan/arena.h"

namespace linnet::cpu {
namespace {

void quantize_with(const Kernels& kernels, const DynamicEncoding& encoding, const float* x,
                   int64_t count, uint8_t* bytes) {
  kernels.dynamic_range.quantize(x, count, encoding.inverse_scale,
                                 static_cast<float>(encoding.zero_point), bytes);
}

// Gives the bytes, and a DynamicEncoding per part.
class QuantizeLayer final : public Layer {
 public:
  QuantizeLayer(Builder& builder, TensorId x, int64_t parts, bool is_asymmetric)
      : kernels_(builder.kernels()), is_asymmetric_(is_asymmetric) {
    const Shape shape = builder.tensor(x).shape;
    name = "quantize";
    inputs = {x};
    outputs = {builder.temporary(DType::kUInt8, shape),
               builder.temporary_bytes(parts * sizeof(DynamicEncoding))};
    rows = parts;
    length_ = shape.elements() / rows;
    ns = static_cast<double>(shape.elements()) / 4;
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t part = range.begin; part < range.end; ++part) {
      const float* x = memory.at<float>(inputs[0], part * length_);
      DynamicEncoding& encoding = *memory.at<DynamicEncoding>(outputs[1], part);
      kernels_.dynamic_range.find_encodings(x, length_, 1, 0, is_asymmetric_, &encoding);
      quantize_with(kernels_, encoding, x, length_, memory.at<uint8_t>(outputs[0], part * length_));
    }
  }

 private:
  const Kernels& kernels_;
  bool is_asymmetric_;
  int64_t length_;
};

// Makes NaN of the outputs whose window holds a value that could not be quantized. A row is an
// image.
class MarkNonFiniteLayer final : public Layer {
 public:
  MarkNonFiniteLayer(const Builder& builder, TensorId x, TensorId encodings, TensorId y,
                     const ConvolutionShape& shape)
      : kernels_(builder.kernels().reduce), shape_(shape) {
    name = "mark non-finite";
    inputs = {x, encodings, y};
    outputs = {y};
    rows = shape.y[0];
  }

  void run(const Memory& memory, Range range) const override {
    const int64_t pixels = shape_.y.product(1, 3);
    for (int64_t image = range.begin; image < range.end; ++image) {
      if (!memory.at<DynamicEncoding>(inputs[1], image)->has_non_finite) continue;
      for (int64_t pixel = 0; pixel < pixels; ++pixel) mark(memory, image * pixels + pixel);
    }
  }

 private:
  void mark(const Memory& memory, int64_t pixel) const {
    const int64_t per_group = shape_.y[3] / shape_.groups;
    for (int64_t first = 0; first < shape_.y[3]; first += per_group) {
      for_each_run(shape_, pixel, first, [&](int64_t input, int64_t /*weight*/, int64_t count) {
        if (!std::isfinite(kernels_.largest_magnitude(memory.at<float>(inputs[0], input), count)))
          std::fill_n(memory.at<float>(outputs[0], pixel * shape_.y[3] + first), per_group, NAN);
      });
    }
  }

  const ReduceKernels& kernels_;
  ConvolutionShape shape_;
};

// Where outputs may be recomputed one at a time, the epilogue is limited to what that slow path
// does.
EpilogueLevel epilogue_level_for(const Filter& filter, const ConvolutionShape& shape) {
  if (filter.may_wrap) return EpilogueLevel::kClamp;
  return filter.is_dynamic_range || shape.is_pointwise() ? EpilogueLevel::kLate
                                                         : EpilogueLevel::kSilu;
}

}  // namespace

RowQuantizer::RowQuantizer(const Kernels& kernels, const Filter& filter, const Gemm& gemm,
                           int64_t depth, int64_t most_rows, Layer& layer) {
  if (!filter.is_dynamic_range) return;
  kernels_ = &kernels;
  is_asymmetric_ = filter.has_asymmetric_inputs;
  block_weight_bits_ = filter.has_blocks() ? filter.weight_bits() : 0;
  depth_ = depth;
  row_bytes_ = filter.has_blocks() ? block_row_bytes(depth, block_weight_bits_)
                                   : depth * gemm.row_element_bytes();
  bytes_offset_ = layer.reserve_scratch(depth);
  encodings_offset_ = layer.reserve_scratch(most_rows * sizeof(DynamicEncoding));
  rows_offset_ = layer.reserve_scratch(most_rows * row_bytes_ + kArenaSlack);
}

GemmRows RowQuantizer::quantize(const Memory& memory, const float* x, int64_t count,
                                int64_t stride) const {
  DynamicEncoding* encodings = encodings_in(memory);
  auto* bytes = reinterpret_cast<uint8_t*>(memory.scratch() + bytes_offset_);
  std::byte* first = memory.scratch() + rows_offset_;
  // Few enough rows to stay in the first-level cache until they are quantized.
  const int64_t group = depth_ <= 256 ? 16 : depth_ <= 1024 ? 4 : 1;
  for (int64_t i = 0; i < count; ++i) {
    if ((i & (group - 1)) == 0) {
      kernels_->dynamic_range.find_encodings(x + i * stride, depth_, std::min(group, count - i),
                                             stride, is_asymmetric_, encodings + i);
    }
    std::byte* row = first + i * row_bytes_;
    const bool is_final = row_bytes_ == depth_;
    quantize_with(*kernels_, encodings[i], x + i * stride, depth_,
                  is_final ? reinterpret_cast<uint8_t*>(row) : bytes);
    if (encodings[i].has_non_finite) encodings[i].scale = NAN;
    if (block_weight_bits_ != 0) {
      kernels_->block_gemm.arrange_row(bytes, depth_, block_weight_bits_, row);
    } else if (!is_final) {
      kernels_->convert.widen_bytes(bytes, reinterpret_cast<int16_t*>(row), depth_, 0, 0);
    }
  }
  return dense_rows(first, count, row_bytes_);
}

QuantizedImages quantize_images(Builder& builder, TensorId x, int64_t images, bool is_asymmetric) {
  auto layer = std::make_unique<QuantizeLayer>(builder, x, images, is_asymmetric);
  const QuantizedImages quantized{x, layer->outputs[0], layer->outputs[1]};
  builder.add(std::move(layer));
  return quantized;
}

void add_dynamic_range_gemm(Builder& builder, const QuantizedImages& x, Filter filter,
                            const ConvolutionShape& shape, const FusedOutput& fused,
                            const AddGemm& add) {
  filter.input_encodings = x.encodings;
  add_with_wide_sums(builder, x.bytes, filter, shape, fused, [&](const FusedOutput& to) {
    add(x.bytes, filter, to);
    builder.add(std::make_unique<MarkNonFiniteLayer>(builder, x.floats, x.encodings, to.y, shape));
  });
}

void lower_gemm(Builder& builder, const Node& node, TensorId x, const Filter& filter,
                Activation activation, const ConvolutionShape& shape, const AddGemm& add) {
  const FusedOutput fused =
      fuse_epilogue(builder, node, activation, epilogue_level_for(filter, shape));
  if (filter.is_dynamic_range) {
    return add_dynamic_range_gemm(
        builder, quantize_images(builder, x, shape.x[0], filter.has_asymmetric_inputs), filter,
        shape, fused, add);
  }
  add_with_wide_sums(builder, x, filter, shape, fused,
                     [&](const FusedOutput& to) { add(x, filter, to); });
}

}  // namespace linnet::cpu
