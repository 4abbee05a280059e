// SPDX-License-Identifier: Apache-2.0

#include "runtime/base/processors.h"

#include <algorithm>
#include <cstdint>
#include <fstream>

#include "runtime/base/buffer.h"
#include "runtime/base/cores.h"
#include "runtime/base/settings.h"

namespace linnet {
namespace {

std::optional<int> quota_of(const std::string& folder) {
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(divide_up(quota, period), kMaxThreads));
}

}  // namespace

std::optional<int> cgroup_processors(const std::string& membership_file, const std::string& mount) {
  std::optional<int> tightest;
  std::ifstream membership(membership_file);
  std::string id;
  std::string controllers;
  std::string path;
  while (std::getline(membership, id, ':') && std::getline(membership, controllers, ':') &&
         std::getline(membership, path)) {
    if (!controllers.empty() && cat(",", controllers, ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    for (size_t end = path.size(); end != std::string::npos; end = path.rfind('/')) {
      path.resize(end);
      if (const auto quota = quota_of(cat(mount, "/", controllers, path))) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
    }
  }
  return tightest;
}

int available_processors() {
  static const std::optional<int> quota = cgroup_processors("/proc/self/cgroup", "/sys/fs/cgroup");
  const int count = Cores::of_this_machine().choose(allowed_cpus()).count();
  return std::clamp(count, 1, quota.value_or(kMaxThreads));
}

}  // namespace linnet
