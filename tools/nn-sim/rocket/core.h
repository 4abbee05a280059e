// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <optional>

#include "backends/npu/rocket/uapi.h"
#include "tools/nn-sim/faults.h"
#include "tools/nn-sim/rocket/task.h"
#include "tools/nn-sim/rocket/trace.h"
#include "tools/nn-sim/stats.h"

namespace linnet::sim::rk3588 {

// Weights that lie whole in the CBUF.
struct ResidentWeights {
  uint32_t address;
  int64_t bytes;
  int banks;

  bool operator==(const ResidentWeights&) const = default;
};

// One of the NPU's cores, for one job. A job may assume nothing about what the core ran before.
class Core {
 public:
  Core(Memory& memory, const JobFaults& faults, Trace& trace)
      : memory_(memory), faults_(faults), trace_(trace) {}

  // Refuses what a board would get wrong or hang on, and what the simulator does not understand.
  // Returns the task that this one links to, with a count of 0 if there is none.
  Result<Task> run(const Task& task);
  // Makes the results of all later tasks wrong.
  void corrupt_results() { faults_.wrong_operations.add(Operation::kAny); }
  const Work& work() const { return work_; }

 private:
  Memory& memory_;
  JobFaults faults_;
  Trace& trace_;
  std::optional<ResidentWeights> resident_;
  Work work_;
};

}  // namespace linnet::sim::rk3588
