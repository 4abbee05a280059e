#pragma once

#include <optional>

#include "backends/npu/rocket/uapi.h"
#include "tools/nn-sim/faults.h"
#include "tools/nn-sim/rocket/task.h"
#include "tools/nn-sim/stats.h"

namespace linnet::sim::rk3588 {

// Weights that lie whole in the CBUF.
struct ResidentWeights {
  uint32_t address;
  int64_t bytes;
  int banks;

  bool operator==(const ResidentWeights&) const = default;
};

// One of the NPU's cores, for the length of one job: nothing tells what it ran before.
class Core {
 public:
  Core(Memory& memory, const JobFaults& faults) : memory_(memory), faults_(faults) {}

  // Refuses what a board would get wrong or hang on, and what the simulator does not understand.
  Status run(const Task& task);
  const Work& work() const { return work_; }

 private:
  Memory& memory_;
  JobFaults faults_;
  std::optional<ResidentWeights> resident_;
  Work work_;
};

}  // namespace linnet::sim::rk3588
