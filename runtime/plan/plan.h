#pragma once

#include <memory>
#include <vector>

#include "runtime/base/mutex.h"
#include "runtime/plan/arena.h"
#include "runtime/plan/report.h"

namespace linnet {

class Fallback;

// A partition on a device, or one node that the runtime runs itself.
struct Step {
  const Device* device = nullptr;
  std::unique_ptr<const Executable> executable = {};
  // Its inputs and outputs are those of the step, as tensors of the plan.
  Node node = {};
  // The partition, if CompileOptions::keep_graphs.
  std::unique_ptr<const Graph> graph = {};
  // For an accelerator that the user did not name.
  std::shared_ptr<Fallback> fallback = {};
};

// A stage compiled for one set of shapes. Immutable, and shared by all executions.
struct Plan {
  // Tensors, inputs and outputs; the nodes have become steps.
  Graph graph;
  std::vector<Step> steps;
  // Offsets of the tensors between steps, then of each step's workspace.
  ArenaLayout arena;
  // Per output: whether the caller supplies its buffer. Otherwise it is a constant, an input, an
  // earlier output, or of a dynamic shape.
  std::vector<bool> needs_buffer;
  Placement placement;
};

// Optimises, partitions and compiles a resolved graph.
Result<Plan> make_plan(Graph graph, const CompileOptions& options, bool relaxed);

// Plans a step's partition for the other devices, once its own has failed. Thread-safe.
class Fallback {
 public:
  Fallback(Graph partition, CompileOptions options, bool relaxed)
      : partition_(std::move(partition)), options_(std::move(options)), relaxed_(relaxed) {}

  FailedDevices& failed_devices() const { return *options_.failed_devices; }
  Result<std::shared_ptr<const Plan>> plan();

 private:
  const Graph partition_;
  const CompileOptions options_;
  const bool relaxed_;
  Mutex mutex_;
  std::shared_ptr<const Plan> plan_;
};

}  // namespace linnet
