#include "backends/cpu/layers/dynamic_range.h"

#include <cmath>

#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/kernels/dynamic_range.h"
#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/layers/direct_convolution.h"
#include "backends/cpu/layers/wide_sums.h"
#include "runtime/arithmetic/dynamic_range.h"
#include "runtime/graph/constants.h"
#include "runtime/graph/elements.h"

namespace linnet::cpu {
namespace {

constexpr int32_t kStoredZero = 128;

// Gives the bytes, and a DynamicEncoding per part.
class QuantizeLayer final : public Layer {
 public:
  QuantizeLayer(Builder& builder, TensorId x, int64_t parts)
      : kernels_(builder.kernels().dynamic_range) {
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
      float min = 0;
      float max = 0;
      const bool has_non_finite = kernels_.find_range(x, length_, &min, &max);
      DynamicEncoding& encoding = *memory.at<DynamicEncoding>(outputs[1], part) =
          encoding_for_range(min, max, /*asymmetric=*/true);
      encoding.has_non_finite = has_non_finite;
      kernels_.quantize(x, length_, encoding.inverse_scale, static_cast<float>(encoding.zero_point),
                        memory.at<uint8_t>(outputs[0], part * length_));
    }
  }

 private:
  const DynamicRangeKernels& kernels_;
  int64_t length_;
};

// Returns the bytes and the encodings.
std::pair<TensorId, TensorId> add_quantization(Builder& builder, TensorId x, int64_t parts) {
  auto layer = std::make_unique<QuantizeLayer>(builder, x, parts);
  const std::pair outputs(layer->outputs[0], layer->outputs[1]);
  builder.add(std::move(layer));
  return outputs;
}

class DequantizeLayer final : public Layer {
 public:
  DequantizeLayer(Builder& builder, TensorId x, std::pair<TensorId, TensorId> quantized, TensorId y)
      : kernels_(builder.kernels().dynamic_range), length_(builder.tensor(y).shape.product(1, 4)) {
    name = "dequantize";
    inputs = {quantized.first, quantized.second, x};
    outputs = {y};
    rows = builder.tensor(y).shape[0];
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t part = range.begin; part < range.end; ++part) {
      const DynamicEncoding& encoding = *memory.at<DynamicEncoding>(inputs[1], part);
      kernels_.dequantize(memory.at<uint8_t>(inputs[0], part * length_), length_, encoding.scale,
                          encoding.zero_point + kStoredZero,
                          memory.at<float>(outputs[0], part * length_));
      if (!encoding.has_non_finite) continue;
      for (int64_t i = part * length_; i < (part + 1) * length_; ++i) {
        if (!std::isfinite(*memory.at<float>(inputs[2], i))) *memory.at<float>(outputs[0], i) = NAN;
      }
    }
  }

 private:
  const DynamicRangeKernels& kernels_;
  int64_t length_;
};

// Per column, the sum of its weights less their zero point.
class SumWeightsLayer final : public Layer {
 public:
  SumWeightsLayer(Builder& builder, const Filter& filter, int32_t columns, TensorId sums)
      : kernels_(builder.kernels().convert),
        filter_(filter),
        depth_(builder.tensor(filter.weights).shape.elements() / columns) {
    name = "sum weights";
    inputs = {filter.weights};
    outputs = {sums};
    rows = columns;
    recipe = recipe_of(name, filter.digest());
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t column = range.begin; column < range.end; ++column) {
      *memory.at<uint32_t>(outputs[0], column) =
          kernels_.sum_bytes(memory.at<uint8_t>(inputs[0], column * depth_), depth_,
                             filter_.unsigned_mask()) -
          static_cast<uint32_t>(depth_) * filter_.unsigned_zero_point();
    }
  }

 private:
  const ConvertKernels& kernels_;
  Filter filter_;
  int64_t depth_;
};

class DequantizeWeightsLayer final : public Layer {
 public:
  DequantizeWeightsLayer(const Tensor& encoding, TensorId weights, TensorId floats)
      : encoding_{encoding.type, encoding.shape, encoding.quantization} {
    name = "dequantize weights";
    inputs = {weights};
    outputs = {floats};
    rows = encoding.shape.elements();
    Fingerprint fingerprint;
    add_form(fingerprint.add(recipe_of(name)), encoding_);
    recipe = fingerprint.digest();
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t i = range.begin; i < range.end; ++i) {
      *memory.at<float>(outputs[0], i) =
          static_cast<float>(load_real(encoding_, memory.at<std::byte>(inputs[0]), i));
    }
  }

 private:
  Tensor encoding_;
};

