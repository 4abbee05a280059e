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

// What a region is expected to cost in each run, as far as shapes are known.
struct RegionCost {
  // With the launch and the copies. For the CPU alone it is worked out only if a report is wanted.
  double ns = 0;
  // Copied to an accelerator, and back.
  int64_t bytes_in = 0;
  int64_t bytes_out = 0;
};

struct Region {
  // Null for a single node that the runtime runs itself.
  const Device* device;
  std::vector<int> nodes;  // Ascending.
  RegionCost cost = {};
};

struct Partitioning {
  // In an order in which they can run.
  std::vector<Region> regions;
  std::vector<Refusal> refusals;
  // The refusals of nodes that none of the chosen devices takes. Those go to the reference device.
  std::vector<Refusal> orphans;
};

// Gives each node a device and forms the largest regions that leave no cycle. Unless the devices
// were named, the CPU gets the ends of an accelerator's region, or all of it, where they do not pay
// for the launch and transfers.
Partitioning partition(const Graph& graph, const Topology& topology, const CompileOptions& options);

}  // namespace linnet
