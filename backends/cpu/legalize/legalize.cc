#include "backends/cpu/legalize/legalize.h"

#include "backends/cpu/legalize/rewriter.h"
#include "backends/cpu/lowerings.h"
#include "runtime/ops/cost.h"

namespace linnet::cpu {
namespace {

using Rewrite = Status (*)(Rewriter& rewriter, const Node& node);

Rewrite find_decomposition(const Graph& graph, const Node& node) {
  const bool is_3d = node.op == Op::kConv3d || node.op == Op::kTransposeConv3d;
  if (!is_3d && node.op != Op::kInstanceNormalization && node.op != Op::kL2Pool2d) return nullptr;
  const auto is_float32 = [&](size_t input) {
    return !node.has_input(input) || graph.input_of(node, input).type == DType::kFloat32;
  };
  if (!is_float32(0) || !is_float32(1) || !is_float32(2)) return nullptr;
  if (!is_resolved(graph, node)) return [](Rewriter&, const Node&) { return Status(); };
  if (graph.input_of(node, 0).shape.elements() == 0) return nullptr;
  if (is_3d) return rewrite_convolution_3d;
  return node.op == Op::kL2Pool2d ? rewrite_l2_pool : rewrite_instance_normalization;
}

// Null if the node has a lowering, or if nothing can give it one.
Rewrite find_rewrite(const Graph& graph, const Node& node) {
  if (has_float16(graph, node) && !check_lowering(graph, node).ok()) return widen_float16;
  if (is_int16_layer(graph, node)) return widen_int16;
  return find_decomposition(graph, node);
}

// A graph with the node's tensors alone, to which the node is made to refer.
Graph isolate(const Graph& graph, Node& node) {
  Graph alone;
  const auto copy = [&](TensorId id) { return alone.add(graph.tensors[id]); };
  replace_reads(node, copy);
  for (TensorId& id : node.outputs) id = copy(id);
  return alone;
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
  Node copy = node;
  Graph alone = isolate(graph, copy);
  Rewriter rewriter(alone);
  rewriter.add(std::move(copy));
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
