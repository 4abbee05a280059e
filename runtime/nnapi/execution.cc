// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/execution.h"

#include <tuple>

namespace linnet::nnapi {
namespace {

// NNAPI keeps BAD_DATA for a call's own arguments. Invalid data that is found while the model runs
// is OP_FAILED.
Status as_failure(Status status) {
  if (status.code() != Code::kInvalid && status.code() != Code::kUnsupported) return status;
  return {Code::kFailed, status.message()};
}

// Leaks a session that is freed while it is running, which happens only in a forked child. The
// thread that ran it does not exist there, and may have left the session inconsistent.
void abandon(Compilation::Lease& session) { std::ignore = session.release(); }

}  // namespace

Burst::~Burst() {
  if (in_use) abandon(session);
}

Execution::Execution(std::shared_ptr<Compilation> compilation)
    : compilation_(std::move(compilation)),
      input_count_(compilation_->model().ports(Side::kInput).size()),
      bound_(input_count_ + compilation_->model().ports(Side::kOutput).size()),
      is_bound_(bound_.size()),
      results_(bound_.size() - input_count_) {}

Execution::~Execution() {
  if (state_ == State::kRunning) abandon(session_);
}

Status Execution::check_preparing() const {
  if (state_.load(std::memory_order_relaxed) == State::kPreparing) return {};
  return error(Code::kBadState, "the execution cannot change once it has been started");
}

Result<Shape> Execution::shape_to_bind(Side side, int32_t index,
                                       const ANeuralNetworksOperandType* type) const {
  LINNET_TRY(check_preparing());
  LINNET_ASSIGN(const OperandType* port, compilation_->model().port(side, index));
  if (is_bound_[slot(side, index)]) {
    return error(Code::kBadState, side, " ", index, " is set already");
  }
  if (type == nullptr) return port->tensor.shape;
  LINNET_ASSIGN(const OperandType given, parse_operand_type(*type));
  return merge_shapes(port->tensor.shape, given.tensor.shape);
}

Status Execution::bind_value(Side side, int32_t index, const Value& value) {
  if (value.data != nullptr && value.shape.is_static()) {
    const DType type = compilation_->model().ports(side)[index].tensor.type;
    LINNET_ASSIGN(const size_t bytes, checked_bytes(type, value.shape));
    LINNET_CHECK(padded_ ? value.capacity >= bytes : value.capacity == bytes, side, " ", index,
                 " has ", bytes, " bytes, but the length is ", value.capacity);
  } else {
    LINNET_CHECK(value.data == nullptr || side == Side::kOutput, "input ", index,
                 " has unknown dimensions: ", value.shape);
  }
  bound_[slot(side, index)] = value;
  is_bound_[slot(side, index)] = true;
  ++bound_count_;
  return {};
}

Status Execution::bind(Side side, int32_t index, const ANeuralNetworksOperandType* type,
                       void* buffer, size_t length) {
  LINNET_ASSIGN(const Shape shape, shape_to_bind(side, index, type));
  return bind_value(side, index, {buffer, length, shape});
}

Status Execution::bind(Side side, int32_t index, const ANeuralNetworksOperandType* type,
                       std::shared_ptr<Memory> memory, size_t offset, size_t length) {
  LINNET_ASSIGN(Shape shape, shape_to_bind(side, index, type));
  if (const std::optional<MemoryPurpose>& purpose = memory->purpose()) {
    LINNET_CHECK(offset == 0 && length == 0,
                 "a memory from a descriptor needs an offset and a length of 0");
    LINNET_CHECK(purpose->roles.contains({compilation_->id(), side, static_cast<uint32_t>(index)}),
                 "the memory has no role as ", side, " ", index, " of this compilation");
    LINNET_ASSIGN(shape, merge_shapes(shape, purpose->type.tensor.shape));
    length = memory->size();
  } else if (memory->is_image()) {
    LINNET_CHECK(offset == 0 && length == 0,
                 "a hardware buffer that is no BLOB needs an offset and a length of 0");
    memory = Memory::packed(std::move(memory));
    length = memory->size();
  }
  LINNET_TRY(memory->check_range(offset, length));
  if (side == Side::kOutput) LINNET_TRY(memory->check_writable());
  memories_.reserve(bound_.size());
  if (memory->on_device() != nullptr) device_memories_.reserve(bound_.size());
  LINNET_TRY(bind_value(side, index, {memory->data() + offset, length, shape}));
  if (memory->on_device() != nullptr) {
    device_memories_.push_back(memory->on_device());
    handoff_.memories = device_memories_;
    options_.handoff = &handoff_;
  }
  memories_.push_back({std::move(memory), side});
  return {};
}

Status Execution::enable_padding(bool enable) {
  LINNET_TRY(check_preparing());
  if (bound_count_ != 0) return error(Code::kBadState, "an input or output is set already");
  padded_ = enable;
  return {};
}

Status Execution::set_reusable(bool reusable) {
  LINNET_TRY(check_preparing());
  reusable_ = reusable;
  return {};
}

Status Execution::set_measure_timing(bool measure) {
  LINNET_TRY(compilation_->check_one_named_device());
  LINNET_TRY(check_preparing());
  measured_ = measure;
  return {};
}

Status Execution::set_timeout(uint64_t duration) {
  LINNET_TRY(compilation_->check_one_named_device());
  LINNET_TRY(check_preparing());
  timeout_ = parse_timeout(duration);
  return {};
}

Status Execution::set_loop_timeout(uint64_t duration) {
  LINNET_TRY(check_preparing());
  options_.loop_timeout =
      std::chrono::nanoseconds(std::min<uint64_t>(duration, kMaximumLoopTimeout.count()));
  return {};
}

Status Execution::check_all_bound() const {
  if (bound_count_ == bound_.size()) return {};
  const size_t first = std::find(is_bound_.begin(), is_bound_.end(), false) - is_bound_.begin();
  return first < input_count_ ? invalid("input ", first, " is not set")
                              : invalid("output ", first - input_count_, " is not set");
}

void Execution::catch_up_with_job() const {
  if (state_.load(std::memory_order_relaxed) != State::kRunning) return;
  std::unique_lock lock(job_event_mutex_);
  const std::shared_ptr<Event> event = job_event_.lock();
  lock.unlock();
  if (event != nullptr) event->catch_up();
}

Status Execution::begin() {
  catch_up_with_job();
  State state = state_.load(std::memory_order_relaxed);
  if (state == State::kEnded && !reusable_) {
    return error(Code::kBadState, "the execution has been started before, and is not reusable");
  }
  if (state == State::kRunning || !state_.compare_exchange_strong(state, State::kRunning)) {
    return error(Code::kBadState, "the execution is still running");
  }
  if (bound_count_ != bound_.size()) [[unlikely]] {
    return end(without_exceptions([&] { return check_all_bound(); }));
  }
  if (measured_ || timeout_) times_.ready = times_.started = Clock::now();
  options_.deadline = timeout_ ? Deadline(times_.started + *timeout_) : std::nullopt;
  return {};
}

Status Execution::end(Status status) {
  outcome_ = status.code();
  if (measured_) times_.ended = Clock::now();
  state_.store(State::kEnded, std::memory_order_release);
  return status;
}

Status Execution::wait_for(const Fencing& fencing) {
  for (size_t i = 0; i < fencing.dependencies.size(); ++i) {
    const Status status = fencing.dependencies[i]->wait(options_.deadline);
    if (status.ok()) continue;
    // kLoopTimeout maps to MISSED_DEADLINE_TRANSIENT: a retry may find the dependency in time.
    const bool late = options_.deadline && Clock::now() >= *options_.deadline;
    return error(late ? Code::kLoopTimeout : Code::kFailed, "dependency ", i, ": ",
                 status.message());
  }
  times_.ready = Clock::now();
  if (fencing.timeout) {
    options_.deadline = std::min(options_.deadline.value_or(Clock::time_point::max()),
                                 times_.ready + *fencing.timeout);
  }
  return {};
}

Status Execution::check_shape(size_t output) const {
  const Shape& wanted = wanted_outputs()[output].shape;
  const Shape& actual = results_[output].shape;
  LINNET_CHECK(wanted == actual || wanted.is_compatible_with(actual), "output ", output,
               " has shape ", actual, ", but was set as ", wanted);
  return {};
}

Status Execution::check_size(size_t output) const {
  const Value& wanted = wanted_outputs()[output];
  const Value& result = results_[output];
  if (wanted.data == nullptr || result.capacity <= wanted.capacity) return {};
  return error(Code::kOutputTooSmall, "output ", output, " has shape ", result.shape, " and needs ",
               result.capacity, " bytes, but its length is ", wanted.capacity);
}

std::span<Value> Execution::copy_inputs() {
  input_copies_.assign(bound_.data(), bound_.data() + input_count_);
  input_buffers_.resize(input_count_);
  for (size_t i = 0; i < input_count_; ++i) {
    Value& input = input_copies_[i];
    if (input.data == nullptr || handoff_.memory_of(&input) != nullptr) continue;
    input_buffers_[i].reserve(input.capacity);
    input.data = std::memcpy(input_buffers_[i].data(), input.data, input.capacity);
  }
  return input_copies_;
}

Status Execution::run_session(Session& session) {
  std::copy_n(wanted_outputs().begin(), results_.size(), results_.begin());
  if (measured_) times_.computing = Clock::now();
  const bool may_outlive_inputs = handoff_.on_queued && compilation_->may_fall_back();
  LINNET_TRY(session.run(may_outlive_inputs ? copy_inputs() : std::span(bound_).first(input_count_),
                         results_, options_));
  if (measured_) times_.computed = Clock::now();
  for (size_t i = 0; i < results_.size(); ++i) LINNET_TRY(check_shape(i));
  for (size_t i = 0; i < results_.size(); ++i) LINNET_TRY(check_size(i));
  return {};
}

Status Execution::run_on_memories(Session& session) {
  size_t begun = 0;
  const Status status = without_exceptions([&] {
    for (; begun < memories_.size(); ++begun) {
      LINNET_TRY(memories_[begun].memory->begin_access(memories_[begun].side));
    }
    return run_session(session);
  });
  for (const MemoryUse& use : std::span(memories_).first(begun)) use.memory->end_access(use.side);
  return status;
}

Status Execution::run(Session* session, const Fencing* fencing) {
  Status status = without_exceptions([&] {
    if (fencing != nullptr) LINNET_TRY(wait_for(*fencing));
    if (session == nullptr && session_ == nullptr) session_ = compilation_->borrow_session();
    return as_failure(run_on_memories(session != nullptr ? *session : *session_));
  });
  if (!reusable_) session_.reset();
  for (const MemoryUse& use : memories_) {
    if (use.side == Side::kOutput) use.memory->set_written(status.ok());
  }
  return status;
}

Status Execution::compute() {
  LINNET_TRY(begin());
  return end(run(nullptr, nullptr));
}

Status Execution::compute(Burst& burst) {
  LINNET_CHECK(burst.compilation == compilation_, "the burst belongs to another compilation");
  if (burst.in_use.exchange(true, std::memory_order_acquire)) {
    return error(Code::kBadState, "the burst is in use by another execution");
  }
  Status status = without_exceptions([&] {
    LINNET_TRY(begin());
    return end(run(burst.session.get(), nullptr));
  });
  burst.in_use.store(false, std::memory_order_release);
  return status;
}

bool Execution::can_hand_out_job_fence(const Fencing& fencing) const {
  // Any other output would still have to be copied when the job has ended.
  const auto stays_on_device = [&](const Value& output) {
    return output.data == nullptr || handoff_.memory_of(&output) != nullptr;
  };
  // The drivers take no input fence, so a job is queued only after its dependencies have signalled.
  // Asking for its fence blocks until then, so no dependency may be waiting for the caller.
  const auto signals_without_caller = [](const std::shared_ptr<Event>& event) {
    return event->is_job() || event->wait(Clock::now()).ok();
  };
  return !device_memories_.empty() && compilation_->is_one_job() &&
         std::all_of(wanted_outputs().begin(), wanted_outputs().end(), stays_on_device) &&
         std::all_of(fencing.dependencies.begin(), fencing.dependencies.end(),
                     signals_without_caller);
}

Status Execution::run_as_job(const Fencing& fencing, const FenceSink& sink) {
  const auto for_device_memories = [&](void (Memory::*action)()) {
    for (const MemoryUse& use : memories_) {
      if (use.memory->on_device() != nullptr) (*use.memory.*action)();
    }
  };
  bool is_held = false;
  handoff_.on_queued = [&](UniqueFd fence) {
    if (!std::exchange(is_held, true)) for_device_memories(&Memory::hold);
    sink(std::move(fence));
  };
  const Status status = run(nullptr, &fencing);
  handoff_.on_queued = nullptr;
  if (is_held) for_device_memories(&Memory::release);
  return end(status);
}

Result<std::shared_ptr<Event>> Execution::start(std::optional<Fencing> fencing) {
  const bool fenced = fencing.has_value();
  if (fenced && fencing->timeout) LINNET_TRY(compilation_->check_one_named_device());
  // A fenced execution needs static output shapes, since the outputs' consumers may be queued
  // before it ends.
  for (size_t i = 0; fenced && i < results_.size(); ++i) {
    const Value& output = wanted_outputs()[i];
    LINNET_CHECK(output.data == nullptr || output.shape.is_static(), "output ", i,
                 " has unknown dimensions: ", output.shape);
  }
  FenceKind kind = fenced ? FenceKind::kOwn : FenceKind::kNone;
  if (fenced && can_hand_out_job_fence(*fencing)) kind = FenceKind::kJob;
  Work work = [self = shared_from_this(), fencing = std::move(fencing),
               kind](const FenceSink& sink) {
    if (kind == FenceKind::kJob) return self->run_as_job(*fencing, sink);
    return self->end(self->run(nullptr, fencing ? &*fencing : nullptr));
  };
  LINNET_TRY(begin());
  auto event = without_exceptions(
      [&] { return start_in_background(std::move(work), kind, !compilation_->conserves_cpu()); });
  if (!event.ok()) return end(event.status());
  if (kind == FenceKind::kJob) {
    const std::lock_guard lock(job_event_mutex_);
    job_event_ = *event;
  }
  return event;
}

Status Execution::check_ended() const {
  catch_up_with_job();
  if (state_.load(std::memory_order_acquire) != State::kEnded) {
    return error(Code::kBadState, "the execution has not ended");
  }
  if (outcome_ == Code::kOk || outcome_ == Code::kOutputTooSmall) return {};
  return error(Code::kBadState, "the execution failed");
}

Status Execution::output_shape(int32_t index, std::optional<Shape>& shape) const {
  LINNET_TRY(check_ended());
  LINNET_TRY(check_index("output", index, results_.size()));
  shape = results_[index].shape;
  return check_size(index);
}

Result<uint64_t> Execution::duration(int32_t code) const {
  LINNET_CHECK(code >= ANEURALNETWORKS_DURATION_ON_HARDWARE &&
                   code <= ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER,
               "duration code ", code, " is unknown");
  LINNET_TRY(check_ended());
  if (outcome_ != Code::kOk) return error(Code::kBadState, "an output's buffer was too small");
  if (!measured_) {
    return error(Code::kBadState, "ANeuralNetworksExecution_setMeasureTiming was not called");
  }
  std::chrono::nanoseconds time = times_.computed - times_.computing;
  if (code == ANEURALNETWORKS_DURATION_IN_DRIVER) time = times_.ended - times_.started;
  if (code == ANEURALNETWORKS_FENCED_DURATION_IN_DRIVER) time = times_.ended - times_.ready;
  return static_cast<uint64_t>(time.count());
}

}  // namespace linnet::nnapi
