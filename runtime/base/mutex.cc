// SPDX-License-Identifier: Apache-2.0

#include "runtime/base/mutex.h"

#include <pthread.h>

#include <stdexcept>

#include "runtime/base/futex.h"

namespace linnet {
namespace {

constexpr std::chrono::seconds kLongestForkDelay(1);
constexpr uint32_t kHasSleepers = 1;

// Counts the held mutexes and the forks that wait for them. A waiting fork blocks new locks only
// once no mutex is held, so that a holder can take more, and so can the workers that it waits for.
class ForkGate {
 public:
  void enter() {
    for (uint32_t seen = counts_;;) {
      if (seen >= kOneFork && held(seen) == 0) {
        futex_wait(counts_, seen);
        seen = counts_;
      } else if (counts_.compare_exchange_weak(seen, seen + 1)) {
        return;
      }
    }
  }
  void leave() {
    if (const uint32_t left = --counts_; left >= kOneFork && held(left) == 0) {
      futex_wake_all(counts_);
    }
  }

  void before_fork() {
    const auto deadline = std::chrono::steady_clock::now() + kLongestForkDelay;
    uint32_t seen = counts_ += kOneFork;
    while (held(seen) != 0 && futex_wait(counts_, seen, deadline)) seen = counts_;
  }
  void after_fork_in_parent() {
    counts_ -= kOneFork;
    futex_wake_all(counts_);
  }
  void after_fork_in_child() { counts_ = 0; }

 private:
  static constexpr uint32_t kOneFork = 1 << 20;
  static uint32_t held(uint32_t counts) { return counts % kOneFork; }

  Futex counts_ = 0;
};

constinit ForkGate gate;
constinit uint32_t generation = 1;

[[gnu::constructor]] void watch_forks() {
  pthread_atfork([] { gate.before_fork(); }, [] { gate.after_fork_in_parent(); },
                 [] {
                   gate.after_fork_in_child();
                   ++generation;
                 });
}

bool is_from_before_fork(uint32_t state) { return state != 0 && state / 2 != generation; }

}  // namespace

uint32_t fork_generation() { return generation; }

void Mutex::lock() {
  for (;;) {
    gate.enter();
    uint32_t seen = 0;
    if (state_.compare_exchange_strong(seen, 2 * generation)) return;
    gate.leave();
    if (is_from_before_fork(seen)) {
      throw std::runtime_error("another thread was at work on this when the process forked");
    }
    const uint32_t marked = seen | kHasSleepers;
    if (state_.compare_exchange_strong(seen, marked)) futex_wait(state_, marked);
  }
}

void Mutex::unlock() {
  const uint32_t state = state_.exchange(0);
  if ((state & kHasSleepers) != 0) futex_wake_all(state_);
  // A mutex that the forking thread held is not counted in the child, whose gate starts at zero.
  if (!is_from_before_fork(state)) gate.leave();
}

bool Mutex::is_abandoned() const { return is_from_before_fork(state_); }

}  // namespace linnet
