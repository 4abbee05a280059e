// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <pthread.h>
#include <pybind11/pybind11.h>

#include <mutex>

namespace linnet::python {

// Lets one Python thread at a time use an interpreter, which runs without the GIL. The lock is
// recursive, and must be called with the GIL held. In a forked child, it raises if a thread that no
// longer exists held it.
class SessionLock {
 public:
  static void watch_forks() {
    pthread_atfork(nullptr, nullptr, [] {
      ++forks_;
      survivor_ = PyThread_get_thread_ident();
    });
  }

  void lock() {
    const unsigned long self = PyThread_get_thread_ident();
    if (!mutex_.try_lock()) {
      if (forks_when_taken_ != forks_ && (depth_ == 0 || owner_ != survivor_)) {
        throw std::runtime_error(
            "Another thread was using this interpreter when the process forked. Make a new one in "
            "the child.");
      }
      if (depth_ == 0 || owner_ != self) {
        const pybind11::gil_scoped_release others_run;
        mutex_.lock();
      }
    }
    owner_ = self;
    forks_when_taken_ = forks_;
    ++depth_;
  }

  void unlock() {
    if (--depth_ == 0) mutex_.unlock();
  }

 private:
  static inline int forks_ = 0;
  static inline unsigned long survivor_ = 0;

  std::mutex mutex_;
  unsigned long owner_ = 0;
  int depth_ = 0;
  int forks_when_taken_ = forks_;
};

}  // namespace linnet::python
