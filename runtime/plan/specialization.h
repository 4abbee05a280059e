// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>
#include <string>

#include "runtime/plan/stages.h"

namespace linnet {

// What a stage is about to be run with.
struct StageArguments {
  const StagedGraph& graph;
  int position;  // Of its instruction.
  // Per slot. Null data means an omitted input.
  std::span<const Value> values;
  // Per slot: the slot whose memory it would overwrite, or a negative number.
  std::span<const TensorId> overwrites;

  const Instruction& instruction() const { return graph.instructions[position]; }
  // The input whose memory an output could take, or Slot::kNone.
  int replaced_input(size_t output) const {
    return graph.dying_operand(overwrites[instruction().node.outputs[output]], position);
  }
};

// All that a stage's plan depends on: the inputs' shapes, the values of its key inputs, and which
// outputs overwrite inputs. It points into the arguments, so it sees their later changes.
class PlanKey {
 public:
  explicit PlanKey(const StageArguments& arguments);

  // Returns the key's bytes for the present arguments.
  const std::string& update();
  bool is_up_to_date() const;

 private:
  struct Part {
    enum class Kind { kShape, kReplacedInput, kElements };
    Kind kind;
    int element_bytes;
    const Value* value;
    const TensorId* overwritten;
  };

  template <typename Visit>
  void for_each_part(Visit visit) const;

  const StagedGraph& graph_;
  int position_;
  std::vector<Part> parts_;
  std::string bytes_;
};

// The stage's graph, resolved for these arguments.
Result<Graph> specialize(const StageArguments& arguments, WeightStore* weights);

// Resolves, optimises, partitions and compiles.
Result<Plan> plan_stage(const StageArguments& arguments, const PlanContext& context);

// The budget of a stage's plan cache. The Program has one such cache per stage, and so has each
// Session.
constexpr size_t kPlanBudgetBytes = 4 << 20;
// A cache holds at least this many plans, however large they are.
constexpr size_t kLeastKeptPlans = 4;
inline size_t cost_of_keeping(const Plan& plan) {
  return std::min(plan.footprint, kPlanBudgetBytes / kLeastKeptPlans);
}

}  // namespace linnet
