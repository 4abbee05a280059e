// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <map>

#include "runtime/graph/topology.h"

namespace linnet {

// A node as a graph of its own. What it reads, other than constants, becomes the inputs.
inline Graph graph_of_one(const Graph& graph, const Node& node) {
  Graph alone{.nodes = {node}};
  std::map<TensorId, TensorId> copies;
  replace_reads(alone.nodes[0], [&](TensorId id) {
    const auto [copy, is_new] = copies.try_emplace(id);
    if (is_new) copy->second = alone.add(graph.tensors[id]);
    if (is_new && !graph.tensors[id].is_constant()) alone.inputs.push_back(copy->second);
    return copy->second;
  });
  for (TensorId& id : alone.nodes[0].outputs) id = alone.add(graph.tensors[id]);
  alone.outputs = alone.nodes[0].outputs;
  return alone;
}

}  // namespace linnet
