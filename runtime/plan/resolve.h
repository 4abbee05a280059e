// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/graph/graph.h"

namespace linnet {

// Options for constant folding, which runs on the reference kernels.
struct Folding {
  // Plans share large results through this store. May be null.
  WeightStore* weights = nullptr;
  // Per tensor, or null: whether a large result is left for the devices to compute instead of being
  // folded. The reference kernels are too slow to build, say, an attention mask for each new
  // length.
  const std::vector<bool>* may_defer = nullptr;
};

// Folds the nodes that read only constants. The DEQUANTIZE of a float16 constant is dropped
// instead, if only convolutions, GEMMs and lookups read it: they get the float16 weights. A node
// that fails is left for `resolve` to report.
void fold_constants(Graph& graph, const Folding& folding = {});

// Makes a stage ready for devices, given static input shapes and constant shape inputs: decodes
// late attributes, turns NCHW nodes into NHWC ones between transposes, runs the shape rules, and
// folds nodes whose results are known or empty.
Status resolve(Graph& graph, const Folding& folding = {});

// Whether the node's inputs have static shapes, and those that its shape rule reads are constants.
bool is_resolvable(const Graph& graph, const Node& node);

// As `resolve`, for one such node, which need not be in the graph. Gives the nodes left to run.
Result<std::vector<Node>> resolve_node(Graph& graph, Node node);

}  // namespace linnet
