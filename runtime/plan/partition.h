// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>
#include <vector>

#include "runtime/graph/topology.h"
#include "runtime/plan/options.h"

namespace linnet {

// Why a device that would have been preferred does not run a node.
struct Refusal {
  int operation;  // Node::origin.
  Op op;
  const Device* device;
  std::string reason;
};

// A region's estimated cost per run, as far as shapes are known.
struct RegionCost {
  // Includes the launch and the transfers. Where linnet-cpu has no rival but the reference device,
  // it is estimated only if a report is wanted.
  double ns = 0;
  // Copied to an accelerator, and back.
  int64_t bytes_in = 0;
  int64_t bytes_out = 0;
};

// The nodes of one future partition.
struct Region {
  // Null for a single node that the runtime runs itself.
  const Device* device;
  std::vector<int> nodes;  // Ascending.
  RegionCost cost = {};
};

struct Partitioning {
  // In topological order.
  std::vector<Region> regions;
  std::vector<Refusal> refusals;
  // The refusals of orphans: nodes that none of the chosen devices takes. They go to the reference
  // device.
  std::vector<Refusal> orphans;
};

// Gives each node a device and forms the largest regions that leave no cycle. Unless the devices
// were named, an accelerator keeps only the part of each region that saves most time, launch and
// transfers included. The CPU gets the rest, which may be all.
Partitioning partition(const Graph& graph, const Topology& topology, const CompileOptions& options);

}  // namespace linnet
