// SPDX-License-Identifier: Apache-2.0

#include "runtime/base/mutex.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <functional>
#include <latch>
#include <thread>

#include "runtime/base/busy_mark.h"
#include "runtime/base/status.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" int __wrap___cxa_guard_acquire(std::atomic<uint32_t>* guard);
extern "C" void __wrap___cxa_guard_release(std::atomic<uint32_t>* guard);
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace linnet {
namespace {

bool holds_in_child(const std::function<bool()>& check) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(20);
    _exit(check() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

TEST(Mutex, AChildFindsItOpenAndItsDataWhole) {
  Mutex outer;
  Mutex inner;
  int first = 0;
  int second = 0;
  std::atomic<int> rounds = 0;
  const auto work = [&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++rounds) {
      const std::lock_guard lock(outer);
      ++first;
      usleep(100);
      const std::lock_guard nested(inner);
      ++second;
    }
  };
  {
    const std::jthread threads[] = {std::jthread(work), std::jthread(work), std::jthread(work)};
    for (int round = 0; round < 20; ++round) {
      usleep(500);
      EXPECT_TRUE(holds_in_child([&] {
        const std::lock_guard lock(outer);
        return first == second;
      }));
    }
  }
  EXPECT_EQ(first, rounds);
}

TEST(Mutex, AHolderThatWaitsForTheForkingThreadCostsTheChildAnError) {
  Mutex mutex;
  std::latch is_held(1);
  std::latch has_forked(1);
  const std::jthread holder([&] {
    const std::lock_guard lock(mutex);
    is_held.count_down();
    has_forked.wait();
  });
  const auto use = [&] {
    const std::lock_guard lock(mutex);
    return Status();
  };
  is_held.wait();
  EXPECT_TRUE(holds_in_child([&] {
    return mutex.is_abandoned() &&
           without_exceptions(use).message().find("forked") != std::string::npos;
  }));
  has_forked.count_down();
  EXPECT_TRUE(without_exceptions(use).ok());
}

TEST(StaticGuard, OtherThreadsWaitButAChildStartsAgain) {
  std::atomic<uint32_t> guard = 0;
  ASSERT_EQ(__wrap___cxa_guard_acquire(&guard), 1);
  EXPECT_EQ(guard & 0xff, 0);  // The byte that compiled code tests.
  const std::jthread other([&] { EXPECT_EQ(__wrap___cxa_guard_acquire(&guard), 0); });
  EXPECT_TRUE(holds_in_child([&] { return __wrap___cxa_guard_acquire(&guard) == 1; }));
  __wrap___cxa_guard_release(&guard);
  EXPECT_EQ(guard & 0xff, 1);
}

TEST(BusyMark, IsAbandonedOnlyByAForkDuringUse) {
  BusyMark mark;
  {
    const BusyMark::Scope outer(mark);
    { const BusyMark::Scope inner(mark); }
    EXPECT_FALSE(mark.is_abandoned());
    EXPECT_TRUE(holds_in_child([&] { return mark.is_abandoned(); }));
  }
  EXPECT_TRUE(holds_in_child([&] { return !mark.is_abandoned(); }));
}

}  // namespace
}  // namespace linnet
