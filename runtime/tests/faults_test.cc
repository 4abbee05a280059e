// SPDX-License-Identifier: Apache-2.0

// Each library in a process that is short of something, has odd settings, forks, unloads or exits.
// Every test is a process of its own, in which the library is new.
#include <dlfcn.h>
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <array>
#include <cfenv>
#include <csignal>
#include <filesystem>
#include <functional>
#include <thread>

#include "runtime/tests/guest.h"
#include "runtime/tests/system_faults.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;
using namespace system_faults;

constexpr int kFewRows = 8;
constexpr int kRowsForThePool = 1 << 15;

size_t count_files(const fs::path& folder) {
  return std::distance(fs::directory_iterator(folder), {});
}
size_t descriptors() { return count_files("/proc/self/fd"); }

size_t count_threads(const std::string& prefix) {
  size_t count = 0;
  for (const fs::path& task : fs::directory_iterator("/proc/self/task")) {
    char name[16] = "";
    const int file = open((task / "comm").c_str(), O_RDONLY);
    count += read(file, name, sizeof name - 1) > 0 && std::string(name).starts_with(prefix);
    close(file);
  }
  return count;
}

// A new thread takes a while to name itself, and one that was joined stays listed for a moment.
bool has_workers(size_t count, const char* prefix = "linnet-worker") {
  for (int look = 0; look < 2000; ++look) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    if (count_threads(prefix) == count) return true;
  }
  return false;
}

// Returns the wait status. The child ends through exit, with whatever threads it has.
int status_of_child(const std::function<void()>& work) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    alarm(200);
    work();
    std::exit(testing::Test::HasFailure());
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

// Returns the previous limit.
rlim_t set_limit(int resource, rlim_t value) {
  rlimit limit{};
  getrlimit(resource, &limit);
  std::swap(limit.rlim_cur, value);
  EXPECT_EQ(setrlimit(resource, &limit), 0);
  return value;
}

class Faults : public testing::TestWithParam<Api> {
 protected:
  Faults() { fs::create_directory(folder_); }
  ~Faults() override { fs::remove_all(folder_); }

  void with_guest(int rows, const std::function<void()>& work) {
    const int status = status_of_child([&] {
      setenv("LINNET_THREADS", "3", 1);
      setenv("LINNET_LOG", "off", 1);
      guest_ = Guest::load(GetParam(), rows);
      work();
    });
    EXPECT_EQ(status, 0);
  }
  void use_cache_and_report() const {
    setenv("LINNET_CACHE_DIR", cache_.c_str(), 1);
    setenv("LINNET_REPORT", report_.c_str(), 1);
  }
  bool works() const { return guest_->compile_run_and_release(); }

  // Calls attempt(0), attempt(1), ... until it returns that its injected fault was not reached.
  // After each, nothing may have leaked, and the library must still work.
  void expect_no_harm(const std::function<bool(int)>& attempt) const {
    ASSERT_TRUE(works());
    const size_t open_before = descriptors();
    for (int index = 0;; ++index) {
      fs::remove(report_);
      const int64_t live = live_allocations;
      const bool has_struck = attempt(index);
      ASSERT_EQ(live_allocations - live, 0) << index;
      ASSERT_EQ(descriptors(), open_before) << index;
      ASSERT_TRUE(works()) << index;
      if (has_struck) continue;
      ASSERT_GT(index, 0);
      return;
    }
  }

  const fs::path folder_ = testing::TempDir() + "linnet-faults-" + std::to_string(getpid());
  const fs::path cache_ = folder_ / "cache";
  const fs::path report_ = folder_ / "report";
  std::unique_ptr<Guest> guest_;
};

TEST_P(Faults, EachAllocationMayFail) {
  with_guest(kFewRows, [&] {
    use_cache_and_report();
    expect_no_harm([&](int index) {
      fail_allocation(index);
      const bool succeeded = works();
      const bool has_struck = allocation_has_failed();
      EXPECT_TRUE(succeeded || has_struck);
      return has_struck;
    });
  });
}

TEST_P(Faults, WhatWasCompiledOutlivesAFailedAllocation) {
  with_guest(kFewRows, [&] {
    expect_no_harm([&](int index) {
      EXPECT_TRUE(guest_->compile());
      fail_allocation(index);
      guest_->run();
      const bool has_struck = allocation_has_failed();
      EXPECT_TRUE(guest_->run()) << index;
      guest_->release();
      return has_struck;
    });
  });
}

TEST_P(Faults, DescriptorsMayRunOut) {
  with_guest(kFewRows, [&] {
    use_cache_and_report();
    expect_no_harm([&](int spare) {
      const int lowest_free = dup(STDOUT_FILENO);
      close(lowest_free);
      const rlim_t usual = set_limit(RLIMIT_NOFILE, lowest_free + spare);
      const bool succeeded = works();
      set_limit(RLIMIT_NOFILE, usual);
      return !succeeded || !fs::exists(report_);
    });
  });
}

