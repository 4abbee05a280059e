// SPDX-License-Identifier: Apache-2.0

#include "generated_tests/harness/thread_team.h"

#include <utility>

namespace linnet::conformance {

ThreadTeam::ThreadTeam(size_t size) {
  for (size_t i = 0; i < size; ++i) threads_.emplace_back(&ThreadTeam::work, this);
}

ThreadTeam::~ThreadTeam() {
  start_round(nullptr);
  for (std::thread& thread : threads_) thread.join();
}

void ThreadTeam::run(const std::function<void()>& job) {
  start_round(&job);
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [&] { return busy_ == 0; });
  if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
}

void ThreadTeam::start_round(const std::function<void()>* job) {
  {
    const std::lock_guard lock(mutex_);
    job_ = job;
    busy_ = threads_.size();
    ++round_;
  }
  started_.notify_all();
}

void ThreadTeam::work() {
  std::unique_lock lock(mutex_);
  for (size_t round = 1;; ++round) {
    started_.wait(lock, [&] { return round_ == round; });
    if (!job_) return;
    lock.unlock();
    std::exception_ptr error;
    try {
      (*job_)();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    if (error) error_ = std::move(error);
    if (--busy_ == 0) finished_.notify_one();
  }
}

}  // namespace linnet::conformance
