// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <pthread.h>

#include <csignal>
#include <ctime>
#include <initializer_list>

namespace linnet {

// While it lives, this thread's writes to a broken pipe or past RLIMIT_FSIZE just fail. Otherwise
// they raise a signal that kills the host, whose handlers are not ours to change.
class QuietWrites {
 public:
  QuietWrites() {
    sigemptyset(&ours_);
    sigaddset(&ours_, SIGPIPE);
    sigaddset(&ours_, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &ours_, &previous_);
    sigset_t pending;
    sigpending(&pending);
    for (const int number : {SIGPIPE, SIGXFSZ}) {
      if (sigismember(&pending, number) == 1) sigdelset(&ours_, number);
    }
  }
  QuietWrites(const QuietWrites&) = delete;
  QuietWrites& operator=(const QuietWrites&) = delete;
  ~QuietWrites() {
    const timespec at_once{};
    while (sigtimedwait(&ours_, nullptr, &at_once) > 0) continue;
    pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
  }

 private:
  sigset_t ours_;  // Leaves out signals that were already pending, which are the host's.
  sigset_t previous_;
};

}  // namespace linnet
