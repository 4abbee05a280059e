// SPDX-License-Identifier: Apache-2.0

// The locks that the compiler puts around the initialisation of a function's static variable. With
// libstdc++'s, a child that is forked meanwhile waits for ever; with these it starts again. The
// libraries are linked with --wrap to use them.
#include "runtime/base/futex.h"
#include "runtime/base/mutex.h"

namespace {

// Compiled code tests a guard's first byte. The others hold the initialiser's fork generation.
constexpr uint32_t kInitialized = 1;

void set_and_wake(linnet::Futex& guard, uint32_t state) {
  guard = state;
  linnet::futex_wake_all(guard);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {

int __wrap___cxa_guard_acquire(linnet::Futex* guard) {
  const uint32_t running = linnet::fork_generation() << 8;
  for (uint32_t seen = *guard; seen != kInitialized; seen = *guard) {
    if (seen == running) {
      linnet::futex_wait(*guard, running);
    } else if (guard->compare_exchange_strong(seen, running)) {
      return 1;
    }
  }
  return 0;
}

void __wrap___cxa_guard_release(linnet::Futex* guard) { set_and_wake(*guard, kInitialized); }

void __wrap___cxa_guard_abort(linnet::Futex* guard) { set_and_wake(*guard, 0); }
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
