// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/partition.h"

#include <cmath>
#include <numeric>
#include <queue>
#include <set>

#include "runtime/device/host_device.h"
#include "runtime/ops/table.h"
#include "runtime/plan/failures.h"

namespace linnet {
namespace {

struct Offer {
  const Device* device = nullptr;
  double ns = INFINITY;
};

// The device for one node, and the CPU device to use if the accelerator does not pay.
struct Choice {
  Offer best;
  Offer best_cpu;
};

// A node's cost on a device, or the refusal. A CPU's cost is skipped if nothing would use it.
Result<double> estimate_on(const Device& device, const Graph& graph, const Node& node,
                           const CompileOptions& options) {
  if (options.failed_devices != nullptr && device.info().kind != DeviceKind::kCpu) {
    LINNET_TRY(options.failed_devices->check(device));
  }
  const auto* host = dynamic_cast<const HostDevice*>(&device);
  if (host == nullptr) return device.estimate(graph, node);
  const auto is_rival = [&](const Device* other) {
    return other != &device && other != &reference_device();
  };
  const bool is_reported = !options.settings.report.empty() || options.keep_graphs;
  if (is_reported || std::ranges::any_of(options.devices, is_rival))
    return host->estimate_with(graph, node, options.settings);
  LINNET_TRY(host->check_node(graph, node));
  return 0.0;
}

// An accelerator gets even a node that the CPU would do sooner, since splitting its region would
// cost a launch and two transfers. trim_region later judges each region as a whole.
Choice choose_device(const Graph& graph, const Node& node, const CompileOptions& options,
                     Partitioning& result) {
  Choice choice;
  if (has_trait(node, kRunByRuntime)) return choice;
  const size_t earlier_refusals = result.refusals.size();
  for (const Device* device : options.devices) {
    const bool is_fallback = options.devices_named || device == &reference_device();
    if (is_fallback && choice.best_cpu.device != nullptr) break;
    const Result<double> ns = estimate_on(*device, graph, node, options);
    if (!ns.ok()) {
      result.refusals.push_back({node.origin, node.op, device, ns.status().message()});
      continue;
    }
    Offer& rival = device->info().kind == DeviceKind::kCpu ? choice.best_cpu : choice.best;
    if (*ns < rival.ns) rival = {device, *ns};
    if (options.devices_named) break;
  }
  if (choice.best.device == nullptr) choice.best = choice.best_cpu;
  if (choice.best.device == nullptr) {
    choice.best = {&reference_device(), 0};
    result.orphans.insert(result.orphans.end(), result.refusals.begin() + earlier_refusals,
                          result.refusals.end());
  }
  return choice;
}

// Groups the nodes into regions by a greedy topological sort, which stays with one device for as
// long as that has a node whose inputs are ready. Stateful nodes keep their order.
std::vector<Region> form_regions(const Graph& graph, const Topology& topology,
                                 const std::vector<Choice>& choices) {
  const int count = static_cast<int>(graph.nodes.size());
  const auto is_with_first = [&](const Choice& choice) {
    return choice.best.device != nullptr && choice.best.device == choices[0].best.device;
  };
  if (count > 0 && std::all_of(choices.begin(), choices.end(), is_with_first)) {
    std::vector<Region> whole(1, {choices[0].best.device, {}});
    whole[0].nodes.resize(count);
    std::iota(whole[0].nodes.begin(), whole[0].nodes.end(), 0);
    return whole;
  }
  std::vector<int> awaited(count);
  std::vector<int> next_stateful(count, kNoNode);
  for (int index = 0, previous = kNoNode; index < count; ++index) {
    for_each_read(graph.nodes[index], [&](TensorId id) {
      if (topology.producer(id) != kNoNode) ++awaited[index];
    });
    if (!has_trait(graph.nodes[index], kStateful)) continue;
    if (previous != kNoNode) {
      next_stateful[previous] = index;
      ++awaited[index];
    }
    previous = index;
  }

  std::priority_queue<int, std::vector<int>, std::greater<>> waiting;
  std::vector<std::pair<const Device*, std::vector<int>>> ready_by_device;
  const auto ready_on = [&](const Device* device) -> std::vector<int>& {
    for (auto& [owner, nodes] : ready_by_device) {
      if (owner == device) return nodes;
    }
    return ready_by_device.emplace_back(device, std::vector<int>()).second;
  };
  const auto make_ready = [&](int index) {
    waiting.push(index);
    ready_on(choices[index].best.device).push_back(index);
  };
  for (int index = 0; index < count; ++index) {
    if (awaited[index] == 0) make_ready(index);
  }

  std::vector<Region> regions;
  std::vector<bool> placed(count);
  while (!waiting.empty()) {
    const int first = waiting.top();
    waiting.pop();
    if (placed[first]) continue;
    Region region{choices[first].best.device, {}};
    // A node that the runtime runs is a region of its own. All such nodes are stateful, so at most
    // one is ready at a time.
    while (!ready_on(region.device).empty() && (region.device != nullptr || region.nodes.empty())) {
      const int index = ready_on(region.device).back();
      ready_on(region.device).pop_back();
      region.nodes.push_back(index);
      placed[index] = true;
      for (const TensorId id : graph.nodes[index].outputs) {
        for (const int reader : topology.readers(id)) {
          if (--awaited[reader] == 0) make_ready(reader);
        }
      }
      const int next = next_stateful[index];
      if (next != kNoNode && --awaited[next] == 0) make_ready(next);
    }
    std::sort(region.nodes.begin(), region.nodes.end());
    regions.push_back(std::move(region));
  }
  return regions;
}

// For each position in a region's list of nodes: the bytes to copy to the accelerator if its part
// started there, and the bytes to copy back if its part ended there.
struct Crossings {
  std::vector<double> entering;
  std::vector<double> leaving;
};

Crossings crossings_of(const Graph& graph, const Topology& topology, const Region& region) {
  const int count = static_cast<int>(region.nodes.size());
  const auto position_of = [&](int node) {
    const auto found = std::lower_bound(region.nodes.begin(), region.nodes.end(), node);
    const bool is_inside = found != region.nodes.end() && *found == node;
    return is_inside ? static_cast<int>(found - region.nodes.begin()) : -1;
  };
  std::set<TensorId> touched;
  for (const int index : region.nodes) {
    for_each_read(graph.nodes[index], [&](TensorId id) { touched.insert(id); });
    touched.insert(graph.nodes[index].outputs.begin(), graph.nodes[index].outputs.end());
  }
  // Collects the differences between neighbouring positions, which prefix sums then turn into
  // totals.
  Crossings bytes{std::vector<double>(count + 2), std::vector<double>(count + 2)};
  for (const TensorId id : touched) {
    const Tensor& tensor = graph.tensors[id];
    if (tensor.is_constant() || !tensor.shape.is_static()) continue;
    const int made = position_of(topology.producer(id));
    int last_read = made;
    bool is_needed_outside = topology.is_output(id);
    for (const int reader : topology.readers(id)) {
      last_read = std::max(last_read, position_of(reader));
      is_needed_outside |= position_of(reader) < 0;
    }
    const auto size = static_cast<double>(tensor.bytes());
    bytes.entering[made + 1] += size;
    bytes.entering[last_read + 1] -= size;
    if (made < 0) continue;
    bytes.leaving[made + 1] += size;
    bytes.leaving[is_needed_outside ? count + 1 : last_read + 1] -= size;
  }
  std::partial_sum(bytes.entering.begin(), bytes.entering.end(), bytes.entering.begin());
  std::partial_sum(bytes.leaving.begin(), bytes.leaving.end(), bytes.leaving.begin());
  return bytes;
}

// Leaves an accelerator the contiguous range of its region's nodes that saves most time, launch and
// transfers included, and gives the rest to the CPU. The range may be all of the region, or empty.
// Returns whether any node has changed device.
bool trim_region(const Graph& graph, const Topology& topology, const Region& region,
                 std::vector<Choice>& choices, Partitioning& result) {
  if (region.device == nullptr || region.device->info().kind == DeviceKind::kCpu) return false;
  const DeviceInfo& info = region.device->info();
  const Crossings bytes = crossings_of(graph, topology, region);
  const size_t count = region.nodes.size();
  std::vector<double> on_accelerator(count + 1);
  std::vector<double> on_cpu(count + 1);
  for (size_t i = 0; i < count; ++i) {
    const Choice& choice = choices[region.nodes[i]];
    if (choice.best_cpu.device == nullptr) return false;
    on_accelerator[i + 1] = on_accelerator[i] + choice.best.ns;
    on_cpu[i + 1] = on_cpu[i] + choice.best_cpu.ns;
  }
  // The time of the whole region, if the nodes in [first, last) run on the accelerator.
  const auto total_ns = [&](size_t first, size_t last) {
    return on_cpu[count] - on_cpu[last] + on_cpu[first] + on_accelerator[last] -
           on_accelerator[first] + info.launch_ns +
           (bytes.entering[first] + bytes.leaving[last]) * info.transfer_ns_per_byte;
  };
  size_t first = 0;
  size_t last = count;
  for (size_t end = 1, start = 0; end <= count; ++end) {
    if (total_ns(end - 1, end) < total_ns(start, end)) start = end - 1;
    if (total_ns(start, end) < total_ns(first, last)) std::tie(first, last) = std::pair(start, end);
  }
  const bool pays = total_ns(first, last) <= on_cpu[count];
  if (pays && last - first == count) return false;
  const std::string reason = cat("its region would take ", std::ceil(total_ns(0, count) / 1e3),
                                 " us with launch and transfers, against ",
                                 std::ceil(std::min(total_ns(first, last), on_cpu[count]) / 1e3),
                                 pays ? " us with this end of it on the CPU" : " us on the CPU");
  for (size_t i = 0; i < count; ++i) {
    if (pays && i >= first && i < last) continue;
    const Node& node = graph.nodes[region.nodes[i]];
    result.refusals.push_back({node.origin, node.op, region.device, reason});
    choices[region.nodes[i]].best = choices[region.nodes[i]].best_cpu;
  }
  return true;
}

RegionCost cost_of(const Graph& graph, const Topology& topology, const Region& region,
                   const std::vector<Choice>& choices) {
  RegionCost cost;
  if (region.device == nullptr) return cost;
  for (const int node : region.nodes) cost.ns += choices[node].best.ns;
  const DeviceInfo& info = region.device->info();
  if (info.kind == DeviceKind::kCpu) return cost;
  const Crossings bytes = crossings_of(graph, topology, region);
  const double in = bytes.entering[0];
  const double out = bytes.leaving[region.nodes.size()];
  return {cost.ns + info.launch_ns + (in + out) * info.transfer_ns_per_byte,
          static_cast<int64_t>(in), static_cast<int64_t>(out)};
}

}  // namespace

Partitioning partition(const Graph& graph, const Topology& topology,
                       const CompileOptions& options) {
  Partitioning result;
  std::vector<Choice> choices;
  choices.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes)
    choices.push_back(choose_device(graph, node, options, result));
  result.regions = form_regions(graph, topology, choices);
  for (bool changed = !options.devices_named; changed;) {
    changed = false;
    for (const Region& region : result.regions) {
      changed |= trim_region(graph, topology, region, choices, result);
    }
    if (changed) result.regions = form_regions(graph, topology, choices);
  }
  for (Region& region : result.regions) region.cost = cost_of(graph, topology, region, choices);
  return result;
}

}  // namespace linnet
