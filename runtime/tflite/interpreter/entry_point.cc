// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/interpreter/entry_point.h"

#include <cstring>

#include "runtime/tflite/interpreter/string_tensors.h"

namespace linnet::tflite {
namespace {

bool contains(std::span<const int32_t> ids, int id) { return std::ranges::count(ids, id) != 0; }

Result<Shape> shape_of(const TfLiteTensor& tensor, std::span<const int> dims) {
  Result<Shape> shape = checked_shape(dims);
  if (!shape.ok()) return shape.status().within(cat("tensor '", tensor.name, "'"));
  LINNET_CHECK(byte_size(tensor.type, dims) <= kMaxTensorBytes, "tensor '", tensor.name,
               "': shape ", *shape, " needs more than ", kMaxTensorBytes, " bytes");
  return shape;
}

bool holds_numbers(const TfLiteTensor& tensor) {
  return tensor.allocation_type != kTfLiteMmapRo && tensor.type != kTfLiteString;
}

bool overlap(const TfLiteTensor& a, const TfLiteTensor& b) {
  const auto start = [](const TfLiteTensor& tensor) {
    return reinterpret_cast<uintptr_t>(tensor.data.data);
  };
  return start(a) < start(b) + b.bytes && start(b) < start(a) + a.bytes;
}

}  // namespace

EntryPoint::EntryPoint(Subgraph& subgraph, int index)
    : subgraph_(subgraph),
      index_(index),
      states_(states_of(source())),
      is_operand_(source().tensors.size()),
      input_ids_(source().inputs.begin(), source().inputs.end()),
      output_ids_(source().outputs.begin(), source().outputs.end()) {
  for (std::vector<int>* ids : {&input_ids_, &output_ids_}) {
    ids->insert(ids->end(), states_.begin(), states_.end());
    for (const int id : *ids) {
      subgraph_.described(id);
      is_operand_[id] = true;
    }
  }
  inputs_.resize(input_ids_.size());
  for (size_t i = 0; i < input_ids_.size(); ++i) {
    // So that a program that leaves an input unset gets the same result each time.
    subgraph_.clear_when_placed(input_ids_[i]);
    if (subgraph_[input_ids_[i]].type == kTfLiteString) string_inputs_.push_back({i, {}});
  }
}

bool EntryPoint::is_hidden(int id) const {
  return id < std::ssize(is_operand_) && !is_operand_[id] && !source().tensors[id].is_constant();
}

void EntryPoint::keep(int id) {
  subgraph_.described(id);
  subgraph_.clear_when_placed(id);
  subgraph_.retained.push_back(id);
  kept_.push_back(id);
  is_operand_[id] = true;
}

Status EntryPoint::resize(int id, std::span<const int> dims) {
  LINNET_ASSIGN(TfLiteTensor* const tensor, subgraph_.tensor(id));
  LINNET_CHECK(tensor->allocation_type != kTfLiteMmapRo, "tensor '", tensor->name,
               "' is a constant");
  LINNET_ASSIGN(const Shape shape, shape_of(*tensor, dims));
  if (has_shape(*tensor, shape)) return {};
  is_ready_ = has_run_ = false;
  subgraph_.invalidate_kernels();
  release_data(*tensor);
  set_shape(*tensor, shape);
  if (tensor->type == kTfLiteString) tensor->bytes = 0;
  return {};
}

Status EntryPoint::use_callers_memory(int id, const TfLiteCustomAllocation& memory) {
  LINNET_ASSIGN(const TfLiteTensor* tensor, subgraph_.tensor(id));
  LINNET_CHECK(holds_numbers(*tensor), "tensor '", tensor->name,
               "' is a constant or holds strings");
  LINNET_CHECK(memory.data != nullptr || memory.bytes == 0, "the memory for tensor ", id,
               " is NULL");
  is_ready_ = is_ready_ && memory.data != nullptr && memory.bytes >= tensor->bytes;
  subgraph_.use_callers_memory(id, memory);
  return {};
}

bool EntryPoint::replaces_input(int id) const {
  const auto is_under_it = [&](int input) { return overlap(subgraph_[input], subgraph_[id]); };
  return subgraph_[id].allocation_type == kTfLiteCustom && !contains(input_ids_, id) &&
         std::ranges::any_of(input_ids_, is_under_it);
}

bool EntryPoint::updates_inputs() const {
  return std::ranges::any_of(output_ids_, [&](int id) { return replaces_input(id); });
}

Result<std::vector<Shape>> EntryPoint::input_shapes() {
  std::vector<Shape> shapes;
  shapes.reserve(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const TfLiteTensor& input = subgraph_[input_ids_[i]];
    LINNET_ASSIGN(inputs_[i].shape, shape_of(input, values_of(input.dims)));
    shapes.push_back(inputs_[i].shape);
  }
  return shapes;
}

// An output needs no writing if it is a constant, an input, the result of an external kernel, or a
// repeat of an earlier output.
void EntryPoint::choose_destinations() {
  const size_t declared = source().outputs.size();
  output_ids_.resize(declared + states_.size());
  output_ids_.insert(output_ids_.end(), kept_.begin(), kept_.end());
  outputs_.resize(output_ids_.size());
  destinations_.assign(output_ids_.size(), Destination::kNowhere);
  std::vector<bool> is_settled(source().tensors.size());
  for (const int id : input_ids_) is_settled[id] = true;
  for (size_t i = 0; i < output_ids_.size(); ++i) {
    const int id = output_ids_[i];
    const bool is_state = i >= declared && i < declared + states_.size();
    if ((is_settled[id] && !is_state) || source().tensors[id].is_constant() ||
        subgraph_.use_of(id).is_written_by_kernel) {
      continue;
    }
    is_settled[id] = true;
    destinations_[i] =
        subgraph_[id].type == kTfLiteString ? Destination::kStrings : Destination::kInPlace;
  }
}

// Sets the outputs' shapes, and gives memory to the inputs and outputs that need it.
Status EntryPoint::allocate(std::span<const Shape> output_shapes) {
  choose_destinations();
  std::vector<int> ids;
  ids.reserve(input_ids_.size() + output_ids_.size());
  // A program may have pointed an input at a buffer of its own.
  std::ranges::copy_if(input_ids_, std::back_inserter(ids), [&](int id) {
    return holds_numbers(subgraph_[id]) && (!is_ready_ || subgraph_[id].data.data == nullptr);
  });
  for (size_t i = 0; i < output_shapes.size(); ++i) {
    const int id = output_ids_[i];
    TfLiteTensor& output = subgraph_[id];
    const bool is_static = output_shapes[i].is_static();
    if (destinations_[i] == Destination::kStrings && is_static) set_shape(output, output_shapes[i]);
    if (subgraph_.use_of(id).is_written_by_kernel)
      LINNET_TRY(subgraph_.place_arena_tensors({&id, 1}));
    if (destinations_[i] != Destination::kInPlace || contains(states_, id)) continue;
    if (is_ready_ && output.data.data != nullptr && !is_static) continue;
    release_data(output);
    if (is_static) set_shape(output, output_shapes[i]);
    if (output.allocation_type != kTfLiteCustom) {
      output.allocation_type = is_static ? kTfLiteArenaRw : kTfLiteDynamic;
    }
    // A declared shape is only a guess, and may be absurd.
    if (!shape_of(output, values_of(output.dims)).ok()) set_shape(output, {0});
    ids.push_back(id);
  }
  is_ready_ = false;
  LINNET_TRY(subgraph_.place(ids));
  is_ready_ = is_current_ = true;
  return {};
}

[[gnu::always_inline]] inline Status EntryPoint::read_strings_in() {
  for (auto& [i, indices] : string_inputs_) {
    // Writing strings can change the shape, without a resize.
    const TfLiteTensor& input = subgraph_[input_ids_[i]];
    if (!has_shape(input, inputs_[i].shape)) [[unlikely]] {
      LINNET_ASSIGN(inputs_[i].shape, shape_of(input, values_of(input.dims)));
    }
    LINNET_TRY(read_strings(input, subgraph_.strings(), indices, inputs_[i]));
  }
  return {};
}

[[gnu::always_inline]] inline Status EntryPoint::read_inputs() {
  subgraph_.strings().forget_the_rest();
  for (size_t i = 0; i < inputs_.size(); ++i) {
    TfLiteTensor& input = subgraph_[input_ids_[i]];
    if (input.data_is_stale && subgraph_.use_of(input_ids_[i]).is_read_by_us) [[unlikely]] {
      LINNET_TRY(subgraph_.ensure_readable(input));
    }
    // Read afresh: some programs point `data` at a buffer of their own.
    inputs_[i].data = input.data.data;
  }
  return string_inputs_.empty() ? Status() : read_strings_in();
}

void EntryPoint::copy_inputs() {
  saved_inputs_.resize(inputs_.size());
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const TfLiteTensor& input = subgraph_[input_ids_[i]];
    if (!holds_numbers(input)) continue;
    saved_inputs_[i].reserve(input.bytes);
    inputs_[i].data = std::memcpy(saved_inputs_[i].data(), input.data.data, input.bytes);
  }
}

