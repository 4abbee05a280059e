// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/filter.h"

#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/layers/wide_sums.h"
#include "backends/cpu/lowerings.h"
#include "runtime/arithmetic/layer_arithmetic.h"
#include "runtime/base/buffer.h"
#include "runtime/ops/dynamic_range.h"

namespace linnet::cpu {
namespace {

bool is_float32_or_16(DType type) { return type == DType::kFloat32 || type == DType::kFloat16; }

class Float32CopyLayer final : public Layer {
 public:
  Float32CopyLayer(const Builder& builder, TensorId from, TensorId to, int64_t count,
                   Magnitudes magnitudes)
      : kernels_(builder.kernels()),
        magnitudes_(magnitudes),
        type_(builder.tensor(from).type),
        period_(builder.tensor(from).shape.elements()) {
    name = "widen weights";
    inputs = {from};
    outputs = {to};
    magnitudes.attach(*this);
    rows = count / period_;
    recipe = recipe_of(name, type_);
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t row = range.begin; row < range.end; ++row) {
      auto* to = memory.at<float>(outputs[0], row * period_);
      if (type_ == DType::kFloat16) {
        kernels_.convert.widen_halves(memory.at<uint16_t>(inputs[0]), to, period_);
      } else {
        std::memcpy(to, memory.at<float>(inputs[0]), period_ * sizeof(float));
      }
      magnitudes_.record(kernels_, memory, row, to, period_);
    }
  }

 private:
  const Kernels& kernels_;
  Magnitudes magnitudes_;
  DType type_;
  int64_t period_;
};

// Unpacks 4- and 2-bit weights to a byte each, in stored form. They are repacked for their kernel.
class UnpackLayer final : public Layer {
 public:
  UnpackLayer(const Builder& builder, TensorId from, TensorId to)
      : kernels_(builder.kernels().convert),
        bits_(element_bits(builder.tensor(from).type)),
        count_(builder.tensor(to).shape.elements()) {
    name = "unpack weights";
    inputs = {from};
    outputs = {to};
    rows = divide_up(count_, kRowElements);
    ns = static_cast<double>(count_) / 4;
    recipe = recipe_of(name, bits_);
  }

  void run(const Memory& memory, Range range) const override {
    const int64_t first = range.begin * kRowElements;
    kernels_.unpack_fields(memory.at<uint8_t>(inputs[0], first * static_cast<int64_t>(bits_) / 8),
                           bits_, std::min(range.end * kRowElements, count_) - first,
                           memory.at<uint8_t>(outputs[0], first));
  }

 private:
  static constexpr int64_t kRowElements = 1024;
  const ConvertKernels& kernels_;
  size_t bits_;
  int64_t count_;
};

void unpack_weights(Builder& builder, Filter& filter) {
  const TensorId bytes =
      builder.temporary(DType::kInt8, Shape(builder.tensor(filter.weights).shape));
  builder.add(std::make_unique<UnpackLayer>(builder, std::exchange(filter.weights, bytes), bytes));
  filter.packed_type = std::exchange(filter.encoding.type, DType::kInt8);
  filter.is_stored_form = true;
}

}  // namespace

void Magnitudes::record(const Kernels& kernels, const Memory& memory, int64_t row,
                        const void* floats, int64_t count) const {
  if (tensor == kNoTensor) return;
  *memory.at<float>(tensor, row) =
      kernels.reduce.largest_magnitude(static_cast<const float*>(floats), count);
}

Digest Filter::digest() const {
  return Fingerprint()
      .add(encoding.type, encoding.quantization.zero_point, is_stored_form, is_depth_major,
           input_zero_point, is_dynamic_range)
      .add_lists(multipliers)
      .digest();
}

bool is_dynamic_range(const Graph& graph, const Node& node) {
  return is_float(graph.input_of(node, 0).type) && !is_float(graph.input_of(node, 1).type);
}

Status check_filter_types(const Graph& graph, const Node& node) {
  LINNET_TRY(check_float32_or_8_bit(graph, node));
  const Tensor& x = graph.input_of(node, 0);
  const Tensor& weights = graph.input_of(node, 1);
  const bool floats = x.type == DType::kFloat32;
  const bool is_signed_constant =
      (weights.type == DType::kInt8 || is_packed(weights.type)) && weights.is_constant();
  if (!is_signed_constant && !(floats ? is_float32_or_16(weights.type) : is_8_bit(weights.type))) {
    return unsupported("there is no tuned kernel for ", x.type, " with ", weights.type, " weights");
  }
  if (node.has_input(2)) {
    const DType bias = graph.input_of(node, 2).type;
    if (floats ? !is_float32_or_16(bias) : bias != DType::kInt32) {
      return unsupported("there is no tuned kernel for a bias of ", bias);
    }
  }
  if (x.shape.is_static() && x.shape.elements() == 0) return unsupported("the input is empty");
  return {};
}

void use_dynamic_range(Builder& builder, Filter& filter, const Tensor& weights, int64_t columns) {
  filter.is_dynamic_range = true;
  filter.bias = as_float32(builder, filter.bias, columns);
  filter.multipliers = weights.quantization.channel_scales;
  if (filter.multipliers.empty()) filter.multipliers = {weights.quantization.scale};
}

Filter filter_of(Builder& builder, const Node& node) {
  const Graph& graph = builder.graph();
  const Tensor& x = graph.input_of(node, 0);
  const Tensor& weights = graph.input_of(node, 1);
  Filter filter{
      .weights = node.inputs[1],
      .encoding = {.type = weights.type,
                   .quantization = {weights.quantization.scale, weights.quantization.zero_point}},
      .is_stored_form = !weights.is_constant(),
      .block_scales =
          node.op == Op::kFullyConnected && node.has_input(3) ? node.inputs[3] : kNoTensor,
      .has_asymmetric_inputs = has_asymmetric_inputs(node),
      .bias = node.has_input(2) ? node.inputs[2] : kNoTensor,
  };
  filter.may_wrap = !filter.has_blocks() && sums_may_wrap(graph, node);
  if (is_packed(weights.type) && !filter.has_blocks()) unpack_weights(builder, filter);
  if (is_dynamic_range(graph, node)) {
    use_dynamic_range(builder, filter, weights, graph.output_of(node).shape.back());
  }
  if (!is_8_bit(x.type)) return filter;
  filter.input_zero_point = stored_zero_point(x);
  const Tensor& y = graph.output_of(node);
  const size_t count = std::max<size_t>(weights.quantization.channel_scales.size(), 1);
  filter.multipliers = Scales::generate(count, [&](size_t channel) {
    // From 256 on, any sum but zero saturates.
    return std::min(requantization_scale(node.op, x, weights, y, channel), 256.0);
  });
  shrink_huge_biases(builder, node, filter);
  return filter;
}

TensorId as_float32(Builder& builder, TensorId id, int64_t count, Magnitudes magnitudes) {
  static constexpr float kZero = 0;
  // The pointer has no owner, which saves an allocation for each layer.
  if (id == kNoTensor)
    id = builder.constant({.shape = {1}, .data = {std::shared_ptr<void>(), &kZero}});
  const TensorId copy = builder.temporary(DType::kFloat32, {static_cast<int32_t>(count)});
  builder.add(std::make_unique<Float32CopyLayer>(builder, id, copy, count, magnitudes));
  return copy;
}

}  // namespace linnet::cpu