TEST_P(Faults, ThreadsMayFailToStart) {
  with_guest(kRowsForThePool, [&] {
    threads_fail = true;
    EXPECT_EQ(works(), GetParam() != Api::kNnapiAsync);
    EXPECT_TRUE(has_workers(0));
    threads_fail = false;
    EXPECT_TRUE(works());
    EXPECT_TRUE(has_workers(2));
  });
}

TEST_P(Faults, NoFileMayGrow) {
  with_guest(kFewRows, [&] {
    use_cache_and_report();
    setenv("LINNET_LOG", "trace", 1);
    dup2(creat((folder_ / "log").c_str(), 0600), STDERR_FILENO);
    const rlim_t usual = set_limit(RLIMIT_FSIZE, 20);
    const bool succeeded = works();
    set_limit(RLIMIT_FSIZE, usual);
    EXPECT_TRUE(succeeded);
    EXPECT_TRUE(works());
  });
}

void break_standard_error() {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  close(ends[0]);
  dup2(ends[1], STDERR_FILENO);
  setenv("LINNET_LOG", "trace", 1);
}

TEST_P(Faults, StandardErrorMayBeBrokenOrClosed) {
  with_guest(kFewRows, [&] {
    use_cache_and_report();
    setenv("LINNET_REPORT", "-", 1);
    break_standard_error();
    EXPECT_TRUE(works());
    close(STDERR_FILENO);
    EXPECT_TRUE(works());
  });
}

TEST_P(Faults, TheReportMayGoToAFullDiskOrAPipeThatNobodyReads) {
  with_guest(kFewRows, [&] {
    setenv("LINNET_LOG", "warn", 1);
    const auto expect_warning = [&](const char* destination, const char* cause) {
      setenv("LINNET_REPORT", destination, 1);
      testing::internal::CaptureStderr();
      EXPECT_TRUE(works());
      const std::string log = testing::internal::GetCapturedStderr();
      EXPECT_NE(log.find(cause), std::string::npos) << log;
    };
    expect_warning("/dev/full", "No space left");
    ASSERT_EQ(mkfifo(report_.c_str(), 0600), 0);
    expect_warning(report_.c_str(), "No such device or address");
    if (GetParam() != Api::kNnapi) return;  // The rest takes a second.
    const int pipe = open(report_.c_str(), O_RDWR | O_NONBLOCK);
    for (const char page[4096] = ""; write(pipe, page, sizeof page) > 0;) continue;
    expect_warning(report_.c_str(), "Resource temporarily unavailable");
  });
}

// Each signal's handler, and whether this thread blocks it and has it pending.
auto signal_state() {
  std::vector<std::tuple<void (*)(int), int, int>> state;
  sigset_t blocked, pending;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  sigpending(&pending);
  for (int number = 1; number < 32; ++number) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    state.emplace_back(action.sa_handler, sigismember(&blocked, number),
                       sigismember(&pending, number));
  }
  return state;
}

void block(int number) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, number);
  pthread_sigmask(SIG_BLOCK, &one, nullptr);
}

TEST_P(Faults, SignalsAreLeftToTheHost) {
  with_guest(kRowsForThePool, [&] {
    use_cache_and_report();
    break_standard_error();
    const auto expect_no_change = [&] {
      const auto before = signal_state();
      EXPECT_TRUE(works());
      EXPECT_EQ(signal_state(), before);
    };
    expect_no_change();
    signal(SIGPIPE, [](int) { _exit(EXIT_FAILURE); });
    expect_no_change();
    block(SIGPIPE);
    expect_no_change();
    raise(SIGPIPE);
    expect_no_change();
    // It would kill the process if a worker could take it.
    block(SIGUSR1);
    kill(getpid(), SIGUSR1);
    EXPECT_TRUE(has_workers(2));
  });
}

