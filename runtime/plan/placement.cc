// SPDX-License-Identifier: Apache-2.0

#include <memory_resource>
#include <unordered_map>

#include "runtime/ops/tally.h"
#include "runtime/plan/report.h"

namespace linnet {

void Placement::append(const Placement& other) {
  partitions.insert(partitions.end(), other.partitions.begin(), other.partitions.end());
  refusals.insert(refusals.end(), other.refusals.begin(), other.refusals.end());
  orphans.insert(orphans.end(), other.orphans.begin(), other.orphans.end());
  provisional |= other.provisional;
}

Placement placement_of(const Graph& graph, const Partitioning& partitioning) {
  Placement placement{{}, partitioning.refusals, partitioning.orphans};
  for (const Region& region : partitioning.regions) {
    if (region.device == nullptr) continue;
    Tally tally;
    for (const int index : region.nodes) tally.add(graph, graph.nodes[index]);
    placement.partitions.push_back(
        {region.device, std::move(tally.operations), tally.macs, region.cost});
  }
  return placement;
}

void account_for_every_operation(const Graph& source, const Device& default_device,
                                 Placement& placement) {
  std::vector<Placement::Partition>& partitions = placement.partitions;
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<int, size_t> home(&memory);
  // An operation that was split over devices is listed under the reference device, which takes most
  // of its time.
  for (const bool is_reference : {true, false}) {
    for (size_t index = 0; index < partitions.size(); ++index) {
      if ((partitions[index].device == &reference_device()) != is_reference) continue;
      for (const int operation : std::exchange(partitions[index].operations, {})) {
        if (home.try_emplace(operation, index).second)
          partitions[index].operations.push_back(operation);
      }
    }
  }
  const auto join = [&](const Node& node, size_t index) {
    if (node.origin >= 0 && home.try_emplace(node.origin, index).second) {
      partitions[index].operations.push_back(node.origin);
    }
  };
  const auto join_neighbour = [&](const Node& node, int neighbour) {
    if (neighbour == kNoNode) return;
    if (const auto found = home.find(source.nodes[neighbour].origin); found != home.end()) {
      join(node, found->second);
    }
  };
  const Topology topology(source);
  for (const Node& node : source.nodes) {
    for_each_read(node, [&](TensorId id) { join_neighbour(node, topology.producer(id)); });
  }
  for (auto node = source.nodes.rbegin(); node != source.nodes.rend(); ++node) {
    for (const TensorId id : node->outputs) {
      for (const int reader : topology.readers(id)) join_neighbour(*node, reader);
    }
  }
  if (partitions.empty() && !source.nodes.empty()) partitions.push_back({&default_device, {}, 0});
  for (const Node& node : source.nodes) join(node, 0);
  for (Placement::Partition& partition : partitions) {
    // The operations are nearly sorted already, which is a slow case for std::sort.
    std::stable_sort(partition.operations.begin(), partition.operations.end());
  }
  std::erase_if(placement.refusals, [](const Refusal& refusal) { return refusal.operation < 0; });
}

}  // namespace linnet
