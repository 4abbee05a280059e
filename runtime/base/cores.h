// SPDX-License-Identifier: Apache-2.0

// The processor's kinds of core, as sysfs describes them, and which of them a run should use.
#pragma once

#include <sched.h>

#include <array>
#include <cstddef>
#include <span>
#include <string>

namespace linnet {

constexpr size_t kUsualCacheBytes = 256 << 10;

// Cores of about the same speed, such as the big or the little ones.
struct CoreKind {
  cpu_set_t cpus{};
  // The scheduler's measure of speed, 1024 for the fastest core. 0 if unknown.
  int capacity = 0;
  // The highest clock, or 0 if unknown.
  double gigahertz = 0;
  bool is_in_order = false;
  // One core's part of the L2 cache, topped up from the L3 to kUsualCacheBytes. 0 if unknown.
  size_t cache_bytes = 0;
};

// The cores that some threads should run on.
struct CoreChoice {
  cpu_set_t cpus;
  // Threads get equal shares of a layer, so the slowest kind of core sets the pace.
  const CoreKind* slowest;

  int count() const { return CPU_COUNT(&cpus); }
};

class Cores {
 public:
  // Reads a folder in the form of /sys/devices/system/cpu. If it says nothing, all cores are alike.
  explicit Cores(const std::string& folder);
  static const Cores& of_this_machine();

  // Fastest first, and never empty.
  std::span<const CoreKind> kinds() const { return std::span(kinds_).first(kind_count_); }

  // Takes the allowed cores kind by kind, fastest first, and stops where a job in equal shares
  // would finish soonest. It goes on if there would be fewer cores than threads.
  CoreChoice choose(const cpu_set_t& allowed, int threads = 1) const;
  // The slowest kind of core that `choose` picks from the calling thread's affinity.
  const CoreKind& slowest_for(int threads) const;

 private:
  // Not on the heap, since threads may still use it while the process exits.
  std::array<CoreKind, 8> kinds_;
  size_t kind_count_ = 0;
};

// The calling thread's affinity. Empty if it cannot be read.
cpu_set_t allowed_cpus();

}  // namespace linnet
