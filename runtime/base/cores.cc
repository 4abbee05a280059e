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

// A sysfs attribute, or nothing. Setting up iostreams would delay a small model's first result.
std::string read_attribute(const std::string& path) {
  char text[4096];
  const UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const ssize_t size = file.valid() ? read(file.get(), text, sizeof text) : 0;
  return {text, static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

// The number that the attribute starts with, or 0.
template <typename T>
T read_number(const std::string& path, int base = 10) {
  return static_cast<T>(std::strtoull(read_attribute(path).c_str(), nullptr, base));
}

// From a list such as "0-3,6".
std::vector<int> read_cpu_list(const std::string& path) {
  std::vector<int> cpus;
  std::string list = read_attribute(path);
  for (char* next = list.data(); *next >= '0' && *next <= '9'; next += *next == ',' ? 1 : 0) {
    const unsigned long first = std::strtoul(next, &next, 10);
    const unsigned long last = *next == '-' ? std::strtoul(next + 1, &next, 10) : first;
    for (auto cpu = first; cpu <= last && cpu < CPU_SETSIZE; ++cpu)
      cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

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

void read_caches(const std::string& cpu, CoreKind& kind) {
  const size_t threads_per_core =
      std::max<size_t>(read_cpu_list(cpu + "/topology/thread_siblings_list").size(), 1);
  for (int index = 0;; ++index) {
    const std::string cache = cat(cpu, "/cache/index", index);
    const int level = read_number<int>(cache + "/level");
    if (level == 0) return;
    if (level != 2 && level != 3) continue;
    const size_t cores = read_cpu_list(cache + "/shared_cpu_list").size() / threads_per_core;
    const size_t kibibytes = read_number<uint32_t>(cache + "/size");
    (level == 2 ? kind.l2_bytes : kind.l3_bytes) = (kibibytes << 10) / std::max<size_t>(cores, 1);
  }
}

CoreKind read_kind(const std::string& cpu, int capacity) {
  CoreKind kind{
      .capacity = capacity,
      .gigahertz = read_number<uint32_t>(cpu + "/cpufreq/cpuinfo_max_freq") / 1e6,
      .is_in_order = is_in_order(read_number<uint64_t>(cpu + "/regs/identification/midr_el1", 16)),
  };
  read_caches(cpu, kind);
  return kind;
}

// Capacities come from scalar benchmarks. In vector loops an in-order core is further behind: a
// Cortex-A55 has 0.52 of an A76's capacity per cycle, and 0.38 of its 8-bit GEMM (docs/arm.md).
double vector_speed(const CoreKind& kind) { return kind.capacity * (kind.is_in_order ? 0.75 : 1); }

}  // namespace

Cores::Cores(const std::string& folder) {
  const auto folder_of = [&](int cpu) { return cat(folder, "/cpu", cpu); };
  std::vector<std::pair<int, int>> capacities_and_cpus;
  for (const int cpu : read_cpu_list(folder + "/online")) {
    capacities_and_cpus.emplace_back(read_number<int>(folder_of(cpu) + "/cpu_capacity"), cpu);
  }
  std::ranges::sort(capacities_and_cpus, std::greater());
  for (const auto& [capacity, cpu] : capacities_and_cpus) {
    // Clusters of one design often differ by a few percent in their clocks.
    if (kind_count_ == 0 ||
        (capacity < 0.9 * kinds().back().capacity && kind_count_ < kinds_.size())) {
      kinds_[kind_count_++] = read_kind(folder_of(cpu), capacity);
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
