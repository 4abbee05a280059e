// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <vector>

#include "runtime/graph/graph.h"

namespace linnet {

// A graph after the passes that need no shapes, with the subgraphs that it calls. Each call site
// has its own copy of the callee, into which its constant arguments are propagated: converters pass
// weights as arguments.
struct CallTree {
  int source;  // In Model::graphs.
  // The Subgraphs attributes of its nodes are indices into `callees`.
  Graph graph;
  std::vector<CallTree> callees = {};
  // The graph or a callee reads or assigns a variable.
  bool uses_variables = false;
};

struct CallTreeOptions {
  // Enables make_positions_data and hoist_invariants, which add small operations that accelerators
  // lack.
  bool has_cpu = true;
  bool keeps_names = false;
};

// The model must be valid.
CallTree build_call_tree(const Model& model, int entry, const CallTreeOptions& options = {});

}  // namespace linnet
