// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <sched.h>

#include "runtime/base/futex.h"

namespace linnet {

inline void relax_processor() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Spins while the word has that value, and returns false if it still has after `timeout`. After
// `yield_after` it calls sched_yield between polls, as the awaited thread may be queued on this
// core.
inline bool spin_while(const Futex& word, uint32_t value, std::chrono::microseconds timeout,
                       std::chrono::microseconds yield_after) {
  constexpr int kSpinsPerClockRead = 64;
  std::chrono::steady_clock::time_point start;
  for (int round = 0;; ++round) {
    for (int spin = 0; spin < kSpinsPerClockRead; ++spin) {
      if (word.load(std::memory_order_acquire) != value) return true;
      relax_processor();
    }
    const auto now = std::chrono::steady_clock::now();
    if (round == 0) start = now;
    if (now - start > timeout) return false;
    if (now - start >= yield_after) sched_yield();
  }
}

}  // namespace linnet
