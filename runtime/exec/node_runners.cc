// SPDX-License-Identifier: Apache-2.0

// The nodes that no device runs: control flow, variable accesses and the host's own operators.

#include <ctime>

#include "runtime/device/delegated_operation.h"
#include "runtime/device/memory.h"
#include "runtime/exec/frame.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/table.h"

namespace linnet {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

Result<bool> truth_of(const Value& condition) {
  LINNET_CHECK(condition.data != nullptr, "the condition is omitted");
  LINNET_CHECK(condition.shape.elements() == 1, "the condition has shape ", condition.shape,
               ", not one element");
  return *static_cast<const uint8_t*>(condition.data) != 0;
}

class ReadVariable final : public InstructionRunner {
 public:
  explicit ReadVariable(const Site& site)
      : site_(site),
        variable_(*site.memory.variables[site.instruction().node.get<Reference>().index]),
        slot_(site.instruction().node.outputs[0]),
        slot_info_(site.values.graph().slots[slot_]) {}

  [[gnu::hot]] Status run(const RunState& /*state*/) override {
    if (!variable_.has_value()) [[unlikely]] {
      const Status status = variable_.initialize();
      if (!status.ok()) return status.within(describe(site_.instruction().node));
    }
    // With is_state, the stage that updates the variable chooses its layout. Other readers need the
    // plain one.
    if (!slot_info_.is_state) variable_.arrange({});
    if (slot_info_.is_snapshot) {
      site_.values.store_in_own_memory(slot_, variable_.value());
    } else {
      site_.values[slot_] = variable_.value();
    }
    return {};
  }

 private:
  Site site_;
  Variable& variable_;
  TensorId slot_;
  const Slot& slot_info_;
};

class AssignVariable final : public InstructionRunner {
 public:
  explicit AssignVariable(const Site& site)
      : node_(site.instruction().node),
        variable_(*site.memory.variables[node_.get<Reference>().index]),
        value_(site.values[node_.inputs[0]]),
        type_(site.values.graph().slots[node_.inputs[0]].type) {}

  [[gnu::hot]] Status run(const RunState& state) override {
    LINNET_CHECK(value_.data != nullptr, describe(node_), ": its input is omitted");
    if (state.handoff != nullptr) LINNET_TRY(state.handoff->before_reading(&value_));
    variable_.assign(value_, type_);
    return {};
  }

 private:
  const Node& node_;
  Variable& variable_;
  const Value& value_;
  DType type_;
};

class CallOnce final : public InstructionRunner {
 public:
  explicit CallOnce(const Site& site) : site_(site), callee_(site.instruction().callees[0]) {}

  Status run(const RunState& state) override {
    is_done = site_.memory.was_called[callee_.source];
    if (is_done) return {};
    const Status status =
        Frame(site_.program, callee_, site_.memory).run({}, {}, state.for_callee());
    site_.memory.was_called[callee_.source] = status.ok();
    return status.ok() ? status : status.within(describe(site_.instruction().node));
  }

 private:
  Site site_;
  const StagedGraph& callee_;
};

// The base of IF, WHILE and external operators, which pass their inputs to other code and get
// results back.
class Caller : public InstructionRunner {
 public:
  explicit Caller(const Site& site)
      : site_(site),
        node_(site.instruction().node),
        values_(site.values),
        results_(node_.outputs.size()) {
    for (const TensorId slot : node_.inputs)
      inputs_.push_back(slot != kNoTensor ? &values_[slot] : nullptr);
  }

  [[gnu::hot]] Status run(const RunState& state) final {
    if (state.handoff != nullptr) LINNET_TRY(hand_to_cpu(*state.handoff));
    Status status = call(state.for_callee());
    for (size_t i = 0; status.ok() && i < results_.size(); ++i) status = check_output(i);
    if (!status.ok()) [[unlikely]]
      return status.within(describe(node_));
    return {};
  }

 protected:
  // Sets the values of the outputs that are used, and the shapes of `results_`.
  virtual Status call(const RunState& state) = 0;

