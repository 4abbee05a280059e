// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/attributes.h"
#include "runtime/ops/op.h"
#include "runtime/plan/passes.h"
#include "runtime/plan/passes/rewriting.h"

namespace linnet {
namespace {

// Appends a node, or if it is a composite its decomposition, whose results then replace its
// outputs.
void append_inlined(Graph& graph, const Model& model, Node node,
                    std::vector<TensorId>& replacement) {
  const auto replaced = [&](TensorId id) {
    return id < std::ssize(replacement) && replacement[id] != kNoTensor ? replacement[id] : id;
  };
  replace_reads(node, replaced);
  if (node.op != Op::kComposite) return graph.nodes.push_back(std::move(node));

  const Graph& decomposition = model.graphs[node.get<Composite>().decomposition];
  std::vector<TensorId> copies(decomposition.tensors.size(), kNoTensor);
  for (size_t i = 0; i < node.inputs.size(); ++i) copies[decomposition.inputs[i]] = node.inputs[i];
  const auto copy_of = [&](TensorId id) {
    if (copies[id] == kNoTensor) copies[id] = graph.add(decomposition.tensors[id]);
    return copies[id];
  };
  for (Node inner : decomposition.nodes) {
    inner.origin = node.origin;
    replace_reads(inner, copy_of);
    for (TensorId& id : inner.outputs) id = copy_of(id);
    append_inlined(graph, model, std::move(inner), replacement);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const TensorId result = replaced(copy_of(decomposition.outputs[i]));
    replacement.resize(graph.tensors.size(), kNoTensor);
    replacement[node.outputs[i]] = result;
  }
}

}  // namespace

void inline_composites(Graph& graph, const Model& model) {
  const auto is_composite = [](const Node& node) { return node.op == Op::kComposite; };
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(), is_composite)) return;
  std::vector<TensorId> replacement(graph.tensors.size(), kNoTensor);
  for (Node& node : std::exchange(graph.nodes, {})) {
    append_inlined(graph, model, std::move(node), replacement);
  }
  for (TensorId& id : graph.outputs) id = replacement[id] != kNoTensor ? replacement[id] : id;
}

}  // namespace linnet
