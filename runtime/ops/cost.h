// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/graph/graph.h"

namespace linnet {

// The multiply-adds of a convolution, GEMM or recurrent layer; 0 for other operations and while
// shapes are unknown.
int64_t count_macs(const Graph& graph, const Node& node);

// The bytes that a node reads and writes, as far as their shapes are known.
int64_t count_bytes(const Graph& graph, const Node& node);

// Whether the node's attributes and all its shapes are known.
bool is_resolved(const Graph& graph, const Node& node);

}  // namespace linnet
