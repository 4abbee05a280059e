// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/profile.h"

#include <map>

#include "runtime/abi/hosting.h"
#include "runtime/ops/op.h"
#include "tools/nn-bench/measure.h"

namespace linnet::bench {
namespace {

constexpr size_t kMostRuns = 50;

LayerProfile describe_layer(const LayerTime& call, const Graph& partition) {
  LayerProfile layer{.device = call.device != nullptr ? call.device->info().name : "linnet-cpu",
                     .kernel = call.kernel,
                     .operations = call.operations};
  std::vector<int>& operations = layer.operations;
  std::sort(operations.begin(), operations.end());
  operations.erase(std::unique(operations.begin(), operations.end()), operations.end());
  for (const Node& node : partition.nodes) {
    if (!operations.empty() && node.origin == operations.back()) {
      layer.output = partition.output_of(node).name;
    }
  }
  return layer;
}

}  // namespace

// Each layer's time is its median over several runs. The trace, calls and MACs are the last run's.
Status profile(Replica& replica, Trial& trial) {
  // The first run may do what no other does, such as initialising variables.
  LINNET_TRY(replica.run({}));

  // A layer is keyed by its partition and its index there, so that a loop's iterations add up.
  std::map<std::pair<const Graph*, size_t>, size_t> indices;
  std::vector<LayerTime> calls;
  const Graph after_the_last;  // For delegates and string operators, which are in no partition.
  std::optional<Clock::time_point> start;
  const size_t runs = std::min(trial.timing.steady.sorted().size(), kMostRuns);
  std::vector<std::vector<double>> times;
  for (size_t run = 0; run < runs; ++run) {
    const auto account = [&](const Graph& partition) {
      for (size_t place = 0; place < calls.size(); ++place) {
        const LayerTime& call = calls[place];
        const auto [entry, is_new] = indices.try_emplace({&partition, place}, times.size());
        const size_t index = entry->second;
        if (is_new) {
          trial.layers.push_back(describe_layer(call, partition));
          times.emplace_back(runs);
        }
        const double duration = microseconds(call.end - call.start);
        times[index][run] += duration;
        if (run + 1 < runs) continue;
        start = start.value_or(call.start);
        trial.trace.push_back({index, microseconds(call.start - *start), duration});
        trial.layers[index].macs += call.macs;
        ++trial.layers[index].calls;
      }
      calls.clear();
    };
    const auto inspect = [&](const Device& device, const Graph& partition, const RunContext&) {
      // A device may run another device's kernels, so credit the partition's own device.
      for (LayerTime& call : calls) {
        if (call.device != nullptr && call.device != &applied_delegates()) call.device = &device;
      }
      account(partition);
      return Status();
    };
    LINNET_TRY(replica.run({.profile = &calls, .inspect = inspect}));
    account(after_the_last);
  }
  for (size_t i = 0; i < times.size(); ++i) {
    trial.layers[i].time = Distribution(std::move(times[i])).median();
  }
  return {};
}

}  // namespace linnet::bench
