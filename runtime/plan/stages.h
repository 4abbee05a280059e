// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <climits>
#include <memory>
#include <vector>

#include "runtime/base/lru_cache.h"
#include "runtime/plan/call_tree.h"
#include "runtime/plan/plan.h"

namespace linnet {

// The part of a graph that devices run in one go. All its shapes follow from its inputs' shapes and
// the values of its key inputs.
struct Stage {
  Graph graph;
  // The key inputs: those whose values decide a shape or an attribute, and so are part of the
  // PlanKey.
  std::vector<int> keys = {};
  // Per output: whether its shape is known only once the stage has run.
  std::vector<bool> is_dynamic = {};
  // See Folding::may_defer.
  std::vector<bool> may_defer = {};

  // The plans of all sessions, by PlanKey.
  mutable Mutex mutex = {};
  mutable LruCache<std::shared_ptr<const Plan>> plans = {};
  mutable size_t plans_made = 0;
};

// A tensor that enters or leaves a graph, or passes between its instructions.
struct Slot {
  static constexpr int kNone = -1;
  static constexpr int kEnd = INT_MAX;

  DType type;
  Shape declared;
  std::shared_ptr<const void> constant;
  // The last instruction that reads it (kEnd for an output), and as which of its inputs.
  int last_use = kNone;
  int last_operand = kNone;
  // Which of the frame's buffers holds it, if it needs one. Slots whose lifetimes do not overlap
  // may share a buffer.
  int buffer = kNone;

  // The variable, or else the graph output, into which it is written directly to save a copy.
  int variable = kNone;
  int output = kNone;
  // The slot that holds that variable's old value.
  TensorId overwrites = kNoTensor;
  // Set for a variable's old and new values, if only one stage uses them. See
  // InPlaceUpdate::is_state.
  bool is_state = false;
  // A variable's value that is still needed after the variable changes, and so must be a copy.
  bool is_snapshot = false;
};

struct StagedGraph;

// A stage, or a node that the runtime runs itself.
struct Instruction {
  // Its inputs and outputs are slot indices. For a stage, nothing else is set.
  Node node;
  std::unique_ptr<const Stage> stage = {};
  // In the order of the node's Subgraphs.
  std::vector<StagedGraph> callees;
};

// A graph as a list of instructions, which pass tensors to each other through slots.
struct StagedGraph {
  int source;  // In Model::graphs.
  std::vector<Slot> slots = {};
  std::vector<TensorId> inputs = {};
  std::vector<TensorId> outputs = {};
  std::vector<Instruction> instructions = {};
  int buffer_count = 0;

  // If the instruction at `position` is the last to read a slot, the slot's index among that
  // instruction's inputs. Otherwise Slot::kNone.
  int dying_operand(TensorId slot, int position) const {
    return slot >= 0 && slots[slot].last_use == position ? slots[slot].last_operand : Slot::kNone;
  }
  // For a loop's body: whether it returns an argument unchanged.
  bool passes_through(size_t index) const { return outputs[index] == inputs[index]; }
};

// Cuts a graph around the nodes that the runtime runs, and wherever a shape depends on data that
// the graph itself computes. Most graphs are one stage. `tuned_cpu` may be null.
Result<StagedGraph> split_into_stages(CallTree tree, const Device* tuned_cpu = nullptr);

// Whether `resolve` needs nothing but the shapes of the graph's inputs.
bool follows_from_input_shapes(const Graph& graph);

}  // namespace linnet
