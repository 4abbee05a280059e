// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/graph/graph.h"

// A node that no lowering accepts may still be rewritten as nodes that have one.

namespace linnet::cpu {

// Fails, with the reason, if the node has no lowering even after rewriting.
Status check_node(const Graph& graph, const Node& node);

// Leaves only nodes that have a lowering. `check_node` must have accepted each.
void legalize(Graph& graph);

// Moves 1x1 convolutions ahead of the upsampling that feeds them, where they have fewer pixels.
void convolve_before_upsampling(Graph& graph);

// 8-bit tensors that are only moved need neither stored form nor slack. This makes them uint8, and
// returns those that are the graph's inputs or outputs.
std::vector<TensorId> keep_moved_bytes_raw(Graph& graph);

}  // namespace linnet::cpu
