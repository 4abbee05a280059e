// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <numeric>
#include <vector>

#include "runtime/graph/topology.h"

// What passes use to change a graph.

namespace linnet {

// Passes each node, in order, to visit(node), which returns the tensors that replace its outputs,
// or none to keep it. A node's inputs have been replaced by the time it is visited, and if it is
// kept it stays at that address.
template <typename Visit>
void replace_nodes(Graph& graph, Visit&& visit) {
  std::vector<TensorId> replacement(graph.tensors.size());
  std::iota(replacement.begin(), replacement.end(), 0);
  auto next = graph.nodes.begin();
  for (Node& node : graph.nodes) {
    if (&node != &*next) *next = std::move(node);
    replace_reads(*next, [&](TensorId id) { return replacement[id]; });
    const std::vector<TensorId> twins = visit(*next);
    for (size_t i = 0; i < twins.size(); ++i) replacement[next->outputs[i]] = twins[i];
    if (twins.empty()) ++next;
  }
  graph.nodes.erase(next, graph.nodes.end());
  for (TensorId& id : graph.outputs) id = replacement[id];
}

// Appends new nodes to a list, all with the same Node::origin.
class NodeWriter {
 public:
  NodeWriter(Graph& graph, std::vector<Node>& nodes, int32_t origin)
      : graph_(graph), nodes_(nodes), origin_(origin) {}

  TensorId integers(std::initializer_list<int32_t> values) {
    return graph_.add(int32_vector(values));
  }
  // A tensor of unknown shape.
  TensorId tensor(DType type) { return graph_.add({.type = type}); }
  TensorId tensor_like(TensorId id) {
    return graph_.add(
        {graph_.tensors[id].type, Shape::unranked(), graph_.tensors[id].quantization});
  }

  void write(Op op, std::vector<TensorId> inputs, std::vector<TensorId> outputs,
             const Attributes& attributes = {}) {
    nodes_.push_back({op, std::move(inputs), std::move(outputs), attributes, origin_});
  }
  // These return the node's output, which has this type, or is encoded like the first input.
  TensorId compute(DType type, Op op, std::vector<TensorId> inputs,
                   const Attributes& attributes = {}) {
    write(op, std::move(inputs), {tensor(type)}, attributes);
    return nodes_.back().outputs[0];
  }
  TensorId compute(Op op, const std::vector<TensorId>& inputs, const Attributes& attributes = {}) {
    write(op, inputs, {tensor_like(inputs[0])}, attributes);
    return nodes_.back().outputs[0];
  }

 private:
  Graph& graph_;
  std::vector<Node>& nodes_;
  int32_t origin_;
};

}  // namespace linnet
