// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/fusions/fusion.h"

#include <cmath>

#include "runtime/ops/activation.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {

std::optional<float> scalar_of(const Graph& graph, TensorId id) {
  const Tensor& tensor = graph.tensors[id];
  if (!tensor.is_constant() || tensor.type != DType::kFloat32 || tensor.shape.elements() != 1) {
    return std::nullopt;
  }
  return *tensor.values<float>();
}

bool is_plain(const Graph& graph, const Node& node, Op op) {
  return node.op == op && graph.output_of(node).type == DType::kFloat32 &&
         fused_activation(node) == Activation::kNone;
}

std::optional<Scaling> scaling_of(const Graph& graph, const Node& node) {
  if (is_plain(graph, node, Op::kNeg)) return Scaling{node.inputs[0], -1};
  const bool divides = is_plain(graph, node, Op::kDiv);
  if (!divides && !is_plain(graph, node, Op::kMul)) return std::nullopt;
  for (size_t i = divides ? 1 : 0; i < 2; ++i) {
    const std::optional<float> value = scalar_of(graph, node.inputs[i]);
    if (!value || !std::isnormal(*value)) continue;
    return Scaling{node.inputs[1 - i], divides ? 1 / *value : *value};
  }
  return std::nullopt;
}

std::vector<Fusion> fuse(Graph& graph) {
  const auto has = [&](Op op) { return std::ranges::count(graph.nodes, op, &Node::op) > 0; };
  const bool has_matmuls = has(Op::kBatchMatmul);
  const bool has_roots = has(Op::kRsqrt) || has(Op::kSqrt);
  const bool has_sums = has_roots || has(Op::kReduceSum) || has(Op::kSquare);
  const bool has_rotations =
      has(Op::kConcatenation) && has(Op::kMul) && (has_matmuls || has(Op::kSub) || has(Op::kNeg));
  std::vector<Fusion> fusions;
  if (!has_matmuls && !has_sums && !has_rotations) return fusions;
  const Topology topology(graph);
  if (has_sums) find_sums_of_squares(graph, topology, fusions);
  if (has_roots) find_normalizations(graph, topology, fusions);
  if (has_rotations) find_rotary_embeddings(graph, topology, fusions);
  if (has_matmuls) find_attention(graph, topology, fusions);
  if (fusions.empty()) return fusions;

  constexpr int32_t kNone = -1;
  std::vector<int32_t> fusion_of(graph.nodes.size(), kNone);
  for (int32_t i = 0; i < std::ssize(fusions); ++i) {
    fusion_of[topology.producer(fusions[i].output)] = i;
  }
  // Going backwards, each node that only replaced nodes read is dropped. For each tensor that a
  // replaced node reads, `owners` has the fusion that its producer is then counted under.
  std::vector<int32_t> owners(graph.tensors.size(), kNone);
  std::vector<bool> is_needed(graph.tensors.size());
  for (const TensorId id : graph.outputs) is_needed[id] = true;
  for (auto index = std::ssize(graph.nodes) - 1; index >= 0; --index) {
    Node& node = graph.nodes[index];
    int32_t owner = kNone;
    for (const TensorId id : node.outputs) owner = std::max(owner, owners[id]);
    const bool is_live =
        owner == kNone ||
        std::ranges::any_of(node.outputs, [&](TensorId id) -> bool { return is_needed[id]; });
    if (is_live) owner = fusion_of[index];
    if (owner != kNone) {
      Fusion& fusion = fusions[owner];
      if (node.origin >= 0) fusion.operations.push_back(node.origin);
      fusion.macs += count_macs(graph, node);
      for_each_read(node, [&](TensorId id) { owners[id] = owner; });
      node = is_live ? Node{Op::kComposite, fusion.inputs, {fusion.output}, Reference{owner}}
                     : Node{Op::kCount};
    }
    for_each_read(node, [&](TensorId id) { is_needed[id] = true; });
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.op == Op::kCount; });
  return fusions;
}

}  // namespace linnet::cpu
