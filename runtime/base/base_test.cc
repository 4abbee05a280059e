// SPDX-License-Identifier: Apache-2.0

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cmath>
#include <fstream>
#include <latch>
#include <thread>

#include "runtime/base/buffer.h"
#include "runtime/base/cores.h"
#include "runtime/base/half.h"
#include "runtime/base/processors.h"
#include "runtime/base/settings.h"
#include "runtime/base/thread_pool.h"

namespace linnet {
namespace {

TEST(Text, EscapesControlCharactersOnly) {
  EXPECT_EQ(printable("a\n\x1b"
                      "é"),
            "a\\x0a\\x1bé");
}

TEST(Half, EveryFiniteValueHasItsDefinedMeaningAndComesBack) {
  for (int bits = 0; bits < 0x7c00; ++bits) {
    const int exponent = bits >> 10;
    const int fraction = bits & 1023;
    const double value = std::ldexp(exponent > 0 ? 1024 + fraction : 2 * fraction, exponent - 25);
    ASSERT_EQ(half_to_float(bits), value);
    ASSERT_EQ(float_to_half(static_cast<float>(-value)), bits | 0x8000);
  }
}

TEST(Half, RoundsTiesToEvenAndOverflowsToInfinity) {
  EXPECT_EQ(float_to_half(1 + 0x1p-11F), 0x3c00);
  EXPECT_EQ(float_to_half(1 + 0x3p-11F), 0x3c02);
  EXPECT_EQ(float_to_half(65519), 0x7bff);
  EXPECT_EQ(float_to_half(65520), 0x7c00);
  EXPECT_TRUE(std::isnan(half_to_float(float_to_half(NAN))));
}

TEST(Settings, ListsMayHaveBlanks) {
  Settings settings;
  ASSERT_TRUE(apply_setting(settings, "devices", " a, b ,").ok());
  EXPECT_EQ(settings.devices, (std::vector<std::string>{"a", "b"}));
}

TEST(Settings, AMistypedThreadCountIsNamed) {
  Settings settings;
  for (const char* text : {"two", "0", "-1", "2x", "99999999999"}) {
    EXPECT_NE(apply_setting(settings, "threads", text).message().find(text), std::string::npos);
  }
}

TEST(Processors, TheTightestQuotaOfACgroupAndItsParentsCounts) {
  std::string root = testing::TempDir() + "cgroupXXXXXX";
  ASSERT_NE(mkdtemp(root.data()), nullptr);
  for (const char* folder : {"/a", "/a/b", "/cpu,cpuacct"}) mkdir((root + folder).c_str(), 0700);
  std::ofstream(root + "/a/cpu.max") << "250000 100000\n";
  std::ofstream(root + "/a/b/cpu.max") << "max 100000\n";
  std::ofstream(root + "/cpu,cpuacct/cpu.cfs_quota_us") << "50000\n";
  std::ofstream(root + "/cpu,cpuacct/cpu.cfs_period_us") << "100000\n";
  std::ofstream(root + "/v2") << "0::/a/b\n";
  std::ofstream(root + "/v1") << "3:memory:/a\n2:cpu,cpuacct:/docker/x\n";
  std::ofstream(root + "/free") << "0::/\n";
  EXPECT_EQ(cgroup_processors(root + "/v2", root), 3);
  EXPECT_EQ(cgroup_processors(root + "/v1", root), 1);
  EXPECT_EQ(cgroup_processors(root + "/free", root), std::nullopt);
}

bool every_share_runs_once(int threads, int shares) {
  std::vector<int> calls(shares);
  ThreadTeam team(threads);
  constexpr int kRounds = 200;
  for (int round = 0; round < kRounds; ++round)
    team.run(shares, [&](int share) { ++calls[share]; });
  return calls == std::vector(shares, kRounds);
}

TEST(ThreadTeam, RunsEachShareOnceWhileOthersCompete) {
  std::atomic<int> right{0};
  std::vector<std::thread> callers;
  for (int i = 1; i <= 4; ++i)
    callers.emplace_back([&, i] { right += every_share_runs_once(3, i + 1); });
  for (std::thread& caller : callers) caller.join();
  EXPECT_EQ(right, 4);
}

TEST(Buffer, LargeOnesNeverOverlapAsTheyAreReused) {
  std::vector<Buffer> buffers(6);
  for (int round = 0; round < 20; ++round) {
    for (size_t i = 0; i < buffers.size(); ++i) {
      if ((round + i) % 3 == 0 && round > 0) continue;
      buffers[i] = {};
      buffers[i] = Buffer((1 << 20) + (round / 4 + i) % 3 * 700'000);
      std::fill_n(buffers[i].as<size_t>(), buffers[i].size() / sizeof i, i);
    }
    for (size_t i = 0; i < buffers.size(); ++i) {
      const size_t* words = buffers[i].as<size_t>();
      ASSERT_EQ(words[0], i);
      ASSERT_EQ(words[buffers[i].size() / sizeof i - 1], i);
    }
  }
}

#ifndef __SANITIZE_THREAD__  // ThreadSanitizer cannot start threads in a child.
TEST(ThreadTeam, SurvivesFork) {
  ASSERT_TRUE(every_share_runs_once(2, 2));
  const pid_t child = fork();
  if (child == 0) _exit(every_share_runs_once(2, 2) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}
#endif

// Calls change() on a new thread, and checks that its workers get that thread's priority and
// affinity.
template <typename Change>
void expect_a_like_worker(const Change& change) {
  std::thread([&] {
    change();
    const cpu_set_t callers_cpus = Cores::of_this_machine().choose(allowed_cpus(), 2).cpus;
    const auto priority = [] {
      return std::pair(sched_getscheduler(0), getpriority(PRIO_PROCESS, 0));
    };
    const auto callers_priority = priority();
    std::latch both_are_running(2);
    ThreadTeam(2).run(2, [&](int share) {
      both_are_running.arrive_and_wait();
      const cpu_set_t cpus = allowed_cpus();
      EXPECT_TRUE(share == 0 || CPU_EQUAL(&cpus, &callers_cpus));
      EXPECT_EQ(priority(), callers_priority);
    });
  }).join();
}

TEST(ThreadTeam, WorkersHaveTheirCallersPriorityAndAffinity) {
  expect_a_like_worker([] {
    const sched_param none{};
    sched_setscheduler(0, SCHED_BATCH, &none);
  });
  expect_a_like_worker([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
  });
  // More kinds of caller than there are pools.
  for (int niceness = 19; niceness >= 0; --niceness) {
    expect_a_like_worker([&] { setpriority(PRIO_PROCESS, 0, niceness); });
  }
}

TEST(ThreadTeam, WorkersGoToSleep) {
  ASSERT_TRUE(every_share_runs_once(2, 2));
  usleep(50'000);
  const clock_t before = clock();
  usleep(100'000);
  EXPECT_LT(clock() - before, CLOCKS_PER_SEC / 50);
}

}  // namespace
}  // namespace linnet
