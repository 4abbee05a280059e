#pragma once

#include "runtime/graph/graph.h"

// A node that no lowering accepts may still be rewritten as nodes that have one.

namespace linnet::cpu {

// The reason why linnet-cpu cannot run the node, either way.
Status check_node(const Graph& graph, const Node& node);

// Leaves only nodes that have a lowering. `check_node` must have accepted each.
void legalize(Graph& graph);

}  // namespace linnet::cpu
