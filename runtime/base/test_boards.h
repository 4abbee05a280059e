// SPDX-License-Identifier: Apache-2.0

// Made-up sysfs trees of boards, with the figures of their device trees.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "runtime/base/cores.h"
#include "runtime/base/text.h"

namespace linnet::test_boards {

// An empty text leaves its file out.
struct Cluster {
  int cores;
  std::string capacity;
  std::string kilohertz;
  std::string midr;
  std::string l2;
  bool shares_l2 = false;
};

constexpr char kCortexA55[] = "0x00000000412fd050";
constexpr char kCortexA76[] = "0x00000000414fd0b0";

inline Cores board(std::initializer_list<Cluster> clusters, const std::string& l3) {
  const std::filesystem::path root = cat(testing::TempDir(), "linnet-sysfs-", getpid());
  const auto write = [&](const std::string& name, const std::string& text) {
    std::filesystem::create_directories((root / name).parent_path());
    if (!text.empty()) std::ofstream(root / name) << text << '\n';
  };
  int count = 0;
  for (const Cluster& cluster : clusters) count += cluster.cores;
  const std::string all = cat("0-", count - 1);
  write("online", all);
  int cpu = 0;
  for (const Cluster& cluster : clusters) {
    const std::string neighbours = cat(cpu, "-", cpu + cluster.cores - 1);
    for (const int end = cpu + cluster.cores; cpu < end; ++cpu) {
      const auto write_cache = [&](int index, int level, const std::string& size,
                                   const std::string& users) {
        const std::string cache = cat("cpu", cpu, "/cache/index", index);
        write(cache + "/level", cat(level));
        write(cache + "/size", size);
        write(cache + "/shared_cpu_list", users);
      };
      write(cat("cpu", cpu, "/cpu_capacity"), cluster.capacity);
      write(cat("cpu", cpu, "/cpufreq/cpuinfo_max_freq"), cluster.kilohertz);
      write(cat("cpu", cpu, "/regs/identification/midr_el1"), cluster.midr);
      write(cat("cpu", cpu, "/topology/thread_siblings_list"), cat(cpu));
      write_cache(0, 1, "32K", cat(cpu));
      write_cache(1, 1, "32K", cat(cpu));
      write_cache(2, 2, cluster.l2, cluster.shares_l2 ? neighbours : cat(cpu));
      if (!l3.empty()) write_cache(3, 3, l3, all);
    }
  }
  const Cores cores(root);
  std::filesystem::remove_all(root);
  return cores;
}

inline Cores rk3588() {
  return board({{4, "405", "1800000", kCortexA55, "128K"},
                {2, "1024", "2352000", kCortexA76, "512K"},
                {2, "1003", "2304000", kCortexA76, "512K"}},
               "3072K");
}
// It has no cpufreq driver.
inline Cores imx93() { return board({{2, "1024", "", kCortexA55, "64K"}}, "256K"); }
inline Cores raspberry_pi_5() {
  return board({{4, "1024", "2400000", kCortexA76, "512K"}}, "2048K");
}

inline cpu_set_t cpus(uint64_t mask) {
  cpu_set_t set{};
  for (int cpu = 0; cpu < 64; ++cpu) {
    if ((mask >> cpu & 1) != 0) CPU_SET(cpu, &set);
  }
  return set;
}

}  // namespace linnet::test_boards
