// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/background.h"

#include <algorithm>
#include <array>
#include <optional>

#include "runtime/base/cores.h"
#include "runtime/base/futex.h"
#include "runtime/base/mutex.h"
#include "runtime/base/scheduling.h"
#include "runtime/base/thread.h"
#include "runtime/nnapi/call.h"

namespace linnet::nnapi {
namespace {

// The mailbox through which a background thread gets its next task. It lives on that thread's
// stack.
class Runner {
 public:
  size_t key() const { return key_; }

  // Null ends the thread.
  void give(BackgroundTask* task) {
    task_ = task;
    has_task_ = 1;
    futex_wake_all(has_task_);
  }
  BackgroundTask* take(bool may_spin) {
    if (may_spin) spin_briefly_while(has_task_, 0);
    while (has_task_.exchange(0) == 0) futex_wait(has_task_, 0);
    return task_;
  }
  void stop() {
    const pthread_t thread = thread_;
    give(nullptr);
    pthread_join(thread, nullptr);
  }

 private:
  const pthread_t thread_ = pthread_self();
  const size_t key_ = scheduling_key(allowed_cpus());
  Futex has_task_ = 0;
  BackgroundTask* task_ = nullptr;
};

// The pool of background threads that are waiting for a task.
class IdleRunners {
 public:
  // At exit or dlclose.
  ~IdleRunners() {
    if (mutex_.is_abandoned()) return;
    while (Runner* runner = take(std::nullopt)) runner->stop();
  }

  // Removes the most recently idle thread with this scheduling key, or with any key if none is
  // given. Null if there is no such thread.
  Runner* take(std::optional<size_t> key) {
    const std::lock_guard lock(mutex_);
    clear_after_fork();
    for (Runner*& runner : latest_first_) {
      if (runner != nullptr && (!key || runner->key() == *key)) {
        return std::exchange(runner, nullptr);
      }
    }
    return nullptr;
  }

  // If the pool was full, returns the evicted thread, for the caller to stop. Otherwise null.
  Runner* add(Runner* runner) {
    const std::lock_guard lock(mutex_);
    clear_after_fork();
    for (Runner*& place : latest_first_) {
      if (runner != nullptr) std::swap(place, runner);
    }
    return runner;
  }

 private:
  // A forked child inherits the pool, but not its threads.
  void clear_after_fork() {
    if (std::exchange(generation_, fork_generation()) != fork_generation()) latest_first_ = {};
  }

  Mutex mutex_;
  uint32_t generation_ = 0;
  std::array<Runner*, 8> latest_first_{};
};

constinit IdleRunners idle_runners;

void* serve(void* first_task) {
  pthread_setname_np(pthread_self(), "linnet-async");
  Runner self;
  for (auto* task = static_cast<BackgroundTask*>(first_task); task != nullptr;) {
    const bool may_spin = task->may_spin;
    task->run();
    // Rejoin the pool before waking the caller, so that its next task reuses this thread, and a
    // dlclose that follows stops it.
    Runner* surplus = idle_runners.add(&self);
    task->announce_end();
    if (surplus != nullptr) surplus->stop();
    task = self.take(may_spin);
  }
  return nullptr;
}

}  // namespace

Status run_in_background(BackgroundTask& task) {
  if (Runner* runner = idle_runners.take(scheduling_key(allowed_cpus()))) {
    runner->give(&task);
    return {};
  }
  pthread_t thread{};
  const int problem = start_thread(thread, serve, &task);
  return problem == 0 ? Status() : system_failure("a thread cannot be started", problem);
}

}  // namespace linnet::nnapi
