// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>
#include <atomic>
#include <string>

#include "runtime/exec/session.h"
#include "runtime/nnapi/model.h"

namespace linnet::nnapi {

// An NNAPI timeout, clamped so that adding it to a time cannot overflow. 0 means no limit.
std::optional<std::chrono::nanoseconds> parse_timeout(uint64_t duration);

// Collects options, then compiles. Thread-safe once finished.
class Compilation {
 public:
  // With no devices, the runtime chooses.
  Compilation(std::shared_ptr<const ModelBuilder> model, std::vector<const Device*> devices);
  ~Compilation();

  Status set_preference(int32_t preference);
  Status set_priority(int priority);
  Status set_caching(const char* directory, const uint8_t* token);
  Status set_timeout(uint64_t duration);
  Status finish();

  Status check_open() const;
  Status check_finished() const;
  Status check_one_named_device() const;

  // Of a finished compilation: the device with memory of its own that reads that input or writes
  // that output, or null.
  const MemoryDevice* memory_device_for(Side side, uint32_t index) const;
  // Whether a device with memory of its own runs the whole model, as one partition.
  bool is_one_job() const;
  // Whether executions should avoid spinning and extra threads, to save power or to leave the CPU
  // to more urgent work.
  bool conserves_cpu() const { return low_power_ || low_priority_; }
  bool may_fall_back() const { return !program_->options().devices_named; }

  const ModelBuilder& model() const { return *model_; }
  // Unique within the process. An address could be reused after the compilation is freed.
  uint64_t id() const { return id_; }

  // A Lease returns its session to the compilation's pool, with the arena and plans ready for the
  // next execution. The compilation must outlive the lease.
  struct ReturnToPool {
    Compilation* owner;
    void operator()(Session* session) const;
  };
  using Lease = std::unique_ptr<Session, ReturnToPool>;
  Lease borrow_session();

 private:
  enum class State { kOpen, kFinished, kFailed };
  static constexpr size_t kMostIdleSessions = 64;

  Result<CompileOptions> options() const;

  const std::shared_ptr<const ModelBuilder> model_;
  const std::vector<const Device*> devices_;
  const uint64_t id_;
  State state_ = State::kOpen;
  bool low_power_ = false;
  bool low_priority_ = false;
  std::string cache_directory_;
  std::vector<std::byte> cache_token_;
  std::optional<std::chrono::nanoseconds> timeout_;

  std::shared_ptr<const Program> program_;
  // The pool, which owns its sessions. It is lock-free, so a forked child cannot inherit a held
  // lock.
  std::array<std::atomic<Session*>, kMostIdleSessions> idle_sessions_{};
};

}  // namespace linnet::nnapi

struct ANeuralNetworksCompilation : linnet::nnapi::Handle<linnet::nnapi::Compilation> {};
