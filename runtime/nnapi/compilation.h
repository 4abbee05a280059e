#pragma once

#include <array>
#include <atomic>
#include <string>

#include "runtime/exec/session.h"
#include "runtime/nnapi/model.h"

namespace linnet::nnapi {

// An NNAPI timeout, cut so that it can be added to a time. 0 means no limit.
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
  // Whether such a device runs all of the model, as one partition.
  bool is_one_job() const;
  // Its executions should spare the processor for others, or spare the battery.
  bool is_frugal() const { return low_power_ || low_priority_; }
  bool may_fall_back() const { return !program_->options().devices_named; }

  const ModelBuilder& model() const { return *model_; }
  // Unlike an address, it is never used again.
  uint64_t id() const { return id_; }

  // A session on loan. It goes back to the compilation, which must outlive it, with its memory and
  // plans ready for the next execution.
  struct GiveBack {
    Compilation* owner;
    void operator()(Session* session) const;
  };
  using Lease = std::unique_ptr<Session, GiveBack>;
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
  // Owned. There is no lock, so that a fork can never find one held.
  std::array<std::atomic<Session*>, kMostIdleSessions> idle_sessions_{};
};

}  // namespace linnet::nnapi

struct ANeuralNetworksCompilation : linnet::nnapi::Handle<linnet::nnapi::Compilation> {};
