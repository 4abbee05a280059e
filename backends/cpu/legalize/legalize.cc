// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/legalize/legalize.h"

#include "backends/cpu/legalize/rewriter.h"
#include "backends/cpu/lowerings.h"
#include "runtime/graph/single_node.h"
#include "runtime/ops/cost.h"

namespace linnet::cpu {
namespace {

using Rewrite = Status (*)(Rewriter& rewriter, const Node& node);

constexpr std::pair<Op, Rewrite> kDecompositions[] = {
    {Op::kConv3d, rewrite_convolution_3d},
    {Op::kInstanceNormalization, rewrite_instance_normalization},
    {Op::kL2Pool2d, rewrite_l2_pool},
    {Op::kLocalResponseNormalization, rewrite_local_response},
    {Op::kTransposeConv3d, rewrite_convolution_3d},
};

Rewrite find_decomposition(const Graph& graph, const Node& node) {
  const auto* found = std::ranges::find(kDecompositions, node.op, &std::pair<Op, Rewrite>::first);
  if (found == std::end(kDecompositions)) return nullptr;
  const auto is_float32 = [&](size_t input) {
    return !node.has_input(input) || graph.input_of(node, input).type == DType::kFloat32;
  };
  if (!is_float32(0) || !is_float32(1) || !is_float32(2)) return nullptr;
  if (!is_resolved(graph, node)) return [](Rewriter&, const Node&) { return Status(); };
  if (graph.input_of(node, 0).shape.elements() == 0) return nullptr;
  return found->second;
}

bool selects_among_encodings(const Graph& graph, const Node& node) {
  const auto differs = [&](size_t input) {
    return !same_encoding(graph.input_of(node, input), graph.output_of(node));
  };
  return node.op == Op::kSelect && is_quantized_8_bit(graph.output_of(node)) &&
         (differs(1) || differs(2));
}

Status requantize_choices(Rewriter& rewriter, const Node& node) {
  Graph& graph = rewriter.graph();
  Node select = node;
  for (TensorId& id : std::span(select.inputs).subspan(1)) {
    const Tensor like_y{graph.output_of(node).type, rewriter.shape_of(id),
                        graph.output_of(node).quantization};
    if (same_encoding(graph.tensors[id], like_y)) continue;
    const TensorId original = std::exchange(id, graph.add(like_y));
    rewriter.add({Op::kQuantize, {original}, {id}});
  }
  rewriter.add(std::move(select));
  return {};
}

bool has_narrow_indices(const Graph& graph, const Node& node) {
  return (node.op == Op::kGather || node.op == Op::kGatherNd) &&
         graph.input_of(node, 1).type == DType::kInt16;
}

Status widen_indices(Rewriter& rewriter, const Node& node) {
  Node gather = node;
  gather.inputs[1] = rewriter.graph().add({DType::kInt32, rewriter.shape_of(node.inputs[1])});
  rewriter.add({Op::kCast, {node.inputs[1]}, {gather.inputs[1]}, Cast()});
  rewriter.add(std::move(gather));
  return {};
}

// Null if the node has a lowering, or if nothing can give it one.
Rewrite find_rewrite(const Graph& graph, const Node& node) {
  if (has_float16(graph, node) && !check_lowering(graph, node).ok()) return widen_float16;
  if (is_int16_layer(graph, node)) return widen_int16;
  if (selects_among_encodings(graph, node)) return requantize_choices;
  if (has_narrow_indices(graph, node)) return widen_indices;
  return find_decomposition(graph, node);
}

}  // namespace

void Rewriter::add(Node node) {
  const Rewrite rewrite = find_rewrite(graph_, node);
  const Status status = rewrite != nullptr ? rewrite(*this, node) : check_lowering(graph_, node);
  if (status_.ok()) status_ = status;
  if (rewrite == nullptr) nodes_.push_back(std::move(node));
}

TensorId Rewriter::apply(Op op, std::vector<TensorId> inputs, const Shape& shape,
                         const Attributes& attributes) {
  const TensorId y = graph_.add({.shape = shape});
  add({op, std::move(inputs), {y}, attributes});
  return y;
}

TensorId Rewriter::widened(TensorId id) {
  if (graph_.tensors[id].type == DType::kFloat32) return id;
  if (const auto known = widened_.find(id); known != widened_.end()) return known->second;
  return widened_[id] = shape_of(id).elements() == 0 ? graph_.add({.shape = shape_of(id)})
                                                     : apply(Op::kDequantize, {id}, shape_of(id));
}

Status check_node(const Graph& graph, const Node& node) {
  if (find_rewrite(graph, node) == nullptr) return check_lowering(graph, node);
  Graph alone = graph_of_one(graph, node);
  Rewriter rewriter(alone);
  rewriter.add(std::move(alone.nodes[0]));
  return rewriter.status();
}

void legalize(Graph& graph) {
  const auto needs_rewrite = [&](const Node& node) { return find_rewrite(graph, node) != nullptr; };
  if (std::ranges::none_of(graph.nodes, needs_rewrite)) return;
  Rewriter rewriter(graph);
  for (Node& node : graph.nodes) rewriter.add(std::move(node));
  graph.nodes = rewriter.take_nodes();
}

}  // namespace linnet::cpu
