// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <vector>

#include "runtime/graph/graph.h"
#include "runtime/ops/attributes.h"

namespace linnet {

// Runs a model node by node on the reference kernels. It has no passes and no plans, and each value
// has memory of its own, so it serves as an oracle for the real runtime. Values are constant
// tensors.
class PlainInterpreter {
 public:
  using Values = std::vector<Tensor>;

  explicit PlainInterpreter(const Model& model)
      : model_(model), variables_(model.variables), was_called_(model.graphs.size()) {}

  Result<Values> run(int graph, const Values& inputs);
  void reset_variables() { variables_ = model_.variables; }

 private:
  Result<Values> run_node(const Graph& graph, const Node& node, Values operands);
  Result<Values> run_loop(const Subgraphs& graphs, Values operands);
  Result<Values> read_variable(int index) const;

  const Model& model_;
  Values variables_;
  std::vector<bool> was_called_;
};

}  // namespace linnet
