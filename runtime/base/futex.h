// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>

namespace linnet {

// A word that threads can sleep on. Unlike a condition variable it keeps no list of sleepers, so a
// forked child may use or destroy it at any time.
using Futex = std::atomic<uint32_t>;

// Sleeps while the word has that value, and may wake early. False if the deadline has passed.
inline bool futex_wait(const Futex& word, uint32_t value,
                       std::optional<std::chrono::steady_clock::time_point> deadline = {}) {
  timespec timeout{};
  if (deadline) {
    const std::chrono::nanoseconds left = *deadline - std::chrono::steady_clock::now();
    if (left.count() <= 0) return false;
    timeout = {static_cast<time_t>(left.count() / std::nano::den),
               static_cast<long>(left.count() % std::nano::den)};
  }
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, deadline ? &timeout : nullptr, nullptr, 0);
  return true;
}

inline void futex_wake_all(const Futex& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT32_MAX, nullptr, nullptr, 0);
}

}  // namespace linnet
