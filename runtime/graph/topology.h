// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>
#include <vector>

#include "runtime/graph/graph.h"

namespace linnet {

constexpr int kNoNode = -1;

// Calls visit(id) for each tensor that a node reads.
template <typename Visit>
void for_each_read(const Node& node, Visit&& visit) {
  for (const TensorId id : node.inputs) {
    if (id != kNoTensor) visit(id);
  }
  for (const TensorId id : node.parameters) visit(id);
}

// Makes a node read replace(id) wherever it read `id`.
template <typename Replace>
void replace_reads(Node& node, Replace&& replace) {
  for (TensorId& id : node.inputs) id = id == kNoTensor ? id : replace(id);
  for (TensorId& id : node.parameters) id = replace(id);
}

// Each tensor's producer and readers. It does not follow later changes to the graph.
class Topology {
 public:
  explicit Topology(const Graph& graph);

  int producer(TensorId id) const { return producer_[id]; }
  // In node order, once per use.
  std::span<const int> readers(TensorId id) const {
    return {readers_.data() + first_reader_[id], readers_.data() + first_reader_[id + 1]};
  }
  bool is_output(TensorId id) const { return is_output_[id]; }
  // The node that makes the only use of a tensor, or kNoNode.
  int sole_reader(TensorId id) const {
    return readers(id).size() == 1 && !is_output(id) ? readers(id)[0] : kNoNode;
  }

 private:
  std::vector<int> producer_;
  std::vector<int> first_reader_;
  std::vector<int> readers_;
  std::vector<bool> is_output_;
};

// A stable topological sort. Refuses a cycle. Tensor ids must be in range.
Status sort_nodes(Graph& graph);

// Checks the invariants of Graph.
Status validate_structure(const Graph& graph);

// Some nodes as a graph of their own, with the ids that its inputs and outputs have in the whole.
struct Excerpt {
  Graph graph;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;
};

// `nodes` must ascend. The outputs are the tensors that other nodes or the graph's caller read.
Excerpt extract(const Graph& graph, const Topology& topology, std::span<const int> nodes);

// As `extract`, but may move instead of copying. `graph` may then lose those nodes' operand lists,
// and its tensors' names and quantization.
Excerpt take_out(Graph& graph, const Topology& topology, std::span<const int> nodes);

}  // namespace linnet