  const Slot& output_slot(size_t index) const {
    return values_.graph().slots[node_.outputs[index]];
  }

  Site site_;
  const Node& node_;
  FrameValues& values_;
  std::vector<const Value*> inputs_;  // Null where the node has none.
  std::vector<Value> results_;

 private:
  [[gnu::cold]] Status hand_to_cpu(const Handoff& handoff) const {
    for (const Value* input : inputs_) LINNET_TRY(handoff.before_reading(input));
    for (const TensorId slot : node_.outputs) {
      // The buffer may hold an input too.
      LINNET_TRY(handoff.before_reading(values_.callers_buffer(slot)));
      handoff.before_writing(values_.callers_buffer(slot));
    }
    return {};
  }

  Status check_output(size_t index) const {
    const Shape& declared = output_slot(index).declared;
    LINNET_CHECK(declared.is_compatible_with(results_[index].shape), "output ", index,
                 " has shape ", results_[index].shape, ", but is declared as ", declared);
    return {};
  }
};

// A node that calls up to two graphs.
class ControlFlow : public Caller {
 public:
  explicit ControlFlow(const Site& site) : Caller(site), arguments_(inputs_.size()) {}

 protected:
  void fetch_arguments() {
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i] != nullptr) arguments_[i] = *inputs_[i];
    }
  }
  Frame& frame(size_t callee) {
    if (frames_[callee] == nullptr) {
      frames_[callee] =
          std::make_unique<Frame>(site_.program, site_.instruction().callees[callee], site_.memory);
    }
    return *frames_[callee];
  }

  std::vector<Value> arguments_;

 private:
  std::unique_ptr<Frame> frames_[2];
};

class Branch final : public ControlFlow {
 public:
  using ControlFlow::ControlFlow;

 private:
  Status call(const RunState& state) override {
    fetch_arguments();
    LINNET_ASSIGN(const bool holds, truth_of(arguments_[0]));
    // The branch's frame notices when a result's buffer is an argument's, and updates it in place.
    for (size_t i = 0; i < results_.size(); ++i) {
      const TensorId slot = node_.outputs[i];
      results_[i] = values_.memory_for(slot, 0, site_.position, values_.overwrites()[slot]);
      values_[slot] = results_[i];
    }
    LINNET_TRY(frame(holds ? 0 : 1).run(std::span(arguments_).subspan(1), results_, state));
    for (size_t i = 0; i < results_.size(); ++i) values_.adopt(node_.outputs[i], results_[i]);
    return {};
  }
};

// Tells when a loop has run for too long. Reading the precise clock would be a large part of a
// short iteration, so it is read only after CLOCK_MONOTONIC_COARSE has ticked.
class LoopTimer {
 public:
  explicit LoopTimer(Seconds limit) : limit_(limit) {}

  bool has_run_out() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return std::exchange(last_tick_, now.tv_nsec) != now.tv_nsec && Clock::now() - start_ > limit_;
  }

 private:
  Seconds limit_;
  Clock::time_point start_ = Clock::now();
  int64_t last_tick_ = -1;
};

// WHILE. Each loop-carried value has one buffer, which the body both reads and writes.
class Loop final : public ControlFlow {
 public:
  explicit Loop(const Site& site) : ControlFlow(site) {
    for (size_t i = 0; i < results_.size(); ++i) {
      (site.instruction().callees[1].passes_through(i) ? fixed_ : carried_).push_back(i);
    }
  }

 private:
  Status call(const RunState& state) override {
    fetch_arguments();
    for (const size_t i : carried_) {
      const TensorId slot = node_.outputs[i];
      LINNET_CHECK(arguments_[i].data != nullptr, "input ", i, " is omitted");
      values_.store(slot, arguments_[i], site_.position, node_.inputs[i]);
      results_[i] = arguments_[i] = values_[slot];
    }
    for (const size_t i : fixed_) {
      LINNET_CHECK(arguments_[i].data != nullptr, "input ", i, " is omitted");
      results_[i].shape = arguments_[i].shape;
    }
    LINNET_TRY(iterate(state));
    for (const size_t i : fixed_) {
      if (output_slot(i).last_use == Slot::kNone) continue;
      values_.store(node_.outputs[i], arguments_[i], site_.position, node_.inputs[i]);
    }
    return {};
  }

