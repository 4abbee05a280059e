// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <stdexcept>

#include "runtime/base/mutex.h"

namespace linnet {

// Marks an object as in use, where a Mutex would hold up `fork` for too long. In a forked child the
// using thread is gone and may have left the object half changed: it is then "abandoned".
class BusyMark {
 public:
  bool is_abandoned() const {
    const uint32_t generation = generation_.load(std::memory_order_relaxed);
    return generation != 0 && generation != fork_generation();
  }

  // Throws if the object is abandoned, as Mutex::lock does. Scopes may nest.
  class Scope {
   public:
    explicit Scope(BusyMark& mark)
        : mark_(mark), outer_(mark.generation_.load(std::memory_order_relaxed)) {
      if (mark.is_abandoned()) throw_abandoned();
      mark.generation_.store(fork_generation(), std::memory_order_relaxed);
      std::atomic_thread_fence(std::memory_order_release);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { mark_.generation_.store(outer_, std::memory_order_release); }

   private:
    [[noreturn]] static void throw_abandoned() {
      throw std::runtime_error("another thread was using this when the process forked");
    }

    BusyMark& mark_;
    uint32_t outer_;
  };

 private:
  std::atomic<uint32_t> generation_ = 0;
};

}  // namespace linnet
