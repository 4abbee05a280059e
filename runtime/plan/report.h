// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>
#include <vector>

#include "runtime/plan/partition.h"

namespace linnet {

// Which device runs each operation of one graph. Operations are numbered as in the caller's model.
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

// Lists each operation of `source` in exactly one partition. One that was folded or fused, or that
// the runtime runs, goes to the partition of a neighbouring node, or else to the first partition.
// If there is none, one is made for `default_device`.
void account_for_every_operation(const Graph& source, const Device& default_device,
                                 Placement& placement);

// What LINNET_REPORT shows; see docs/settings.md.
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
