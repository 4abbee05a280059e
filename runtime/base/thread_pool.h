// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>
#include <type_traits>

namespace linnet {

// Borrows pooled worker threads for one run of a network. They have the calling thread's priority,
// and run on the fastest of its cores. If another run holds them, or they cannot be started, the
// team is smaller and the calling thread does the remaining shares.
class ThreadTeam {
 public:
  explicit ThreadTeam(int threads) {
    if (threads > 1) acquire(threads);
  }
  ThreadTeam(const ThreadTeam&) = delete;
  ThreadTeam& operator=(const ThreadTeam&) = delete;
  ~ThreadTeam() {
    if (pool_ != nullptr) release();
  }

  // Calls task(share) once for each share in [0, shares), and returns when all are done. Share i
  // runs on the same thread each time, unless that thread is late. Tasks must not throw.
  template <typename Task>
  void run(int shares, const Task& task) {
    if (shares == 1 || pool_ == nullptr) {
      for (int share = 0; share < shares; ++share) task(share);
      return;
    }
    const Function call = [](const void* self, int share) {
      (*static_cast<const Task*>(self))(share);
    };
    constexpr bool kIsCopied = sizeof(Task) <= kCopiedBytes && std::is_trivially_copyable_v<Task>;
    dispatch(shares, call, &task, kIsCopied ? sizeof(Task) : 0);
  }

 private:
  // A task up to this size is copied into the cache line that wakes the worker, which saves a cache
  // miss.
  static constexpr size_t kCopiedBytes = 16;

  class Pool;
  using Function = void (*)(const void* context, int share);

  void acquire(int threads);
  void release();
  void dispatch(int shares, Function function, const void* context, size_t copied_bytes);

  Pool* pool_ = nullptr;
};

}  // namespace linnet
