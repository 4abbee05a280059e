// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <algorithm>
#include <array>

#include "runtime/graph/topology.h"

// Finds a tree of nodes by what computes a tensor:
//
//   const Node* gather = nullptr;
//   TensorId weights = kNoTensor;
//   if (matches(graph, topology, y, node(Op::kFullyConnected, nullptr,
//                                        only_use(node(Op::kGather, &gather)),
//                                        constant(&weights))))
//
// A pattern is a function from the graph, its topology and a tensor to bool. Captures may be null,
// and mean nothing unless the whole pattern matches.

namespace linnet::pattern {

template <typename Pattern>
bool matches(const Graph& graph, const Topology& topology, TensorId id, const Pattern& pattern) {
  return id != kNoTensor && pattern(graph, topology, id);
}

// A tensor for which accepts(id) holds.
template <typename Predicate>
auto such_that(Predicate accepts, TensorId* capture = nullptr) {
  return [=](const Graph& /*graph*/, const Topology& /*topology*/, TensorId id) -> bool {
    if (capture != nullptr) *capture = id;
    return accepts(id);
  };
}

inline auto any(TensorId* capture = nullptr) {
  return such_that([](TensorId /*id*/) { return true; }, capture);
}

inline auto constant(TensorId* capture = nullptr) {
  return [=](const Graph& graph, const Topology& topology, TensorId id) {
    return any(capture)(graph, topology, id) && graph.tensors[id].is_constant();
  };
}

// An output of one of these operations, whose first inputs match `inputs`. Its attributes must be
// final: none of them arrives at execution.
template <size_t kCount, typename... Inputs>
auto node(std::array<Op, kCount> ops, const Node** capture, Inputs... inputs) {
  return [=](const Graph& graph, const Topology& topology, TensorId id) {
    if (topology.producer(id) == kNoNode) return false;
    const Node& found = graph.nodes[topology.producer(id)];
    if (std::find(ops.begin(), ops.end(), found.op) == ops.end() || !found.is_decoded() ||
        found.inputs.size() < sizeof...(inputs)) {
      return false;
    }
    if (capture != nullptr) *capture = &found;
    [[maybe_unused]] size_t next = 0;
    return (matches(graph, topology, found.inputs[next++], inputs) && ...);
  };
}

template <typename... Inputs>
auto node(Op op, const Node** capture, Inputs... inputs) {
  return node(std::array{op}, capture, inputs...);
}

// A tensor that nothing else reads, so that a rewrite leaves its producer dead.
template <typename Pattern>
auto only_use(Pattern pattern) {
  return [=](const Graph& graph, const Topology& topology, TensorId id) {
    return topology.sole_reader(id) != kNoNode && pattern(graph, topology, id);
  };
}

}  // namespace linnet::pattern