class RescaleLayer final : public Layer {
 public:
  // The operands are the sums, the encodings, the sums of weights, the bias and the float x.
  RescaleLayer(const Builder& builder, std::vector<TensorId> operands, std::vector<float> scales,
               const ConvolutionShape& shape, const Destination& destination)
      : kernels_(builder.kernels().dynamic_range),
        reduce_(builder.kernels().reduce),
        shape_(shape),
        scales_(std::move(scales)),
        finish_(destination.finish),
        width_(shape.y[2]),
        pixels_per_part_(shape.y.product(1, 3)) {
    name = "rescale";
    inputs = std::move(operands);
    outputs = {destination.y};
    rows = shape.y.product(0, 2);
    writes_rows = true;
    windows = {{rows}};
    ns = static_cast<double>(shape.y.elements()) / 8;
  }

  void run(const Memory& memory, Range range) const override {
    const int64_t columns = std::ssize(scales_);
    for (int64_t pixel = range.begin * width_, count = 0; pixel < range.end * width_;
         pixel += count) {
      count = std::min(range.end * width_ - pixel, pixels_per_part_ - pixel % pixels_per_part_);
      const DynamicEncoding& encoding =
          *memory.at<DynamicEncoding>(inputs[1], pixel / pixels_per_part_);
      kernels_.rescale({memory.at<int32_t>(inputs[0], pixel * columns),
                        memory.at<float>(outputs[0], pixel * columns), count,
                        static_cast<int>(columns), encoding.zero_point + kStoredZero,
                        encoding.scale, memory.at<int32_t>(inputs[2]), scales_.data(),
                        memory.at<float>(inputs[3]), finish_});
      for (int64_t i = 0; encoding.has_non_finite && i < count; ++i)
        mark_non_finite(memory, pixel + i);
    }
  }

 private:
  // Makes NaN of the outputs whose window holds a value that could not be quantized.
  void mark_non_finite(const Memory& memory, int64_t pixel) const {
    const int64_t per_group = shape_.y[3] / shape_.groups;
    for (int64_t first = 0; first < shape_.y[3]; first += per_group) {
      for_each_run(shape_, pixel, first, [&](int64_t input, int64_t /*weight*/, int64_t count) {
        if (!std::isfinite(reduce_.largest_magnitude(memory.at<float>(inputs[4], input), count)))
          std::fill_n(memory.at<float>(outputs[0], pixel * shape_.y[3] + first), per_group, NAN);
      });
    }
  }

  const DynamicRangeKernels& kernels_;
  const ReduceKernels& reduce_;
  ConvolutionShape shape_;
  std::vector<float> scales_;
  Finish finish_;
  int64_t width_;
  int64_t pixels_per_part_;
};

}  // namespace

void lower_product(Builder& builder, const Node& node, TensorId x, Filter filter,
                   Activation activation, const ConvolutionShape& shape, const AddProduct& add) {
  if (!is_dynamic_range(builder.graph(), node)) {
    return add_with_wide_sums(builder, x, filter, shape,
                              fused_destination(builder, node, activation, true),
                              [&](const Destination& to) { add(x, filter, to); });
  }
  const int32_t columns = shape.y[3];
  const TensorId bias = as_float32(builder, std::exchange(filter.bias, kNoTensor), columns);
  const TensorId weight_sums = builder.temporary(DType::kInt32, {columns});
  builder.add(std::make_unique<SumWeightsLayer>(builder, filter, columns, weight_sums));
  const TensorId floats = x;
  std::tie(x, filter.input_encodings) = add_quantization(builder, x, shape.x[0]);
  const TensorId sums = builder.temporary(DType::kInt32, shape.y);
  add(x, filter, {.y = sums, .stores_sums = true});

  filter.bias = bias;
  const Quantization& quantization = builder.graph().input_of(node, 1).quantization;
  for (int32_t column = 0; column < columns; ++column)
    filter.multipliers.push_back(quantization.scale_of(column));
  const Destination result{node.outputs[0],
                           finish_for(builder.graph().output_of(node), activation)};
  add_with_wide_sums(builder, x, filter, shape, result, [&](const Destination& to) {
    builder.add(std::make_unique<RescaleLayer>(
        builder, std::vector{sums, filter.input_encodings, weight_sums, bias, floats},
        filter.multipliers, shape, to));
  });
}

void convert_to_floats(Builder& builder, const Node& node, TensorId& x, Filter& filter) {
  const Shape shape = builder.tensor(x).shape;
  const auto quantized = add_quantization(builder, x, shape[0]);
  const TensorId original = std::exchange(x, builder.temporary(DType::kFloat32, shape));
  builder.add(std::make_unique<DequantizeLayer>(builder, original, quantized, x));

  const Tensor& weights = builder.graph().input_of(node, 1);
  const TensorId floats = builder.temporary(DType::kFloat32, weights.shape);
  builder.add(std::make_unique<DequantizeWeightsLayer>(weights, node.inputs[1], floats));
  filter = {.weights = floats, .encoding = {.type = DType::kFloat32}, .bias = filter.bias};
}

}  // namespace linnet::cpu
