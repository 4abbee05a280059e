// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace linnet {

// Starts at 1, and is one higher in a forked child than in its parent.
uint32_t fork_generation();

// The only mutex that the libraries use, since a host may fork at any time. For std::lock_guard.
//
// `fork` waits until no Mutex is held, so the child finds them unlocked and their data consistent.
// It gives up after a second, since a holder may be waiting for the forking thread. In that child
// the mutex is abandoned: `lock` throws, and the C entry point returns an error. So a destructor
// that locks must ask `is_abandoned` first. Hold none while waiting for something that the host
// controls.
class Mutex {
 public:
  constexpr Mutex() = default;
  Mutex(const Mutex&) = delete;
  Mutex& operator=(const Mutex&) = delete;

  void lock();
  void unlock();
  bool is_abandoned() const;

 private:
  // 0, or twice the holder's fork generation, plus 1 if a thread sleeps on it.
  std::atomic<uint32_t> state_ = 0;
};

}  // namespace linnet