  Status iterate(const RunState& state) {
    const RunOptions& options = state.options;
    const Seconds limit = options.loop_timeout
                              ? Seconds(*options.loop_timeout)
                              : Seconds(site_.program.options().settings.loop_timeout);
    LoopTimer timer(limit);
    Frame& condition = frame(0);
    Frame& body = frame(1);
    for (;;) {
      // A loop's graphs may have no layers at all, and must still stop.
      if (state.interruption != nullptr) LINNET_TRY(state.interruption->check());
      Value verdict{&truth_, sizeof truth_};
      LINNET_TRY(condition.run(arguments_, {&verdict, 1}, state));
      LINNET_ASSIGN(const bool goes_on, truth_of(verdict));
      if (!goes_on) return {};
      if (timer.has_run_out()) {
        return error(Code::kLoopTimeout, "the loop ran longer than ", limit.count() * 1e3, " ms",
                     options.loop_timeout ? "" : " (LINNET_LOOP_TIMEOUT)");
      }
      for (const size_t i : fixed_) results_[i].data = nullptr;
      LINNET_TRY(body.run(arguments_, results_, state));
      for (const size_t i : carried_) {
        if (results_[i].data == arguments_[i].data && results_[i].shape == arguments_[i].shape) {
          continue;
        }
        values_.adopt(node_.outputs[i], results_[i]);
        results_[i] = arguments_[i] = values_[node_.outputs[i]];
      }
    }
  }

  // Indices of the body's outputs: those that it changes, and those that it passes through.
  std::vector<size_t> carried_;
  std::vector<size_t> fixed_;
  uint8_t truth_ = 0;
};

// Runs an ExternalOperation, and copies its results into their slots.
class External final : public Caller {
 public:
  explicit External(const Site& site)
      : Caller(site), operation_(*site.program.model().externals[node_.get<Reference>().index]) {
    for (Value& result : results_) outputs_.push_back(&result);
  }

 private:
  [[gnu::cold]] Status time_operation(std::vector<LayerTime>& profile) {
    const Clock::time_point start = Clock::now();
    LINNET_TRY(operation_.run(inputs_, outputs_));
    LayerTime& time = profile.emplace_back(
        LayerTime{nullptr, operation_.name(), {node_.origin}, 0, start, Clock::now()});
    if (const DelegatedOperation* delegated = as_delegated(operation_)) {
      time.device = delegated->device;
      time.operations = delegated->operations;
      time.macs = delegated->macs;
    }
    return {};
  }

  [[gnu::hot]] Status call(const RunState& state) override {
    if (state.interruption != nullptr) LINNET_TRY(state.interruption->check());
    LINNET_TRY(state.options.profile == nullptr ? operation_.run(inputs_, outputs_)
                                                : time_operation(*state.options.profile));
    for (size_t i = 0; i < results_.size(); ++i) {
      const Value& result = results_[i];
      LINNET_CHECK(
          result.shape.is_static() && (result.data != nullptr || result.shape.elements() == 0),
          "output ", i, " has no value");
      values_.store(node_.outputs[i], result, site_.position);
    }
    return {};
  }

  ExternalOperation& operation_;
  std::vector<Value*> outputs_;
};

}  // namespace

std::unique_ptr<InstructionRunner> make_node_runner(const InstructionRunner::Site& site) {
  switch (site.instruction().node.op) {
    case Op::kReadVariable:
      return std::make_unique<ReadVariable>(site);
    case Op::kAssignVariable:
      return std::make_unique<AssignVariable>(site);
    case Op::kCallOnce:
      return std::make_unique<CallOnce>(site);
    case Op::kIf:
      return std::make_unique<Branch>(site);
    case Op::kWhile:
      return std::make_unique<Loop>(site);
    default:
      return std::make_unique<External>(site);
  }
}

}  // namespace linnet
