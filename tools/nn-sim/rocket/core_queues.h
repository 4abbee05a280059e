// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "backends/npu/rocket/registers.h"
#include "tools/nn-sim/kernel.h"
#include "tools/nn-sim/stats.h"

namespace linnet::sim::rk3588 {

// Which core a driver would give each job. The simulator still runs them one after the other.
class CoreQueues {
 public:
  // The first core with the least work queued.
  int least_loaded(const Kernel& kernel) {
    std::erase_if(waiting_, [&](const Waiting& job) { return kernel.signalled(job.fence); });
    std::array<int64_t, rocket::kCores> loads = {};
    for (const Waiting& job : waiting_) loads[job.core] += job.load;
    return static_cast<int>(std::ranges::min_element(loads) - loads.begin());
  }

  // Records the core of the job that was submitted last.
  void add(const Kernel& kernel, int core, int64_t load) {
    waiting_.push_back({kernel.latest_fence(), core, load});
    count_job_on_core(core);
  }

 private:
  struct Waiting {
    Fence fence;
    int core;
    int64_t load;
  };

  std::vector<Waiting> waiting_;
};

}  // namespace linnet::sim::rk3588
