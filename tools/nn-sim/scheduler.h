// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "tools/nn-sim/buffer.h"
#include "tools/nn-sim/faults.h"

namespace linnet::sim {

struct Job {
  // These stay alive until the job has finished. Only those listed get its fence.
  std::vector<std::shared_ptr<Buffer>> reads;
  std::vector<std::shared_ptr<Buffer>> writes;
  // Runs later, on another thread and without the kernel's lock. An error is printed, and the fence
  // signals as if all were well, as it does with both drivers.
  std::function<Status(const JobFaults&)> run;
};

// Runs jobs in order on a background thread, and signals their fences. Callers hold the lock.
class Scheduler {
 public:
  explicit Scheduler(std::mutex& lock) : lock_(lock) {}

  void push(Job job, const JobFaults& faults);
  bool signalled(Fence fence) const { return fence <= finished_; }
  Fence latest() const { return submitted_; }

  // Returns 0, -EBUSY if the deadline (on CLOCK_MONOTONIC) had already passed, or -ETIMEDOUT. Only
  // a hung job times out: a program should not see that the simulator is slower than an NPU.
  int wait(Fence fence, int64_t deadline_ns);
  void wait(Fence fence);

  // A descriptor that polls as readable once the fence has signalled, or a negated error number.
  int create_sync_file(Fence fence);
  Fence fence_of(int sync_file) const;
  static bool is_sync_file(int descriptor);

  // In the child of a fork, which has none of the threads that were waiting.
  void forget_waiters() { new (&progress_) std::condition_variable_any; }

 private:
  struct QueuedJob {
    Job job;
    JobFaults faults;
  };
  struct PendingSyncFile {
    Fence fence;
    FileId id;
    int signalling_end;
  };

  void start_thread();
  void run_queue();

  std::mutex& lock_;
  std::condition_variable_any progress_;
  std::deque<QueuedJob> queue_;  // The first one is running.
  std::vector<PendingSyncFile> sync_files_;
  Fence submitted_ = 0;
  Fence finished_ = 0;
};

}  // namespace linnet::sim
