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
  // Per slot: the slot in whose memory it is to be written, or a negative number.
  std::span<const TensorId> overwrites;

  const Instruction& instruction() const { return graph.instructions[position]; }
  // The input whose memory an output could take, or Slot::kNone.
  int replaced_input(size_t output) const {
    return graph.dying_operand(overwrites[instruction().node.outputs[output]], position);
  }
};

// Sets `key` to all that a plan depends on: the inputs' shapes, the values of those that are keys,
// and which outputs replace inputs.
void write_plan_key(const StageArguments& arguments, std::string& key);
bool has_plan_key(const StageArguments& arguments, std::string_view key);

// The stage's graph, resolved for these arguments.
Result<Graph> specialize(const StageArguments& arguments, WeightStore* weights);

// Resolves, optimises, partitions and compiles.
Result<Plan> plan_stage(const StageArguments& arguments, const PlanContext& context);

// A stage keeps its most recent plans up to this many bytes, per compilation and per session.
constexpr size_t kPlanBudgetBytes = 4 << 20;
// It keeps at least this many, however large they are.
constexpr size_t kLeastKeptPlans = 4;
inline size_t cost_of_keeping(const Plan& plan) {
  return std::min(plan.footprint, kPlanBudgetBytes / kLeastKeptPlans);
}

}  // namespace linnet
