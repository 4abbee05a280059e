// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <optional>

#include "runtime/ops/axes.h"

// What move_transposes needs to run a node on tensors whose axes are stored in another order.

namespace linnet {

// Axis i of a tensor is stored as axis layout[i]. The identity is the plain layout.
using Layout = Permutation;

Permutation inverse(const Permutation& permutation);
// result[i] = outer[inner[i]]
Permutation compose(const Permutation& outer, const Permutation& inner);

inline Shape stored_shape(const Shape& shape, const Layout& layout) {
  return permuted(shape, inverse(layout));
}

// Whether both layouts put the elements in the same order, as when only axes of size 1 move.
bool same_order(const Shape& shape, const Layout& a, const Layout& b);

// How many of a node's leading inputs are "movable": they may be given in any one common layout.
// The rest are parameters. It is 0 for a node that needs the plain layout.
size_t count_movable_inputs(const Graph& graph, const Node& node);

// The following are for nodes that have movable inputs.

// The rank that the inputs' layout applies to. Broadcast inputs may have a lower one.
int movable_rank(const Graph& graph, const Node& node);

// The layout that the outputs get, if the node can run on inputs of this layout.
std::optional<Layout> layout_after(const Graph& graph, const Node& node, const Layout& inputs);

// A layout of the inputs that gives the outputs this one, if there is a clear choice.
std::optional<Layout> layout_before(const Graph& graph, const Node& node, const Layout& outputs);

// Rewrites a node's attributes and parameter tensors for inputs in this layout. Call it while the
// node still has its original inputs and outputs.
void adapt_parameters(Graph& graph, Node& node, const Layout& inputs);

}  // namespace linnet
