// SPDX-License-Identifier: Apache-2.0

// The one place that knows which operations have a fused activation, and in which attributes.
#pragma once

#include "runtime/graph/graph.h"
#include "runtime/ops/attributes.h"

namespace linnet {

// The clamp on a node's result. None for an operation that cannot have one.
Activation fused_activation(const Node& node);

// Returns false if the operation cannot have a fused activation, or the node has one already.
bool fuse_activation(Node& node, Activation activation);

// Leaves the node without a fused activation.
void remove_activation(Node& node);

// What RELU, RELU1 or RELU6 would be if it were fused. None for other operations.
Activation as_activation(Op op);

}  // namespace linnet
