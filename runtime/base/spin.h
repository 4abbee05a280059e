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

// Waits without sleeping while the word has that value. False if it still has after `patience`.
// The awaited thread may be queued on this very processor, so it is offered that after `courtesy`.
inline bool spin_while(const Futex& word, uint32_t value, std::chrono::microseconds patience,
                       std::chrono::microseconds courtesy) {
  constexpr int kSpinsPerClockRead = 64;
  std::chrono::steady_clock::time_point start;
  for (int round = 0;; ++round) {
    for (int spin = 0; spin < kSpinsPerClockRead; ++spin) {
      if (word.load(std::memory_order_acquire) != value) return true;
      relax_processor();
    }
    const auto now = std::chrono::steady_clock::now();
    if (round == 0) start = now;
    if (now - start > patience) return false;
    if (now - start >= courtesy) sched_yield();
  }
}

}  // namespace linnet
