// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/base/mutex.h"
#include "runtime/nnapi/compilation.h"
#include "runtime/nnapi/event.h"

namespace linnet::nnapi {

constexpr std::chrono::nanoseconds kDefaultLoopTimeout = std::chrono::seconds(2);
constexpr std::chrono::nanoseconds kMaximumLoopTimeout = std::chrono::seconds(15);

// A session that is kept from one execution to the next.
struct Burst {
  explicit Burst(std::shared_ptr<Compilation> owner)
      : compilation(std::move(owner)), session(compilation->borrow_session()) {}
  ~Burst();

  const std::shared_ptr<Compilation> compilation;
  Compilation::Lease session;
  std::atomic<bool> in_use = false;
};

// What a fenced execution waits for, and how long it may take afterwards.
struct Fencing {
  std::vector<std::shared_ptr<Event>> dependencies;
  std::optional<std::chrono::nanoseconds> timeout;
};

// A compilation's inputs and outputs, and the outcome of running it on them.
class Execution : public std::enable_shared_from_this<Execution> {
 public:
  explicit Execution(std::shared_ptr<Compilation> compilation);
  ~Execution();

  // `type` may be null. A null buffer omits the operand.
  Status bind(Side side, int32_t index, const ANeuralNetworksOperandType* type, void* buffer,
              size_t length);
  Status bind(Side side, int32_t index, const ANeuralNetworksOperandType* type,
              std::shared_ptr<Memory> memory, size_t offset, size_t length);
  Status enable_padding(bool enable);
  Status set_reusable(bool reusable);
  Status set_measure_timing(bool measure);
  Status set_timeout(uint64_t duration);
  Status set_loop_timeout(uint64_t duration);
  Status check_preparing() const;

  Status compute();
  Status compute(Burst& burst);
  Result<std::shared_ptr<Event>> start(std::optional<Fencing> fencing);

  // These describe the last run. If the output's buffer was too small, sets `shape` and still
  // fails.
  Status output_shape(int32_t index, std::optional<Shape>& shape) const;
  Result<uint64_t> duration(int32_t code) const;

 private:
  enum class State { kPreparing, kRunning, kEnded };

  struct MemoryUse {
    std::shared_ptr<Memory> memory;
    Side side;
  };
  struct Times {
    Clock::time_point started;
    Clock::time_point ready;
    Clock::time_point computing;
    Clock::time_point computed;
    Clock::time_point ended;
  };

  size_t slot(Side side, size_t index) const {
    return side == Side::kInput ? index : input_count_ + index;
  }
  std::span<const Value> wanted_outputs() const { return std::span(bound_).subspan(input_count_); }
  // The model's shape for an operand that is still unbound, with what `type` adds.
  Result<Shape> shape_to_bind(Side side, int32_t index,
                              const ANeuralNetworksOperandType* type) const;
  Status bind_value(Side side, int32_t index, const Value& value);

  // Takes the execution from kPreparing or kEnded to kRunning, unless it fails.
  Status begin();
  Status check_all_bound() const;
  Status end(Status status);
  // Everything between `begin` and `end`. Without a session it uses one of the compilation's.
  Status run(Session* session, const Fencing* fencing);
  // Whether the execution is complete when its one NPU job ends, so that the caller can be given
  // the driver's own fence.
  bool can_hand_out_job_fence(const Fencing& fencing) const;
  // As `run` followed by `end`, and passes the NPU job's fence to the sink once the job is queued.
  Status run_as_job(const Fencing& fencing, const FenceSink& sink);
  // A caller who has seen the job's fence signal expects the execution to have ended. In that case,
  // waits until it has.
  void catch_up_with_job() const;
  Status wait_for(const Fencing& fencing);
  Status run_on_memories(Session& session);
  // Copies the inputs that are not in device memory. The caller may overwrite them once the job's
  // fence signals, but the CPU still needs them if the job has failed.
  std::span<Value> copy_inputs();
  Status run_session(Session& session);
  Status check_shape(size_t output) const;
  Status check_size(size_t output) const;
  Status check_ended() const;

  const std::shared_ptr<Compilation> compilation_;
  const size_t input_count_;
  // The inputs, then the outputs, as the caller gave them.
  std::vector<Value> bound_;
  std::vector<bool> is_bound_;
  size_t bound_count_ = 0;
  std::vector<MemoryUse> memories_;
  std::vector<DeviceMemory*> device_memories_;
  Handoff handoff_;
  std::vector<Value> input_copies_;
  std::vector<Buffer> input_buffers_;
  bool padded_ = false;
  bool reusable_ = false;
  bool measured_ = false;
  std::optional<std::chrono::nanoseconds> timeout_;
  RunOptions options_{.loop_timeout = kDefaultLoopTimeout};

  std::atomic<State> state_ = State::kPreparing;
  // A reusable execution keeps its session, so that its plans and arena are always at hand.
  Compilation::Lease session_;
  std::vector<Value> results_;
  Code outcome_ = Code::kOk;
  Times times_;
  mutable Mutex job_event_mutex_;
  std::weak_ptr<Event> job_event_;
};

}  // namespace linnet::nnapi

struct ANeuralNetworksBurst : linnet::nnapi::Handle<linnet::nnapi::Burst> {};
struct ANeuralNetworksExecution : linnet::nnapi::Handle<linnet::nnapi::Execution> {};
