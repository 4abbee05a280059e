#pragma once

#include "runtime/graph/graph.h"

namespace linnet {

// How nodes that read only constants are computed, which the reference device does.
struct Folding {
  // Large results are shared through it. May be null.
  WeightStore* weights = nullptr;
  // Per tensor, or null: whether to leave its node to the devices if the result is large. The
  // reference is too slow to make a mask anew for each length.
  const std::vector<bool>* may_defer = nullptr;
};

// Folds the nodes that read only constants. Where only convolutions, GEMMs and lookups read a
// float16 constant's DEQUANTIZE, they get the constant itself instead. A node that fails is left
// for `resolve` to report.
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