[[gnu::always_inline]] inline void EntryPoint::offer_buffers(size_t first) {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const TfLiteTensor& output = subgraph_[output_ids_[i]];
    const bool is_wanted = i >= first && destinations_[i] == Destination::kInPlace;
    outputs_[i].data = is_wanted ? output.data.data : nullptr;
    outputs_[i].capacity = output.bytes;
  }
}

// For a result that has another shape than its tensor, or lies in the session's memory.
Status EntryPoint::publish_changed(size_t position) {
  const int id = output_ids_[position];
  TfLiteTensor& output = subgraph_[id];
  const Value& result = outputs_[position];
  if (contains(states_, id)) {
    const size_t bytes = byte_size(output.type, {result.shape.begin(), result.shape.end()});
    LINNET_CHECK(bytes == output.bytes, "variable '", output.name, "' cannot take shape ",
                 result.shape);
  } else if (result.data == output.data.data) {
    set_shape(output, result.shape);
  } else {
    release_data(output);
    set_shape(output, result.shape);
    LINNET_TRY(subgraph_.place({&id, 1}));
  }
  if (result.data != output.data.data && output.bytes != 0) {
    std::memmove(output.data.data, result.data, output.bytes);
  }
  return {};
}

[[gnu::always_inline]] inline Status EntryPoint::publish(size_t first) {
  for (size_t i = first; i < outputs_.size(); ++i) {
    TfLiteTensor& output = subgraph_[output_ids_[i]];
    const Value& result = outputs_[i];
    if (destinations_[i] == Destination::kInPlace) [[likely]] {
      if (result.data == output.data.data && has_shape(output, result.shape)) continue;
      LINNET_TRY(publish_changed(i));
    } else if (destinations_[i] == Destination::kStrings) {
      LINNET_TRY(write_strings(subgraph_.strings(), result, output));
    }
  }
  return {};
}

