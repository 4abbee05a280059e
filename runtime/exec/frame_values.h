#pragma once

#include <span>
#include <vector>

#include "runtime/exec/run_state.h"
#include "runtime/plan/stages.h"

namespace linnet {

// The values of a graph's slots during a run, and the memory that they lie in. A result is written
// straight into its variable or the caller's buffer, unless something there is still needed.
class FrameValues {
 public:
  FrameValues(const StagedGraph& graph, const Variables& variables);

  const StagedGraph& graph() const { return graph_; }
  Value& operator[](TensorId slot) { return values_[slot]; }
  std::span<const Value> all() const { return values_; }
  // As in StageArguments.
  std::span<const TensorId> overwrites() const { return overwrites_; }
  size_t bytes_of(TensorId slot, const Shape& shape) const {
    return shape.elements() * element_size(graph_.slots[slot].type);
  }

  // These two enclose a run. See Session::run.
  void bind(std::span<const Value> inputs, std::span<Value> outputs);
  Status deliver_outputs(const Handoff* handoff);

  // The caller's buffer for a slot, or null.
  const Value* callers_buffer(TensorId slot) const {
    const Slot& facts = graph_.slots[slot];
    return facts.output != Slot::kNone && facts.variable == Slot::kNone ? &outputs_[facts.output]
                                                                        : nullptr;
  }
  // Where the instruction at `position` may write so many bytes of a slot. It may overwrite the
  // slot `expendable`, if it is the last to read that.
  Value memory_for(TensorId slot, size_t bytes, int position, TensorId expendable = kNoTensor);
  Value own_memory(TensorId slot, size_t bytes);
  // These give a slot a copy of `source`, unless that lies there already.
  void store(TensorId slot, const Value& source, int position, TensorId expendable = kNoTensor);
  void store_in_own_memory(TensorId slot, const Value& source);
  // For a callee's result, which is in the slot's memory unless it was too large for that.
  void adopt(TensorId slot, const Value& result) {
    if (result.data != values_[slot].data) return store_in_own_memory(slot, result);
    values_[slot].shape = result.shape;
  }

 private:
  // In `overwrites_`: the caller's buffer meets inputs in some other way than by being one.
  static constexpr TensorId kSeveral = kNoTensor - 1;

  struct Extent {
    uintptr_t begin;
    uintptr_t end;
    // The largest end so far, once they are in order.
    uintptr_t reach = 0;
    TensorId slot = kNoTensor;
  };

  void find_overlaps();
  void copy_to(TensorId slot, const Value& source, const Value& memory, size_t bytes);

  const StagedGraph& graph_;
  const Variables& variables_;
  // Per slot.
  std::vector<Value> values_;
  std::vector<TensorId> overwrites_;
  std::vector<Buffer> buffers_;
  std::span<Value> outputs_;
  // What `find_overlaps` last saw.
  std::vector<Extent> output_extents_;
  std::vector<Extent> input_extents_;
  bool has_seen_addresses_ = false;
  std::vector<std::pair<int, TensorId>> used_inputs_;  // Each one's position and slot.
  // The inputs that are outputs too, and that another output may be written over.
  std::vector<TensorId> endangered_;
};

}  // namespace linnet
