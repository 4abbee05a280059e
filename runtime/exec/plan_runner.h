// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <vector>

#include "runtime/device/memory.h"
#include "runtime/exec/run_state.h"
#include "runtime/plan/plan.h"

namespace linnet {

// A plan's steps, bound to one session's values.
class PlanRunner {
 public:
  // `ports` are the plan's inputs and then its outputs. The caller sets them before each run.
  PlanRunner(std::shared_ptr<const Plan> plan, std::span<Value* const> ports);
  Status instantiate();

  const Plan& plan() const { return *plan_; }
  // The arena has Plan::arena_bytes.
  Status run(std::byte* arena, const RunState& state);

 private:
  // Runs a step's fallback plan, after its accelerator has failed.
  struct Substitute;
  struct BoundStep {
    // Its inputs, then its outputs.
    std::span<Value*> operands;
    std::unique_ptr<Instance> instance = {};
    std::shared_ptr<Substitute> substitute = {};
  };

  static Status run_step(const Step& step, BoundStep& bound, const RunContext& context,
                         const RunState& state);
  static Status run_substitute(const Step& step, BoundStep& bound, const RunState& state);

  std::shared_ptr<const Plan> plan_;
  std::vector<Value> temporaries_;
  std::vector<Value*> operands_;
  std::vector<BoundStep> steps_;
};

}  // namespace linnet
