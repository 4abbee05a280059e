// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/slots.h"

#include <unordered_map>

#include "runtime/ops/attributes.h"
#include "runtime/ops/op.h"

namespace linnet {
namespace {

bool is_node(const Instruction& instruction, Op op) {
  return instruction.stage == nullptr && instruction.node.op == op;
}

void find_last_uses(StagedGraph& graph) {
  for (int position = 0; position < std::ssize(graph.instructions); ++position) {
    const std::vector<TensorId>& inputs = graph.instructions[position].node.inputs;
    for (int operand = 0; operand < std::ssize(inputs); ++operand) {
      if (inputs[operand] == kNoTensor) continue;
      Slot& slot = graph.slots[inputs[operand]];
      // An argument that is passed twice cannot be overwritten through either.
      slot.last_operand = slot.last_use == position ? Slot::kNone : operand;
      slot.last_use = position;
    }
  }
  for (int index = static_cast<int>(graph.outputs.size()) - 1; index >= 0; --index) {
    graph.slots[graph.outputs[index]].last_use = Slot::kEnd;
    graph.slots[graph.outputs[index]].output = index;
  }
}

// Numbers the slots' buffers, and reuses a buffer after its slot's last use.
void share_buffers(StagedGraph& graph) {
  for (const TensorId id : graph.inputs) graph.slots[id].buffer = graph.buffer_count++;
  std::vector<int> unused;
  std::vector<std::vector<int>> freed_after(graph.instructions.size());
  for (int position = 0; position < std::ssize(graph.instructions); ++position) {
    for (const TensorId id : graph.instructions[position].node.outputs) {
      if (unused.empty()) unused.push_back(graph.buffer_count++);
      Slot& slot = graph.slots[id];
      slot.buffer = unused.back();
      unused.pop_back();
      if (slot.last_use != Slot::kEnd) {
        freed_after[std::max(slot.last_use, position)].push_back(slot.buffer);
      }
    }
    unused.insert(unused.end(), freed_after[position].begin(), freed_after[position].end());
  }
}

// Avoids copying variables. A READ_VARIABLE's result aliases the variable's memory, and a stage
// writes the variable's next value straight into that memory. Either falls back to a copy if the
// memory would change while a slot still needs it.
class VariablePlacer {
 public:
  VariablePlacer(StagedGraph& graph, const std::vector<bool>& is_barrier)
      : graph_(graph),
        is_barrier_(is_barrier),
        next_change_(graph.instructions.size()),
        writer_(graph.slots.size(), Slot::kNone),
        uses_(graph.slots.size()) {}

  void run() {
    find_next_changes();
    for (int position = 0; position < std::ssize(graph_.instructions); ++position) {
      const Instruction& instruction = graph_.instructions[position];
      const Node& node = instruction.node;
      for_each_read(node, [&](TensorId id) { ++uses_[id]; });
      for (size_t i = 0; instruction.stage != nullptr && i < node.outputs.size(); ++i) {
        if (!instruction.stage->is_dynamic[i]) writer_[node.outputs[i]] = position;
      }
      if (is_barrier_[position]) last_barrier_ = position;
      if (is_node(instruction, Op::kReadVariable)) visit_read(node, position);
      if (is_node(instruction, Op::kAssignVariable)) visit_assignment(node, position);
    }
  }

 private:
  struct History {
    int last_access = Slot::kNone;
    // The last use of a value that a stage has written into the variable.
    int busy_until = Slot::kNone;
    // The reads that alias the variable's memory, and the next instruction that may change it.
    std::vector<TensorId> reads;
    int valid_until = Slot::kNone;
  };

  // For each access: the next instruction that may change its variable.
  void find_next_changes() {
    std::unordered_map<int32_t, int> next_assignment;
    int next_barrier = Slot::kEnd;
    for (int position = static_cast<int>(next_change_.size()) - 1; position >= 0; --position) {
      const Instruction& instruction = graph_.instructions[position];
      if (is_barrier_[position]) next_barrier = position;
      const bool assigns = is_node(instruction, Op::kAssignVariable);
      if (!assigns && !is_node(instruction, Op::kReadVariable)) continue;
      const int32_t variable = instruction.node.get<Reference>().index;
      int& next = next_assignment.try_emplace(variable, Slot::kEnd).first->second;
      next_change_[position] = std::min(next, next_barrier);
      if (assigns) next = position;
    }
  }

  bool outlives_value(const Slot& slot, int position) const {
    return next_change_[position] != Slot::kEnd && slot.last_use >= next_change_[position];
  }

  void visit_read(const Node& node, int position) {
    History& history = histories_[node.get<Reference>().index];
    history.last_access = position;
    Slot& slot = graph_.slots[node.outputs[0]];
    slot.is_snapshot = outlives_value(slot, position);
    if (history.valid_until < position) history.reads.clear();
    history.valid_until = next_change_[position];
    if (!slot.is_snapshot) history.reads.push_back(node.outputs[0]);
  }

  void visit_assignment(const Node& node, int position) {
    const int32_t variable = node.get<Reference>().index;
    History& history = histories_[variable];
    if (history.valid_until < position) history.reads.clear();
    const TensorId id = node.inputs[0];
    Slot& slot = graph_.slots[id];
    const int writer = writer_[id];
    const bool is_undisturbed =
        writer > std::max({history.last_access, history.busy_until, last_barrier_});
    history.last_access = position;
    if (!is_undisturbed || slot.variable != Slot::kNone || outlives_value(slot, position) ||
        history.reads.size() > 1) {
      return;
    }
    slot.variable = variable;
    history.busy_until = slot.last_use;
    if (history.reads.empty()) return;
    slot.overwrites = history.reads[0];
    Slot& old = graph_.slots[slot.overwrites];
    old.is_state = slot.is_state = old.last_use == writer && uses_[slot.overwrites] == 1 &&
                                   slot.last_use == position && uses_[id] == 1;
  }

  StagedGraph& graph_;
  const std::vector<bool>& is_barrier_;
  std::vector<int> next_change_;  // Per instruction.
  // Per slot: the stage that computes it, and how many instructions have read it so far.
  std::vector<int> writer_;
  std::vector<int> uses_;
  std::unordered_map<int32_t, History> histories_;
  int last_barrier_ = Slot::kNone;
};

}  // namespace

void place_slots(StagedGraph& graph, const std::vector<bool>& is_barrier) {
  find_last_uses(graph);
  share_buffers(graph);
  VariablePlacer(graph, is_barrier).run();
}

}  // namespace linnet
