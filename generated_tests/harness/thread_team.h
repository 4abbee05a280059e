// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace linnet::conformance {

// Threads that all do the same job at once. They are kept, since starting them takes longer than
// most jobs.
class ThreadTeam {
 public:
  explicit ThreadTeam(size_t size);
  ~ThreadTeam();

  // Returns when every thread has done `job`. Rethrows one of their exceptions.
  void run(const std::function<void()>& job);

 private:
  void start_round(const std::function<void()>* job);
  void work();

  std::mutex mutex_;
  std::condition_variable started_;
  std::condition_variable finished_;
  const std::function<void()>* job_ = nullptr;  // Null in the round that ends the threads.
  size_t round_ = 0;
  size_t busy_ = 0;
  std::exception_ptr error_;
  std::vector<std::thread> threads_;
};

}  // namespace linnet::conformance
