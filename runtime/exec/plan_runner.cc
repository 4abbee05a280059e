// SPDX-License-Identifier: Apache-2.0

#include "runtime/exec/plan_runner.h"

#include "runtime/plan/failures.h"

namespace linnet {
namespace {

bool has_failed(const Step& step) {
  return step.fallback != nullptr && !step.fallback->failed_devices().check(*step.device).ok();
}

// Marks the step's accelerator as failed. Returns the error instead if the step has no fallback.
Status give_up_device(const Step& step, const Status& cause) {
  if (step.fallback == nullptr) {
    const DeviceInfo& info = step.device->info();
    return info.kind == DeviceKind::kCpu ? cause : cause.within(info.name);
  }
  step.fallback->failed_devices().add(*step.device, cause);
  return {};
}

Status hand_to_cpu(const RunContext& context, const Handoff& handoff) {
  for (const Value* input : context.inputs) LINNET_TRY(handoff.before_reading(input));
  for (const Value* output : context.outputs) handoff.before_writing(output);
  return {};
}

Status run_on_device(Instance& instance, const RunContext& context, const Handoff* handoff) {
  if (handoff != nullptr) {
    auto* on_device = dynamic_cast<MemoryInstance*>(&instance);
    if (on_device != nullptr) return on_device->run(context, *handoff);
    LINNET_TRY(hand_to_cpu(context, *handoff));
  }
  return instance.run(context);
}

Status copy(const RunContext& context, const Handoff* handoff) {
  if (handoff != nullptr) LINNET_TRY(hand_to_cpu(context, *handoff));
  Value& output = *context.outputs[0];
  std::memmove(output.data, context.inputs[0]->data, output.capacity);
  output.shape = context.inputs[0]->shape;
  return {};
}

}  // namespace

struct PlanRunner::Substitute {
  PlanRunner runner;
  // A separate arena, since the session's holds the step's operands.
  Buffer arena;
};

PlanRunner::PlanRunner(std::shared_ptr<const Plan> shared_plan, std::span<Value* const> ports)
    : plan_(std::move(shared_plan)) {
  temporaries_.reserve(plan().temporaries.size());
  for (const Plan::Temporary& each : plan().temporaries) {
    temporaries_.push_back({nullptr, each.bytes, each.shape});
  }
  size_t count = 0;
  for (const Step& step : plan().steps) count += step.inputs.size() + step.outputs.size();
  operands_.reserve(count);
  steps_.reserve(plan().steps.size());
  for (const Step& step : plan().steps) {
    const size_t first = operands_.size();
    for (const std::vector<int>* side : {&step.inputs, &step.outputs}) {
      for (const size_t index : *side) {
        operands_.push_back(index < ports.size() ? ports[index]
                                                 : &temporaries_[index - ports.size()]);
      }
    }
    steps_.push_back({std::span(operands_).subspan(first)});
  }
}

Status PlanRunner::instantiate() {
  for (size_t index = 0; index < steps_.size(); ++index) {
    const Step& step = plan().steps[index];
    if (step.executable == nullptr || has_failed(step)) continue;
    Result<std::unique_ptr<Instance>> instance = step.executable->instantiate();
    if (instance.ok()) {
      steps_[index].instance = std::move(*instance);
    } else {
      LINNET_TRY(give_up_device(step, instance.status()));
    }
  }
  return {};
}

Status PlanRunner::run_substitute(const Step& step, BoundStep& bound, const RunState& state) {
  if (state.handoff != nullptr && state.handoff->on_queued) state.handoff->on_queued({});
  if (bound.substitute == nullptr) {
    bound.instance = nullptr;
    LINNET_ASSIGN(const std::shared_ptr<const Plan> other, step.fallback->plan());
    auto substitute = std::make_shared<Substitute>(
        Substitute{PlanRunner(other, bound.operands), Buffer(other->arena_bytes)});
    LINNET_TRY(substitute->runner.instantiate());
    bound.substitute = std::move(substitute);
  }
  return bound.substitute->runner.run(bound.substitute->arena.data(), state);
}

[[gnu::always_inline]] inline Status PlanRunner::run_step(const Step& step, BoundStep& bound,
                                                          const RunContext& context,
                                                          const RunState& state) {
  if (step.device == nullptr) return copy(context, state.handoff);
  if (has_failed(step)) return run_substitute(step, bound, state);
  const Status status = run_on_device(*bound.instance, context, state.handoff);
  if (!status.ok()) [[unlikely]] {
    if (state.interruption != nullptr) LINNET_TRY(state.interruption->check());
    LINNET_TRY(give_up_device(step, status));
    return run_substitute(step, bound, state);
  }
  const RunOptions& options = state.options;
  if (step.graph == nullptr || !options.inspect) return {};
  return options.inspect(*step.device, *step.graph, context);
}

[[gnu::hot]] Status PlanRunner::run(std::byte* arena, const RunState& state) {
  const Plan& plan = *plan_;
  for (size_t i = 0; i < temporaries_.size(); ++i) {
    temporaries_[i].data = arena + plan.temporaries[i].offset;
  }
  for (size_t index = 0; index < steps_.size(); ++index) {
    if (state.interruption != nullptr) LINNET_TRY(state.interruption->check());
    const Step& step = plan.steps[index];
    BoundStep& bound = steps_[index];
    const RunContext context{
        bound.operands.first(step.inputs.size()), bound.operands.subspan(step.inputs.size()),
        arena + step.workspace_offset, state.options.profile, state.interruption};
    LINNET_TRY(run_step(step, bound, context, state));
  }
  return {};
}

}  // namespace linnet
