// SPDX-License-Identifier: Apache-2.0

#include "runtime/base/cores.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "runtime/base/text.h"
#include "runtime/base/unique_fd.h"

namespace linnet {
namespace {

// A folder of sysfs. Walking whole paths there, or setting up iostreams, would delay a small
// model's first result.
class Folder {
 public:
  explicit Folder(const std::string& path, int parent = AT_FDCWD)
      : descriptor_(openat(parent, path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {}

  Folder below(const std::string& path) const { return Folder(path, descriptor_.get()); }

  // The number that an attribute starts with, or 0.
  template <typename T>
  T number(const std::string& name, int base = 10) const {
    return static_cast<T>(std::strtoull(text(name).c_str(), nullptr, base));
  }

  // From a list such as "0-3,6".
  std::vector<int> cpu_list(const std::string& name) const {
    std::vector<int> cpus;
    std::string list = text(name);
    for (char* next = list.data(); *next >= '0' && *next <= '9'; next += *next == ',' ? 1 : 0) {
      const unsigned long first = std::strtoul(next, &next, 10);
      const unsigned long last = *next == '-' ? std::strtoul(next + 1, &next, 10) : first;
      for (auto cpu = first; cpu <= last && cpu < CPU_SETSIZE; ++cpu)
        cpus.push_back(static_cast<int>(cpu));
    }
    return cpus;
  }

 private:
  std::string text(const std::string& name) const {
    char bytes[4096];
    const UniqueFd file(openat(descriptor_.get(), name.c_str(), O_RDONLY | O_CLOEXEC));
    const ssize_t size = file.valid() ? read(file.get(), bytes, sizeof bytes) : 0;
    return {bytes, static_cast<size_t>(std::max<ssize_t>(size, 0))};
  }

  UniqueFd descriptor_;
};

// By the implementer and the part number in Arm's main ID register.
bool is_in_order(uint64_t midr) {
  constexpr uint64_t kImplementerAndPart = 0xff00fff0;
  constexpr uint64_t kInOrder[] = {
      0x4100d020, 0x4100d030, 0x4100d040, 0x4100d050,  // Cortex-A34, A53, A35, A55
      0x4100d460, 0x4100d800,                          // Cortex-A510, A520
      0x51008010, 0x51008030, 0x51008050,              // Kryo 2xx, 3xx and 4xx Silver
  };
  return std::ranges::count(kInOrder, midr & kImplementerAndPart) != 0;
}

// One core's part of a cache, or 0.
size_t share_of_cache(const Folder& cpu, int level) {
  // The first two entries are the L1 caches for data and for instructions.
  const Folder cache = cpu.below(cat("cache/index", level));
  if (cache.number<int>("level") != level) return 0;
  const size_t threads = cache.cpu_list("shared_cpu_list").size();
  const size_t threads_per_core =
      threads > 1 ? std::max<size_t>(cpu.cpu_list("topology/thread_siblings_list").size(), 1) : 1;
  return (size_t{cache.number<uint32_t>("size")} << 10) /
         std::max<size_t>(threads / threads_per_core, 1);
}

size_t read_cache_bytes(const Folder& cpu) {
  const size_t l2_bytes = share_of_cache(cpu, 2);
  if (l2_bytes == 0 || l2_bytes >= kUsualCacheBytes) return l2_bytes;
  // A core with a smaller L2 has a nearby L3, which holds what the L2 evicts.
  return std::min(l2_bytes + share_of_cache(cpu, 3), kUsualCacheBytes);
}

CoreKind read_kind(const Folder& cpu, int capacity) {
  return {
      .capacity = capacity,
      .gigahertz = cpu.number<uint32_t>("cpufreq/cpuinfo_max_freq") / 1e6,
      .is_in_order = is_in_order(cpu.number<uint64_t>("regs/identification/midr_el1", 16)),
      .cache_bytes = read_cache_bytes(cpu),
  };
}

// Capacities come from scalar benchmarks. In vector loops an in-order core is further behind: a
// Cortex-A55 has 0.52 of an A76's capacity per cycle, and 0.38 of its 8-bit GEMM (docs/arm.md).
double vector_speed(const CoreKind& kind) { return kind.capacity * (kind.is_in_order ? 0.75 : 1); }

}  // namespace

Cores::Cores(const std::string& folder) {
  const Folder cpus(folder);
  std::vector<std::pair<int, int>> capacities_and_cpus;
  for (const int cpu : cpus.cpu_list("online")) {
    capacities_and_cpus.emplace_back(cpus.number<int>(cat("cpu", cpu, "/cpu_capacity")), cpu);
  }
  std::ranges::sort(capacities_and_cpus, std::greater());
  for (const auto& [capacity, cpu] : capacities_and_cpus) {
    // Clusters of one design often differ by a few percent in their clocks.
    if (kind_count_ == 0 ||
        (capacity < 0.9 * kinds().back().capacity && kind_count_ < kinds_.size())) {
      kinds_[kind_count_++] = read_kind(cpus.below(cat("cpu", cpu)), capacity);
    }
    CPU_SET(cpu, &kinds_[kind_count_ - 1].cpus);
  }
  kind_count_ = std::max<size_t>(kind_count_, 1);
}

const Cores& Cores::of_this_machine() {
  static const Cores cores("/sys/devices/system/cpu");
  return cores;
}

CoreChoice Cores::choose(const cpu_set_t& allowed, int threads) const {
  // `allowed` may include cores that have come online since sysfs was read.
  const CoreChoice all{allowed, &kinds().back()};
  if (kind_count_ == 1) return all;
  CoreChoice best = all;
  double best_speed = -1;
  CoreChoice fastest{};
  for (const CoreKind& kind : kinds()) {
    cpu_set_t added;
    CPU_AND(&added, &kind.cpus, &allowed);
    if (CPU_COUNT(&added) == 0) continue;
    CPU_OR(&fastest.cpus, &fastest.cpus, &added);
    fastest.slowest = &kind;
    const double speed = fastest.count() * vector_speed(kind);
    if (speed > best_speed || best.count() < threads) {
      best = fastest;
      best_speed = speed;
    }
  }
  return best;
}

const CoreKind& Cores::slowest_for(int threads) const {
  return kind_count_ == 1 ? kinds_[0] : *choose(allowed_cpus(), threads).slowest;
}

cpu_set_t allowed_cpus() {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  return allowed;
}

}  // namespace linnet
