// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <vector>

#include "runtime/ops/cost.h"

namespace linnet {

// The operations and multiply-adds of some nodes, for reports and profiles.
struct Tally {
  // Values of Node::origin.
  std::vector<int> operations;
  int64_t macs = 0;

  void add(const Graph& graph, const Node& node) {
    if (node.origin >= 0) operations.push_back(node.origin);
    macs += count_macs(graph, node);
  }
};

inline Tally tally_of(const Graph& graph) {
  Tally tally;
  for (const Node& node : graph.nodes) tally.add(graph, node);
  return tally;
}

}  // namespace linnet