// The bits of the processor's control register that are not flags of past exceptions.
#if defined(__x86_64__)
constexpr uint64_t kFlushBits = 0x8040;
uint64_t float_control() { return __builtin_ia32_stmxcsr() & ~0x3f; }
void set_float_control(uint64_t bits) { __builtin_ia32_ldmxcsr(bits); }
#elif defined(__aarch64__)
constexpr uint64_t kFlushBits = 1 << 24;
uint64_t float_control() {
  uint64_t bits;
  asm volatile("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
void set_float_control(uint64_t bits) { asm volatile("msr fpcr, %0" : : "r"(bits)); }
#else
constexpr uint64_t kFlushBits = 0;
uint64_t float_control() { return 0; }
void set_float_control(uint64_t) {}
#endif

TEST_P(Faults, TheHostsFloatingPointModeIsKeptAndChangesNoResult) {
  const auto mode = [] { return std::tuple(float_control(), std::fegetround(), fegetexcept()); };
  const std::function<void()> changes[] = {
      [] {},
      [] { std::fesetround(FE_UPWARD); },
      [] { std::fesetround(FE_TOWARDZERO); },
      [] { set_float_control(float_control() | kFlushBits); },
      [] { feenableexcept(FE_ALL_EXCEPT); },  // Most Arm processors have no traps.
  };
  for (const auto& change : changes) {
    SCOPED_TRACE(&change - changes);
    with_guest(kRowsForThePool, [&] {
      std::feclearexcept(FE_ALL_EXCEPT);
      change();
      const auto before = mode();
      bool is_kept = guest_->compile() && mode() == before;
      // Enough for the workers to wake up and take shares.
      for (int run = 0; run < 8; ++run) is_kept &= guest_->run() && mode() == before;
      guest_->release();
      is_kept &= mode() == before;
      std::fesetenv(FE_DFL_ENV);
      EXPECT_TRUE(is_kept);
      EXPECT_TRUE(has_workers(2));
    });
  }
}

TEST_P(Faults, UnloadingLeavesNothingBehind) {
  with_guest(kRowsForThePool, [&] {
    guest_ = nullptr;
    const size_t open_before = descriptors();
    // libc keeps a few things from the first rounds.
    std::array<int64_t, 4> live{};
    for (int64_t& after_round : live) {
      guest_ = Guest::load(GetParam(), kRowsForThePool);
      EXPECT_TRUE(works());
      EXPECT_TRUE(has_workers(2));
      guest_ = nullptr;
      EXPECT_EQ(dlopen(Guest::path_of(GetParam()), RTLD_NOW | RTLD_NOLOAD), nullptr);
      EXPECT_TRUE(has_workers(0, "linnet-"));
      EXPECT_EQ(descriptors(), open_before);
      after_round = live_allocations;
    }
    EXPECT_EQ(live[3], live[2]);
    // The library's handler for fork must have gone with it.
    EXPECT_EQ(status_of_child([] {}), 0);
  });
}

// Returns once a thread runs the guest again and again.
void keep_running(Guest& guest) {
  static std::atomic<bool> has_run;
  std::thread([&guest] {
    while (guest.run()) has_run = true;
    _exit(EXIT_FAILURE);
  }).detach();
  while (!has_run) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

TEST_P(Faults, TheHostMayExitDuringARun) {
  with_guest(kRowsForThePool, [&] {
    // Exit handlers run in reverse order, so this one keeps the thread running after the library's
    // own have finished.
    guest_ = nullptr;
    std::atexit([] { usleep(30'000); });
    guest_ = Guest::load(GetParam(), kRowsForThePool);
    ASSERT_TRUE(guest_->compile());
    keep_running(*guest_);
  });
}

// Neither sanitizers nor QEMU 7.2 can start threads in the child of a process that has some.
#if !defined(LINNET_SANITIZED) && !defined(LINNET_EMULATED)
TEST_P(Faults, AChildRunsWhatItInheritsOnWorkersOfItsOwn) {
  with_guest(kRowsForThePool, [&] {
    ASSERT_TRUE(guest_->compile() && guest_->run());
    const auto run_in_child = [&] {
      EXPECT_TRUE(guest_->run());
      EXPECT_TRUE(has_workers(2));
    };
    EXPECT_EQ(status_of_child(run_in_child), 0);
    EXPECT_TRUE(guest_->run());

    // Now the pool is most likely held when the process forks.
    Guest& other = *Guest::load(GetParam(), kRowsForThePool).release();
    ASSERT_TRUE(other.compile());
    keep_running(other);
    for (int round = 0; round < 3; ++round) EXPECT_EQ(status_of_child(run_in_child), 0);
  });
}

TEST_P(Faults, AChildGetsAResultOrAnErrorFromWhatAnotherThreadWasRunning) {
  with_guest(kRowsForThePool, [&] {
    ASSERT_TRUE(guest_->compile());
    keep_running(*guest_);
    const auto use_in_child = [&] {
      const bool is_nnapi = GetParam() == Api::kNnapi || GetParam() == Api::kNnapiAsync;
      EXPECT_TRUE(guest_->run() || !is_nnapi);
      guest_->release();
      EXPECT_TRUE(works());
    };
    for (int round = 0; round < 5; ++round) EXPECT_EQ(status_of_child(use_in_child), 0);
  });
}

TEST_P(Faults, AChildWorksThoughAnotherThreadWasCompiling) {
  with_guest(kFewRows, [&] {
    Guest* other = Guest::load(GetParam(), kFewRows).release();
    std::thread([other] {
      while (other->compile_run_and_release()) continue;
    }).detach();
    for (int round = 0; round < 20; ++round) {
      EXPECT_EQ(status_of_child([&] { _exit(works() ? 0 : 1); }), 0);
    }
    _exit(HasFailure());
  });
}
#endif

constexpr const char* kNames[] = {"Nnapi", "NnapiAsync", "Tflite", "Delegate"};
INSTANTIATE_TEST_SUITE_P(Each, Faults,
                         testing::Values(Api::kNnapi, Api::kNnapiAsync, Api::kTflite,
                                         Api::kDelegate),
                         [](const auto& info) { return kNames[info.index]; });

}  // namespace
}  // namespace linnet

// For ThreadSanitizer: nothing joins the threads of a process that exits during a run.
extern "C" const char* __tsan_default_options() { return "report_thread_leaks=0"; }
// GCC 12's LeakSanitizer may crash on the thread-local data of a library from dlopen.
extern "C" const char* __asan_default_options() { return "intercept_tls_get_addr=0"; }