[[gnu::always_inline]] inline Status EntryPoint::run_in_place(Session& session,
                                                              const RunOptions& options) {
  LINNET_TRY(read_inputs());
  if (saves_inputs_) copy_inputs();
  offer_buffers(0);
  LINNET_TRY(session.run(inputs_, outputs_, options, index_));
  return publish(0);
}

// The session can tell when an output may safely overwrite an input, but external kernels cannot.
// So an output that they use and that aliases an input gets temporary memory for the run, and is
// copied back afterwards.
[[gnu::noinline]] Status EntryPoint::run_with_kernels(Session& session, const RunOptions& options) {
  std::vector<std::pair<int, TfLiteCustomAllocation>> moved;
  Status status = without_exceptions([&]() -> Status {
    for (const int id : output_ids_) {
      const Subgraph::Use use = subgraph_.use_of(id);
      if (!(use.is_written_by_kernel || use.is_read_by_kernel) || !replaces_input(id)) continue;
      moved.emplace_back(id, subgraph_.callers_memory(id));
      subgraph_.use_callers_memory(id, {});
      LINNET_TRY(subgraph_.place({&id, 1}));
    }
    return run_in_place(session, options);
  });
  for (const auto& [id, memory] : moved) {
    TfLiteTensor& output = subgraph_[id];
    if (status.ok()) status = subgraph_.ensure_readable(output);
    if (status.ok() && output.bytes <= memory.bytes) {
      std::memcpy(memory.data, output.data.data, output.bytes);
    }
    subgraph_.use_callers_memory(id, memory);
    if (status.ok()) status = subgraph_.place({&id, 1});
  }
  return status;
}

[[gnu::hot]] Status EntryPoint::run(Session& session, const RunOptions& options) {
  Status status =
      subgraph_.has_kernels() ? run_with_kernels(session, options) : run_in_place(session, options);
  has_run_ = status.ok();
  return status;
}

Status EntryPoint::ensure_outputs_readable() {
  for (const int id : source().outputs) LINNET_TRY(subgraph_.ensure_readable(subgraph_[id]));
  return {};
}

Status EntryPoint::replay(Session& session) {
  if (saved_inputs_.empty()) LINNET_TRY(read_inputs());
  const size_t first_kept = source().outputs.size() + states_.size();
  offer_buffers(first_kept);
  LINNET_TRY(session.run(inputs_, outputs_, {}, index_));
  return publish(first_kept);
}

}  // namespace linnet::tflite
