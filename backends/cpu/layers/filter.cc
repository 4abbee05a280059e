#include "backends/cpu/layers/filter.h"

#include <cmath>

#include "backends/cpu/kernels/convert.h"
#include "backends/cpu/kernels/reduce.h"
#include "backends/cpu/lowerings.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/layer_arithmetic.h"
#include "runtime/ops/op.h"
#include "runtime/ops/quantization.h"

namespace linnet::cpu {
namespace {

bool is_float32_or_16(DType type) { return type == DType::kFloat32 || type == DType::kFloat16; }

class Float32CopyLayer final : public Layer {
 public:
  Float32CopyLayer(const Builder& builder, TensorId from, TensorId to, int64_t count,
                   FiniteWatch watch)
      : kernels_(builder.kernels()),
        watch_(watch),
        type_(builder.tensor(from).type),
        period_(builder.tensor(from).shape.elements()) {
    name = "widen weights";
    inputs = {from};
    outputs = {to};
    rows = count / period_;
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t row = range.begin; row < range.end; ++row) {
      auto* to = memory.at<float>(outputs[0], row * period_);
      if (type_ == DType::kFloat16) {
        kernels_.convert.widen_halves(memory.at<uint16_t>(inputs[0]), to, period_);
      } else {
        std::memcpy(to, memory.at<float>(inputs[0]), period_ * sizeof(float));
      }
      watch_.inspect(kernels_, to, period_);
    }
  }

 private:
  const Kernels& kernels_;
  FiniteWatch watch_;
  DType type_;
  int64_t period_;
};

// Takes over the nodes after a float layer, one by one.
class Fuser {
 public:
  Fuser(Builder& builder, Destination destination)
      : builder_(builder),
        graph_(builder.graph()),
        shape_(graph_.tensors[destination.y].shape),
        destination_(destination) {}

  const Destination& destination() const { return destination_; }

  void absorb_residual() {
    const Node* add = next(Op::kAdd);
    const Finish& finish = destination_.finish;
    if (add == nullptr || finish.min != Finish().min || finish.max != Finish().max) return;
    TensorId other = add->inputs[add->inputs[0] == destination_.y ? 1 : 0];
    if (graph_.tensors[other].shape.elements() != shape_.elements()) return;
    int32_t channels = shape_.back();
    if (const Node* pad = channel_padding_of(other)) {
      other = pad->inputs[0];
      channels = graph_.tensors[other].shape.back();
    }
    if (!builder_.is_computed(other)) return;
    destination_.residual = other;
    destination_.residual_channels = channels;
    const RealRange range = activation_range(add->get<FusedActivation>().activation);
    destination_.finish = {.min = range.min, .max = range.max};
    absorb(*add);
  }

  void absorb_hard_swish() {
    if (const Node* node = next(Op::kHardSwish)) {
      destination_.finish.hard_swish = true;
      absorb(*node);
    }
  }

  void absorb_slopes() {
    if (destination_.finish.hard_swish) return;
    TensorId slopes = kNoTensor;
    const Node* node = next(Op::kLeakyRelu);
    if (node != nullptr) {
      slopes = builder_.constant(constant_tensor(DType::kFloat32, {1}, &node->get<Alpha>().alpha));
    } else if ((node = next(Op::kPrelu)) != nullptr && graph_.input_of(*node, 1).is_constant()) {
      const Shape& shape = graph_.input_of(*node, 1).shape;
      const bool per_channel =
          shape.back() == shape_.back() && graph_.output_of(*node).shape.back() == shape_.back();
      if (shape.elements() == (per_channel ? shape.back() : 1)) slopes = node->inputs[1];
    }
    if (slopes == kNoTensor) return;
    destination_.slopes = as_float32(builder_, slopes, shape_.back());
    absorb(*node);
  }

 private:
  // The only reader of the result so far, if it is that operation and broadcasts nothing.
  const Node* next(Op op) const {
    const int index = builder_.topology().sole_reader(destination_.y);
    if (index == kNoNode || builder_.is_absorbed(index)) return nullptr;
    const Node& node = graph_.nodes[index];
    const Tensor& y = graph_.output_of(node);
    const bool fits =
        node.op == op && y.type == DType::kFloat32 && y.shape.elements() == shape_.elements();
    return fits ? &node : nullptr;
  }

