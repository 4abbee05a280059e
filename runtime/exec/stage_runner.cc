// SPDX-License-Identifier: Apache-2.0

#include "runtime/exec/frame.h"
#include "runtime/exec/plan_runner.h"

namespace linnet {
namespace {

// Finds the plan for a stage's present arguments, gives its outputs memory, and runs it.
class StageRunner final : public InstructionRunner {
 public:
  explicit StageRunner(const Site& site)
      : site_(site),
        node_(site.instruction().node),
        slots_(site.values.graph().slots),
        arguments_{site.values.graph(), site.position, site.values.all(), site.values.overwrites()},
        key_(arguments_) {
    for (const std::vector<TensorId>* side : {&node_.inputs, &node_.outputs}) {
      for (const TensorId slot : *side) operands_.push_back(&site.values[slot]);
    }
    for (size_t i = 0; i < node_.outputs.size(); ++i) {
      if (site.instruction().stage->is_dynamic[i]) dynamic_outputs_.push_back(node_.outputs[i]);
    }
  }

  [[gnu::hot]] Status run(const RunState& state) override {
    if (latest_ == nullptr || !key_.is_up_to_date()) LINNET_TRY(choose_runner());
    PlanRunner& runner = *latest_;
    const Plan& plan = runner.plan();
    for (size_t i = 0; i < plan.outputs.size(); ++i) place(node_.outputs[i], plan.outputs[i]);
    site_.memory.arena.reserve_ahead(plan.arena_bytes);
    LINNET_TRY(runner.run(site_.memory.arena.data(), state));
    for (const TensorId slot : dynamic_outputs_) {
      const Shape& shape = site_.values[slot].shape;
      LINNET_CHECK(slots_[slot].declared.is_compatible_with(shape), "a result has shape ", shape,
                   ", but is declared as ", slots_[slot].declared);
    }
    return {};
  }

 private:
  [[gnu::noinline]] Status choose_runner() {
    latest_ = nullptr;
    const std::string& key = key_.update();
    if (const std::unique_ptr<PlanRunner>* known = runners_.find(key)) {
      latest_ = known->get();
      return {};
    }
    LINNET_ASSIGN(std::shared_ptr<const Plan> plan, site_.program.plan_for(arguments_, key));
    const size_t cost = cost_of_keeping(*plan);
    auto runner = std::make_unique<PlanRunner>(std::move(plan), operands_);
    LINNET_TRY(runner->instantiate());
    latest_ = runners_.insert(key, std::move(runner), cost, kPlanBudgetBytes).get();
    return {};
  }

  // Sets an output's address and shape before the plan runs.
  void place(TensorId slot, const Plan::Output& output) {
    FrameValues& values = site_.values;
    const Slot& info = slots_[slot];
    if (info.is_state) {
      values[info.overwrites].data = site_.memory.variables[info.variable]->arrange(output.layout);
    }
    Value& value = values[slot];
    if (output.is_in_place) {
      value.data =
          static_cast<std::byte*>(values[arguments_.overwrites[slot]].data) + output.layout.advance;
    } else if (output.constant != nullptr) {
      value.data = const_cast<void*>(output.constant.get());
    } else {
      value.data = values.memory_for(slot, output.bytes, site_.position).data;
    }
    value.capacity = output.bytes;
    value.shape = output.shape;
  }

  Site site_;
  const Node& node_;
  const std::vector<Slot>& slots_;
  StageArguments arguments_;
  PlanKey key_;
  std::vector<Value*> operands_;  // The inputs, then the outputs.
  std::vector<TensorId> dynamic_outputs_;
  PlanRunner* latest_ = nullptr;  // The runner for the current `key_`.
  LruCache<std::unique_ptr<PlanRunner>> runners_;
};

}  // namespace

std::unique_ptr<InstructionRunner> make_stage_runner(const InstructionRunner::Site& site) {
  return std::make_unique<StageRunner>(site);
}

}  // namespace linnet
