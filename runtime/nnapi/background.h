#pragma once

#include "runtime/base/status.h"

namespace linnet::nnapi {

class BackgroundTask {
 public:
  virtual void run() noexcept = 0;
  // Tells whoever waits, who may then destroy the task. By now the thread can take another.
  virtual void announce_end() noexcept = 0;

 protected:
  ~BackgroundTask() = default;
};

// Gives the task a thread to itself, with the caller's priority and affinity. A few threads are
// kept for later tasks, until the library is unloaded.
Status run_in_background(BackgroundTask& task);

}  // namespace linnet::nnapi
