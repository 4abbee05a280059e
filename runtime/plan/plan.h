// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <vector>

#include "runtime/base/mutex.h"
#include "runtime/plan/report.h"

namespace linnet {

class Fallback;

// One step of a plan: a partition that runs on `device`, or if that is null, a copy of one tensor.
struct Step {
  const Device* device = nullptr;
  // Indices into the plan's inputs, then its outputs, then its temporaries.
  std::vector<int> inputs = {};
  std::vector<int> outputs = {};
  std::unique_ptr<const Executable> executable = {};
  size_t workspace_offset = 0;
  // The partition, if CompileOptions::keep_graphs.
  std::unique_ptr<const Graph> graph = {};
  // Set if the device is an accelerator that the user did not name.
  std::shared_ptr<Fallback> fallback = {};
};

// A stage compiled for one set of shapes. Immutable, and shared by all sessions. It owns no weights
// that its model's other plans need too, and no working memory.
struct Plan {
  struct Output {
    Shape shape;
    size_t bytes;
    // If set, no step writes the output.
    std::shared_ptr<const void> constant = {};
    // The output is written over the input that its InPlaceUpdate names. Otherwise it needs its own
    // memory.
    bool is_in_place = false;
    StateLayout layout = {};
  };
  struct Temporary {
    Shape shape;
    size_t bytes;
    size_t offset = 0;
  };

  std::vector<Output> outputs;
  std::vector<Temporary> temporaries;
  std::vector<Step> steps;
  // For the temporaries and the steps' workspaces.
  size_t arena_bytes = 0;
  // Roughly the memory that the plan occupies, or SIZE_MAX if a device cannot tell.
  size_t footprint = 0;
  // Only if PlanContext::wants_placement.
  Placement placement;
};

struct PlanContext {
  const CompileOptions& options;
  bool relaxed = false;
  std::shared_ptr<WeightStore> weights = {};
  bool uses_cache_dir = true;
  bool wants_placement = true;
};

// Partitions and compiles a resolved graph. `updates` are the outputs that have an input's address;
// the plan says which of them it has accepted.
Result<Plan> make_plan(Graph graph, std::span<const InPlaceUpdate> updates,
                       const PlanContext& context);

// Compiles a step's partition for the other devices, after its accelerator has failed. Thread-safe.
class Fallback {
 public:
  Fallback(Graph partition, const PlanContext& context)
      : partition_(std::move(partition)),
        options_(context.options),
        context_{options_, context.relaxed, context.weights, context.uses_cache_dir, false} {}

  FailedDevices& failed_devices() const { return *options_.failed_devices; }
  Result<std::shared_ptr<const Plan>> plan();

 private:
  const Graph partition_;
  const CompileOptions options_;
  const PlanContext context_;
  Mutex mutex_;
  std::shared_ptr<const Plan> plan_;
};

}  // namespace linnet
