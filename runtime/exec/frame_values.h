// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>
#include <vector>

#include "runtime/exec/run_state.h"
#include "runtime/plan/stages.h"

namespace linnet {

// The values of a graph's slots during a run, and their memory. A result is written straight into
// its variable or the caller's buffer, unless that would overwrite a value that is still needed.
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

  // Call these before and after the instructions of a run. See Session::run.
  void bind(std::span<const Value> inputs, std::span<Value> outputs);
  Status deliver_outputs(const Handoff* handoff);

  // The caller's buffer for a slot, or null.
  const Value* callers_buffer(TensorId slot) const {
    const Slot& info = graph_.slots[slot];
    return info.output != Slot::kNone && info.variable == Slot::kNone ? &outputs_[info.output]
                                                                      : nullptr;
  }
  // The memory into which the instruction at `position` should write a slot: its variable, the
  // caller's buffer, or else the frame's own. The slot `expendable` may be overwritten, if this
  // instruction is its last reader.
  Value memory_for(TensorId slot, size_t bytes, int position, TensorId expendable = kNoTensor);
  Value own_memory(TensorId slot, size_t bytes);
  // These copy `source` into a slot's memory, unless it is there already.
  void store(TensorId slot, const Value& source, int position, TensorId expendable = kNoTensor);
  void store_in_own_memory(TensorId slot, const Value& source);
  // Takes over a callee's result, which is in the slot's memory already unless it was too large.
  void adopt(TensorId slot, const Value& result) {
    if (result.data != values_[slot].data) return store_in_own_memory(slot, result);
    values_[slot].shape = result.shape;
  }

 private:
  // In `overwrites_`: the caller's output buffer overlaps inputs without being exactly one input's
  // buffer.
  static constexpr TensorId kSeveral = kNoTensor - 1;

  struct Extent {
    uintptr_t begin;
    uintptr_t end;
    // After sorting by `begin`: the largest `end` of this extent and all earlier ones.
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
  // Inputs that are also graph outputs, and that another output may overwrite. They are copied
  // before the outputs are delivered.
  std::vector<TensorId> endangered_;
};

}  // namespace linnet
