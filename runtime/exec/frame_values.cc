// SPDX-License-Identifier: Apache-2.0

#include "runtime/exec/frame_values.h"

#include "runtime/device/memory.h"

namespace linnet {
namespace {

bool is_aligned(const void* address, DType type) {
  return (reinterpret_cast<uintptr_t>(address) & (element_alignment(type) - 1)) == 0;
}

}  // namespace

FrameValues::FrameValues(const StagedGraph& graph, const Variables& variables)
    : graph_(graph),
      variables_(variables),
      buffers_(graph.buffer_count),
      output_extents_(graph.outputs.size()) {
  for (const Slot& slot : graph.slots) {
    values_.push_back({const_cast<void*>(slot.constant.get()), 0, slot.declared});
    overwrites_.push_back(slot.overwrites);
  }
  for (int i = 0; i < std::ssize(graph.inputs); ++i) {
    if (graph.slots[graph.inputs[i]].last_use != Slot::kNone)
      used_inputs_.push_back({i, graph.inputs[i]});
  }
  endangered_.reserve(used_inputs_.size());
  input_extents_.reserve(used_inputs_.size());
}

[[gnu::hot]] void FrameValues::bind(std::span<const Value> inputs, std::span<Value> outputs) {
  bool is_as_before = std::exchange(has_seen_addresses_, false);
  for (const auto& [i, slot] : used_inputs_) {
    Value& value = values_[slot];
    if (value.data == inputs[i].data && value.shape == inputs[i].shape) continue;
    is_as_before = false;
    value = inputs[i];
    if (!is_aligned(value.data, graph_.slots[slot].type)) [[unlikely]] {
      store_in_own_memory(slot, inputs[i]);
    }
  }
  outputs_ = outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto begin = reinterpret_cast<uintptr_t>(outputs[i].data);
    const uintptr_t end = begin != 0 ? begin + outputs[i].capacity : 0;
    if (output_extents_[i].begin == begin && output_extents_[i].end == end) continue;
    is_as_before = false;
    output_extents_[i] = {begin, end};
  }
  if (!is_as_before) find_overlaps();
  has_seen_addresses_ = true;
}

// Finds the caller's output buffers that overlap its inputs, and sets `overwrites_` and
// `endangered_`. It runs only when an address, a shape or a capacity has changed.
void FrameValues::find_overlaps() {
  std::vector<Extent>& inputs = input_extents_;
  inputs.clear();
  for (const auto& [i, slot] : used_inputs_) {
    const auto begin = reinterpret_cast<uintptr_t>(values_[slot].data);
    const size_t bytes = begin != 0 ? bytes_of(slot, values_[slot].shape) : 0;
    if (bytes != 0) inputs.push_back({begin, begin + bytes, 0, slot});
  }
  std::sort(inputs.begin(), inputs.end(),
            [](const Extent& a, const Extent& b) { return a.begin < b.begin; });
  for (uintptr_t reach = 0; Extent & input : inputs)
    input.reach = reach = std::max(reach, input.end);

  endangered_.clear();
  bool has_partial_overlap = false;
  for (int i = 0; i < std::ssize(output_extents_); ++i) {
    const Extent& output = output_extents_[i];
    // The inputs before `after` start before the output's end.
    const auto after = std::partition_point(inputs.begin(), inputs.end(), [&](const Extent& input) {
      return input.begin < output.end;
    });
    const auto reaches_output = [&](auto end) {
      return end != inputs.begin() && end[-1].reach > output.begin;
    };
    TensorId victim = kNoTensor;
    if (reaches_output(after)) {
      Extent& input = after[-1];
      const bool is_same_buffer =
          input.begin == output.begin && input.end <= output.end && !reaches_output(after - 1);
      // An input can be replaced by one output only.
      victim = is_same_buffer ? std::exchange(input.slot, kSeveral) : kSeveral;
    }
    const TensorId slot = graph_.outputs[i];
    has_partial_overlap |= victim == kSeveral;
    if (victim >= 0 && victim != slot) endangered_.push_back(victim);
    if (graph_.slots[slot].output == i && graph_.slots[slot].variable == Slot::kNone) {
      overwrites_[slot] = victim;
    }
  }
  if (has_partial_overlap) {
    endangered_.clear();
    for (const auto& [i, slot] : used_inputs_) endangered_.push_back(slot);
  }
  std::erase_if(endangered_, [&](TensorId slot) {
    return graph_.slots[slot].last_use != Slot::kEnd || values_[slot].data == nullptr;
  });
}

Value FrameValues::own_memory(TensorId slot, size_t bytes) {
  Buffer& buffer = buffers_[graph_.slots[slot].buffer];
  buffer.reserve_ahead(bytes);
  return {buffer.data(), buffer.size()};
}

[[gnu::hot]] Value FrameValues::memory_for(TensorId slot, size_t bytes, int position,
                                           TensorId expendable) {
  const Slot& info = graph_.slots[slot];
  const TensorId victim = overwrites_[slot];
  const bool is_free =
      victim == kNoTensor || (victim != kSeveral && graph_.slots[victim].last_use < position) ||
      (victim == expendable && graph_.dying_operand(victim, position) != Slot::kNone);
  if (is_free && info.variable != Slot::kNone) {
    if (std::byte* memory = variables_[info.variable]->memory_for(bytes)) return {memory, bytes};
  } else if (is_free && info.output != Slot::kNone) {
    const Value& output = outputs_[info.output];
    if (output.data != nullptr && output.capacity >= bytes && is_aligned(output.data, info.type)) {
      return output;
    }
  }
  return own_memory(slot, bytes);
}

void FrameValues::copy_to(TensorId slot, const Value& source, const Value& memory, size_t bytes) {
  if (memory.data != source.data && bytes != 0) std::memmove(memory.data, source.data, bytes);
  Value& value = values_[slot];
  value.shape = source.shape;
  value.data = memory.data;
  value.capacity = memory.capacity;
}

[[gnu::hot, gnu::flatten]] void FrameValues::store(TensorId slot, const Value& source, int position,
                                                   TensorId expendable) {
  const size_t bytes = bytes_of(slot, source.shape);
  copy_to(slot, source, memory_for(slot, bytes, position, expendable), bytes);
}

void FrameValues::store_in_own_memory(TensorId slot, const Value& source) {
  const size_t bytes = bytes_of(slot, source.shape);
  copy_to(slot, source, own_memory(slot, bytes), bytes);
}

[[gnu::hot]] Status FrameValues::deliver_outputs(const Handoff* handoff) {
  for (const TensorId slot : endangered_) {
    if (handoff != nullptr) LINNET_TRY(handoff->before_reading(&values_[slot]));
    store_in_own_memory(slot, values_[slot]);
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Value& source = values_[graph_.outputs[i]];
    Value& output = outputs_[i];
    LINNET_CHECK(source.data != nullptr, "output ", i, " is an omitted input");
    output.shape = source.shape;
    if (source.data == output.data) continue;
    if (handoff != nullptr) {
      LINNET_TRY(handoff->before_reading(&source));
      handoff->before_writing(&output);
    }
    const size_t bytes = bytes_of(graph_.outputs[i], source.shape);
    if (output.data == nullptr || output.capacity < bytes) {
      output.data = source.data;
      output.capacity = bytes;
    } else if (bytes != 0) {
      std::memmove(output.data, source.data, bytes);
    }
  }
  return {};
}

}  // namespace linnet
