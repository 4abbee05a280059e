// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/fused_output.h"

#include "backends/cpu/layers/filter.h"
#include "runtime/arithmetic/quantization.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/activation.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

// Fuses the nodes that follow a float layer into its epilogue, one by one.
class Fuser {
 public:
  Fuser(Builder& builder, FusedOutput fused)
      : builder_(builder),
        graph_(builder.graph()),
        shape_(graph_.tensors[fused.y].shape),
        fused_(fused) {}

  const FusedOutput& fused() const { return fused_; }

  void absorb_residual() {
    const Node* add = next(Op::kAdd);
    const EpilogueParams& epilogue = fused_.epilogue;
    if (add == nullptr || epilogue.min != EpilogueParams().min ||
        epilogue.max != EpilogueParams().max)
      return;
    TensorId other = other_input(*add);
    if (graph_.tensors[other].shape.elements() != shape_.elements()) return;
    int32_t channels = shape_.back();
    if (const Node* pad = channel_padding_of(other)) {
      other = pad->inputs[0];
      channels = graph_.tensors[other].shape.back();
    }
    if (!builder_.is_computed(other)) return;
    fused_.residual = other;
    fused_.residual_channels = channels;
    const RealRange range = activation_range(fused_activation(*add));
    fused_.epilogue = {.min = range.min, .max = range.max};
    absorb(*add);
  }

  void absorb_hard_swish() {
    if (const Node* node = next(Op::kHardSwish)) {
      fused_.epilogue.hard_swish = true;
      absorb(*node);
    }
  }

  void absorb_slopes() {
    if (fused_.epilogue.hard_swish) return;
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
    fused_.slopes = as_float32(builder_, slopes, shape_.back());
    absorb(*node);
  }

  void absorb_silu() {
    const std::span<const int> readers = builder_.topology().readers(fused_.y);
    if (readers.size() != 2 || builder_.topology().is_output(fused_.y) ||
        silu_product_of(builder_, graph_.nodes[readers[0]]) != readers[1]) {
      return;
    }
    fused_.activation = SmoothActivation::kSilu;
    for (const int reader : readers) absorb(graph_.nodes[reader]);
  }

  void absorb_gelu() {
    const Node* gelu = fused_.activation == SmoothActivation::kNone ? next(Op::kGelu) : nullptr;
    if (gelu == nullptr) return;
    fused_.activation =
        gelu->get<Gelu>().approximate ? SmoothActivation::kGeluByTanh : SmoothActivation::kGelu;
    absorb(*gelu);
  }

  void absorb_factor_and_addend() {
    if (const Node* product = next(Op::kMul);
        product != nullptr && fused_activation(*product) == Activation::kNone) {
      const TensorId other = other_input(*product);
      const Tensor& factor = graph_.tensors[other];
      const bool is_per_column = factor.shape.elements() == shape_.back() &&
                                 factor.shape.back() == shape_.back() &&
                                 graph_.output_of(*product).shape.back() == shape_.back();
      if (factor.is_constant() && is_per_column) {
        fused_.column_factors = other;
        absorb(*product);
      } else if (is_at_hand(other)) {
        fused_.factor = other;
        absorb(*product);
      }
    }
    const Node* add = fused_.has_late_epilogue() ? next(Op::kAdd) : nullptr;
    if (add != nullptr && fused_activation(*add) == Activation::kNone &&
        is_at_hand(other_input(*add))) {
      fused_.addend = other_input(*add);
      absorb(*add);
    }
  }

 private:
  TensorId other_input(const Node& node) const {
    return node.inputs[node.inputs[0] == fused_.y ? 1 : 0];
  }
  // Whether a tensor is as large as the output, and is computed before this layer.
  bool is_at_hand(TensorId id) const {
    return graph_.tensors[id].shape.elements() == shape_.elements() && builder_.is_computed(id);
  }

  // The only reader of the result so far, if it is that operation and broadcasts nothing.
  const Node* next(Op op) const {
    const int index = builder_.topology().sole_reader(fused_.y);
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
    fused_.y = node.outputs[0];
  }

  Builder& builder_;
  const Graph& graph_;
  Shape shape_;
  FusedOutput fused_;
};

}  // namespace

int silu_product_of(const Builder& builder, const Node& node) {
  const Graph& graph = builder.graph();
  if (node.op != Op::kLogistic || graph.output_of(node).type != DType::kFloat32) return kNoNode;
  const int reader = builder.topology().sole_reader(node.outputs[0]);
  if (reader == kNoNode) return kNoNode;
  const Node& product = graph.nodes[reader];
  const bool is_silu = product.op == Op::kMul && fused_activation(product) == Activation::kNone &&
                       std::ranges::count(product.inputs, node.inputs[0]) == 1;
  return is_silu ? reader : kNoNode;
}

FusedOutput fuse_epilogue(Builder& builder, const Node& node, Activation activation,
                          EpilogueLevel level) {
  const Tensor& y = builder.graph().output_of(node);
  Fuser fuser(builder, {node.outputs[0], epilogue_params_for(y, activation)});
  if (y.type != DType::kFloat32) level = EpilogueLevel::kClamp;
  if (level >= EpilogueLevel::kResidual) fuser.absorb_residual();
  if (level >= EpilogueLevel::kHardSwish) fuser.absorb_hard_swish();
  if (level >= EpilogueLevel::kResidual) fuser.absorb_slopes();
  if (level >= EpilogueLevel::kSilu) fuser.absorb_silu();
  if (level >= EpilogueLevel::kLate) {
    fuser.absorb_gelu();
    fuser.absorb_factor_and_addend();
  }
  return fuser.fused();
}

EpilogueParams epilogue_params_for(const Tensor& y, Activation activation) {
  if (is_float(y.type)) {
    const RealRange range = activation_range(activation);
    return {.min = range.min, .max = range.max};
  }
  const IntegerRange range = activation_range(activation, y);
  return {.zero_point = static_cast<float>(stored_zero_point(y)),
          .min = static_cast<float>(range.min + storage_offset(y.type)),
          .max = static_cast<float>(range.max + storage_offset(y.type))};
}

}  // namespace linnet::cpu
