#pragma once

#include <vector>

#include "runtime/graph/graph.h"

namespace linnet {

// A graph after the passes that need no shapes. Each of its calls has its own copy of the callee,
// which reads the call's constant arguments as constants: converters pass weights that way.
struct CallTree {
  int source;  // In Model::graphs.
  // The Subgraphs attributes of its nodes are indices into `callees`.
  Graph graph;
  std::vector<CallTree> callees = {};
  // It or a callee reads or assigns a variable.
  bool uses_variables = false;
};

struct CallTreeOptions {
  // Rewrites of positions and loops add small operations that accelerators lack.
  bool has_cpu = true;
  bool keeps_names = false;
};

// The model must be valid.
CallTree build_call_tree(const Model& model, int entry, const CallTreeOptions& options = {});

}  // namespace linnet
