// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <vector>

#include "runtime/graph/graph.h"

namespace linnet {

// Constant folding: runs resolved nodes on the reference kernels, and makes their outputs
// constants.
class ConstantFolder {
 public:
  ConstantFolder(Graph& graph, WeightStore* weights) : graph_(graph), weights_(weights) {}

  // The node's inputs are constants, or it reads only their shapes.
  Status fold(const Node& node);

 private:
  Status compute(const Node& node);
  Status compute_once(const Node& node);

  Graph& graph_;
  WeightStore* weights_;
  std::vector<Value> values_;  // Per tensor.
};

}  // namespace linnet
