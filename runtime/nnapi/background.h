// SPDX-License-Identifier: Apache-2.0

// The threads that run asynchronous executions.
#pragma once

#include "runtime/base/spin.h"
#include "runtime/base/status.h"

namespace linnet::nnapi {

// Waking a thread takes longer than running a small model. So the background thread and the waiting
// caller both spin for about one wake-up's time before they sleep.
inline void spin_briefly_while(const Futex& word, uint32_t value) {
  spin_while(word, value, std::chrono::microseconds(40), {});
}

class BackgroundTask {
 public:
  explicit BackgroundTask(bool may_spin) : may_spin(may_spin) {}

  virtual void run() noexcept = 0;
  // Wakes the waiters, which may then destroy the task. Called after `run`, when the thread is back
  // in the pool.
  virtual void announce_end() noexcept = 0;

  const bool may_spin;

 protected:
  ~BackgroundTask() = default;
};

// Gives the task a thread to itself, with the caller's priority and affinity. A few threads are
// kept for later tasks, until the library is unloaded.
Status run_in_background(BackgroundTask& task);

}  // namespace linnet::nnapi
