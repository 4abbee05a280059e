// SPDX-License-Identifier: Apache-2.0

#include "runtime/base/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstring>

#include "runtime/base/cores.h"
#include "runtime/base/futex.h"
#include "runtime/base/scheduling.h"
#include "runtime/base/settings.h"
#include "runtime/base/spin.h"
#include "runtime/base/thread.h"

namespace linnet {
namespace {

// Longer than the gap between two layers or two back-to-back runs, shorter than a video frame.
constexpr std::chrono::microseconds kSpinTime{500};
constexpr std::chrono::microseconds kTimeBeforeYielding{25};

// A word that one thread waits on: first spinning, then asleep.
class Signal {
 public:
  uint32_t get() const { return value_.load(std::memory_order_acquire); }
  bool exchange_if(uint32_t expected, uint32_t value) {
    return value_.compare_exchange_strong(expected, value);
  }
  void set(uint32_t value) {
    value_.store(value);
    if (sleepers_.load() > 0) futex_wake_all(value_);
  }
  void reset() {
    value_ = 0;
    sleepers_ = 0;
  }

  void wait_while(uint32_t value) {
    if (spin_while(value_, value, kSpinTime, kTimeBeforeYielding)) return;
    ++sleepers_;
    while (value_.load() == value) futex_wait(value_, value);
    --sleepers_;
  }

 private:
  Futex value_{0};
  std::atomic<int> sleepers_{0};
};

}  // namespace

// Workers that share one scheduling_key.
class ThreadTeam::Pool {
 public:
  // At exit or dlclose. A run that is still going on another thread keeps its workers.
  ~Pool() {
    if (!held_.exchange(true)) stop_workers();
  }

  // Locks the pool that suits the calling thread, and starts the workers that it lacks. Null if
  // another run holds that pool.
  static Pool* acquire(int threads) {
    const cpu_set_t allowed = allowed_cpus();
    const cpu_set_t cpus = Cores::of_this_machine().choose(allowed, threads).cpus;
    const size_t key = scheduling_key(cpus);
    Pool& pool = find(key);
    if (pool.held_.exchange(true, std::memory_order_acquire)) return nullptr;
    pool.last_use_.store(++uses, std::memory_order_relaxed);
    if (pool.key_ != key) {
      pool.key_ = key;
      pool.stop_workers();
    }
    for (; pool.started_ < threads - 1; ++pool.started_) {
      Worker& worker = pool.workers_[pool.started_];
      if (start_thread(worker.thread, serve, &worker) != 0) break;
      if (!CPU_EQUAL(&cpus, &allowed)) pthread_setaffinity_np(worker.thread, sizeof cpus, &cpus);
    }
    return &pool;
  }
  void release() { held_.store(false, std::memory_order_release); }

  void run(int shares, Function function, const void* context, size_t copied_bytes) {
    const int helpers = std::min(shares - 1, started_);
    for (int i = 0; i < helpers; ++i) {
      Worker& worker = workers_[i];
      worker.function = function;
      worker.context = copied_bytes > 0 ? std::memcpy(worker.task, context, copied_bytes) : context;
      worker.share = i + 1;
      worker.state.set(kOffered);
    }
    function(context, 0);
    for (int share = helpers + 1; share < shares; ++share) function(context, share);
    for (int i = 0; i < helpers; ++i) {
      // A worker that is still asleep or descheduled must not hold up the run.
      Signal& state = workers_[i].state;
      if (state.get() == kOffered && state.exchange_if(kOffered, kIdle)) function(context, i + 1);
    }
    for (int i = 0; i < helpers; ++i) workers_[i].state.wait_while(kWorking);
  }

 private:
  enum : uint32_t { kIdle, kOffered, kWorking, kStopping };

  struct alignas(64) Worker {
    Signal state;
    Function function = nullptr;
    const void* context = nullptr;
    alignas(kCopiedBytes) std::byte task[kCopiedBytes] = {};
    int share = 0;
    pthread_t thread{};
  };

  // The pool with that key, or else the one that has been idle for longest.
  static Pool& find(size_t key) {
    const auto age_order = [](const Pool& pool) {
      return std::pair(pool.held_.load(), pool.last_use_.load());
    };
    Pool* found = std::ranges::find(pools, key, [](const Pool& pool) { return pool.key_.load(); });
    return found != std::end(pools) ? *found : *std::ranges::min_element(pools, {}, age_order);
  }

  void stop_workers() {
    for (int i = 0; i < started_; ++i) {
      workers_[i].state.set(kStopping);
      pthread_join(workers_[i].thread, nullptr);
    }
    forget_workers();
  }

  void forget_workers() {
    for (int i = 0; i < started_; ++i) workers_[i].state.reset();
    started_ = 0;
  }

  [[gnu::constructor]] static void watch_forks() {
    pthread_atfork(nullptr, nullptr, [] {
      for (Pool& pool : pools) {
        pool.forget_workers();
        pool.held_ = false;
      }
    });
  }

  static void* serve(void* argument) {
    Worker& worker = *static_cast<Worker*>(argument);
    pthread_setname_np(pthread_self(), "linnet-worker");
    for (;;) {
      worker.state.wait_while(kIdle);
      if (worker.state.exchange_if(kOffered, kWorking)) {
        worker.function(worker.context, worker.share);
        worker.state.set(kIdle);
      } else if (worker.state.get() == kStopping) {
        return nullptr;
      }
    }
  }

  static Pool pools[8];
  static inline std::atomic<uint64_t> uses;

  std::atomic<bool> held_{false};
  std::atomic<size_t> key_{0};
  std::atomic<uint64_t> last_use_{0};
  int started_ = 0;
  Worker workers_[kMaxThreads - 1];
};

constinit ThreadTeam::Pool ThreadTeam::Pool::pools[8];

void ThreadTeam::acquire(int threads) { pool_ = Pool::acquire(std::min(threads, kMaxThreads)); }

void ThreadTeam::release() { pool_->release(); }

void ThreadTeam::dispatch(int shares, Function function, const void* context, size_t copied_bytes) {
  pool_->run(shares, function, context, copied_bytes);
}

}  // namespace linnet
