// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-sim/stats.h"

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "runtime/base/text.h"
#include "tools/nn-sim/options.h"

namespace linnet::sim {
namespace {

struct Column {
  const char* name;
  int64_t Work::*member;
};

constexpr Column kColumns[] = {{"tasks", &Work::tasks},
                               {"dram_read", &Work::dram_read},
                               {"dram_written", &Work::dram_written},
                               {"sram_read", &Work::sram_read},
                               {"sram_written", &Work::sram_written},
                               {"cycles", &Work::cycles}};

// Atomic, since a lock could be held at a fork or at exit.
std::array<std::atomic<int64_t>, std::size(kColumns)> totals;
std::array<std::atomic<int64_t>, 3> jobs_by_core;
std::atomic<int64_t> jobs;
std::atomic<int64_t> ioctls;

}  // namespace

Work& Work::operator+=(const Work& other) {
  for (const Column& column : kColumns) this->*column.member += other.*column.member;
  return *this;
}

void count_work(const Work& work) {
  for (size_t i = 0; i < totals.size(); ++i) totals[i] += work.*kColumns[i].member;
}

void count_job_on_core(int core) { ++jobs_by_core.at(core); }
void count_job() { ++jobs; }
void count_ioctl() { ++ioctls; }

void reset_stats() {
  for (std::atomic<int64_t>& total : totals) total = 0;
  for (std::atomic<int64_t>& total : jobs_by_core) total = 0;
  jobs = ioctls = 0;
}

void print_stats() {
  if (ioctls == 0 || std::getenv(kStatsVariable) == nullptr) return;
  std::string line = cat("nn-sim: ioctls=", ioctls.load(), " jobs=", jobs.load());
  for (size_t i = 0; i < totals.size(); ++i) {
    line += cat(" ", kColumns[i].name, "=", totals[i].load());
  }
  for (size_t core = 0; core < jobs_by_core.size(); ++core) {
    if (jobs_by_core[core] != 0) line += cat(" jobs_on_core", core, "=", jobs_by_core[core].load());
  }
  std::fputs((line + "\n").c_str(), stderr);
}

}  // namespace linnet::sim