  // The PAD that gives a tensor, if it only appends zero channels.
  const Node* channel_padding_of(TensorId id) const {
    const int index = builder_.topology().producer(id);
    if (index == kNoNode || graph_.nodes[index].op != Op::kPad ||
        graph_.tensors[id].shape != shape_) {
      return nullptr;
    }
    const std::vector<int64_t> amounts = integer_values(graph_.input_of(graph_.nodes[index], 1));
    const bool appends =
        !amounts.empty() && amounts.back() >= 0 && amounts.back() < shape_.back() &&
        std::all_of(amounts.begin(), amounts.end() - 1, [](int64_t n) { return n == 0; });
    return appends ? &graph_.nodes[index] : nullptr;
  }

  void absorb(const Node& node) {
    builder_.absorb(static_cast<int>(&node - graph_.nodes.data()));
    destination_.y = node.outputs[0];
  }

  Builder& builder_;
  const Graph& graph_;
  Shape shape_;
  Destination destination_;
};

}  // namespace

void FiniteWatch::inspect(const Kernels& kernels, const void* floats, int64_t count) const {
  if (found == nullptr) return;
  float sum = 0;
  kernels.reduce.reduce_lines({.length = count}, floats, &sum, 1);
  if (!std::isfinite(sum)) *found = true;
}

bool is_dynamic_range(const Graph& graph, const Node& node) {
  return is_float(graph.input_of(node, 0).type) && !is_float(graph.input_of(node, 1).type);
}

Status check_filter_types(const Graph& graph, const Node& node) {
  LINNET_TRY(check_float32_or_8_bit(graph, node));
  const Tensor& x = graph.input_of(node, 0);
  const Tensor& weights = graph.input_of(node, 1);
  const bool floats = x.type == DType::kFloat32;
  const bool is_constant_int8 = weights.type == DType::kInt8 && weights.is_constant();
  if (floats ? !is_float32_or_16(weights.type) && !is_constant_int8 : !is_8_bit(weights.type)) {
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

Filter filter_of(Builder& builder, const Node& node) {
  const Graph& graph = builder.graph();
  const Tensor& x = graph.input_of(node, 0);
  const Tensor& weights = graph.input_of(node, 1);
  Filter filter{
      .weights = node.inputs[1],
      .encoding = {.type = weights.type,
                   .quantization = {weights.quantization.scale, weights.quantization.zero_point}},
      .is_stored_form = !weights.is_constant(),
      .bias = node.has_input(2) ? node.inputs[2] : kNoTensor};
  // Otherwise the weights are packed at each execution, when it is too late.
  const bool is_packed_once =
      weights.is_constant() && (!node.has_input(2) || graph.input_of(node, 2).is_constant());
  if (is_float(weights.type) && is_packed_once) filter.watch = {&builder.has_non_finite_weights()};
  if (!is_8_bit(x.type)) return filter;
  filter.input_zero_point = stored_zero_point(x);
  filter.multipliers.resize(std::max<size_t>(weights.quantization.channel_scales.size(), 1));
  for (size_t channel = 0; channel < filter.multipliers.size(); ++channel) {
    // From 256 on, any sum but zero saturates.
    filter.multipliers[channel] = static_cast<float>(
        std::min(layer_multiplier(node.op, x, weights, graph.output_of(node), channel), 256.0));
  }
  return filter;
}

Destination plain_destination(const Builder& builder, const Node& node, Activation activation) {
  const Tensor& y = builder.graph().output_of(node);
  return {node.outputs[0], finish_for(y, activation)};
}

Destination fused_destination(Builder& builder, const Node& node, Activation activation,
                              bool is_product) {
  Fuser fuser(builder, plain_destination(builder, node, activation));
  if (builder.graph().output_of(node).type == DType::kFloat32) {
    if (is_product) fuser.absorb_residual();
    fuser.absorb_hard_swish();
    if (is_product) fuser.absorb_slopes();
  }
  return fuser.destination();
}

Finish finish_for(const Tensor& y, Activation activation) {
  if (!is_8_bit(y.type)) {
    const RealRange range = activation_range(activation);
    return {.min = range.min, .max = range.max};
  }
  const IntegerRange range = activation_range(activation, y);
  return {.zero_point = static_cast<float>(stored_zero_point(y)),
          .min = static_cast<float>(range.min + storage_offset(y.type)),
          .max = static_cast<float>(range.max + storage_offset(y.type))};
}

TensorId as_float32(Builder& builder, TensorId id, int64_t count, FiniteWatch watch) {
  constexpr float kZero = 0;
  if (id == kNoTensor) id = builder.constant(constant_tensor(DType::kFloat32, {1}, &kZero));
  const TensorId copy = builder.temporary(DType::kFloat32, {static_cast<int32_t>(count)});
  builder.add(std::make_unique<Float32CopyLayer>(builder, id, copy, count, watch));
  return copy;
}

}  // namespace linnet::cpu
