#pragma once

#include <string>
#include <vector>

#include "runtime/plan/partition.h"

namespace linnet {

// Where one graph's operations run, numbered as the caller numbers them.
struct Placement {
  struct Partition {
    const Device* device;
    std::vector<int> operations;
    int64_t macs;
    RegionCost cost = {};
  };
  std::vector<Partition> partitions;
  std::vector<Refusal> refusals;
  std::vector<Refusal> orphans;
  // Some shapes or parameters are still to come, so this is partly a forecast.
  bool provisional = false;

  void append(const Placement& other);
};

Placement placement_of(const Graph& graph, const Partitioning& partitioning);

// Makes each operation of `source` stand in exactly one partition. One that was folded, fused or is
// run by the runtime joins a neighbour, or else `default_device`.
void account_for_every_operation(const Graph& source, const Device& default_device,
                                 Placement& placement);

struct Report {
  Placement entry;
  // The graphs that control flow reaches from the entry, by index.
  std::vector<std::pair<int, Placement>> subgraphs;
  // How often an accelerator has had to compile again, for new shapes.
  int64_t recompilations = 0;
};

std::string to_json(const Report& report);
std::string to_table(const Report& report);

// Appends a line of JSON to the file, or for "-" prints the table on standard error.
Status write_report(const Report& report, const std::string& destination);

}  // namespace linnet
