#include "runtime/tflite/c_api/entry_point.h"

#include <cstring>

#include "runtime/abi/arrays.h"
#include "runtime/tflite/c_api/describe.h"
#include "runtime/tflite/c_api/string_tensors.h"

namespace linnet::tflite {
namespace {

bool contains(std::span<const int32_t> ids, int id) {
  return std::find(ids.begin(), ids.end(), id) != ids.end();
}

Result<Shape> shape_of(const TfLiteTensor& tensor, std::span<const int> dims) {
  Result<Shape> shape = checked_shape(dims);
  if (!shape.ok()) return shape.status().within(cat("tensor '", tensor.name, "'"));
  LINNET_CHECK(byte_size(tensor.type, dims) <= kMaxTensorBytes, "tensor '", tensor.name,
               "': shape ", *shape, " needs more than ", kMaxTensorBytes, " bytes");
  return shape;
}

std::shared_ptr<void> allocate_aligned(size_t bytes) {
  const auto buffer = std::make_shared<Buffer>(bytes);
  return {buffer, buffer->data()};
}

}  // namespace

EntryPoint::EntryPoint(const SourceSubgraph& source, int index)
    : source_(source),
      index_(index),
      inputs_(source.inputs.size()),
      outputs_(source.outputs.size()) {
  tensors_.grow(source.tensors.size());
  const auto adopt = [&](int id) -> Memory* {
    if (tensors_[id].dims != nullptr) return nullptr;
    describe(tensors_[id], source.tensors[id]);
    return source.tensors[id].is_constant() || tensors_[id].type == kTfLiteString ? nullptr
                                                                                  : &memories_[id];
  };
  for (size_t i = 0; i < source.inputs.size(); ++i) {
    adopt(source.inputs[i]);
    if (tensors_[source.inputs[i]].type == kTfLiteString) string_inputs_[i];
  }
  for (const int id : source.outputs) {
    const SourceTensor& output = source.tensors[id];
    if (output.type == kTfLiteString && !output.is_constant() && tensors_[id].dims == nullptr) {
      string_outputs_.push_back(output_memories_.size());
    }
    output_memories_.push_back(adopt(id));
  }
}

Result<TfLiteTensor*> EntryPoint::tensor(int id) {
  LINNET_CHECK(id >= 0 && id < std::ssize(tensors_), "there is no tensor ", id, "; the model has ",
               tensors_.size());
  if (tensors_[id].dims == nullptr) describe(tensors_[id], source_.tensors[id]);
  return &tensors_[id];
}

Status EntryPoint::resize(int id, std::span<const int> dims) {
  LINNET_CHECK(contains(source_.inputs, id) && !source_.tensors[id].is_constant(), "tensor ", id,
               " is no input that can be resized");
  TfLiteTensor& input = tensors_[id];
  LINNET_ASSIGN(const Shape shape, shape_of(input, dims));
  if (has_shape(input, shape)) return {};
  is_ready_ = false;
  set_shape(input, shape);
  release_data(input);
  if (input.type == kTfLiteString) input.bytes = 0;
  return {};
}

Status EntryPoint::use_callers_memory(int id, const TfLiteCustomAllocation& memory) {
  const auto found = memories_.find(id);
  LINNET_CHECK(found != memories_.end(), "tensor ", id,
               " is neither an input nor an output of numbers");
  LINNET_CHECK(memory.data != nullptr, "the memory for tensor ", id, " is NULL");
  TfLiteTensor& tensor = tensors_[id];
  const bool fits = memory.bytes >= tensor.bytes;
  is_ready_ = is_ready_ && fits;
  lend(tensor, fits ? memory.data : nullptr);
  tensor.allocation_type = kTfLiteCustom;
  found->second = {.callers = memory};
  return {};
}

Result<std::vector<Shape>> EntryPoint::input_shapes() {
  std::vector<Shape> shapes;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const TfLiteTensor& input = tensors_[source_.inputs[i]];
    LINNET_ASSIGN(inputs_[i].shape, shape_of(input, values_of(input.dims)));
    shapes.push_back(inputs_[i].shape);
  }
  return shapes;
}

// A cache of many tensors gets one block, which huge pages set up several times faster.
Status EntryPoint::place(std::span<const int> ids) {
  const auto room_for = [&](int id) -> size_t {
    const Memory& memory = memories_.at(id);
    const size_t bytes = tensors_[id].bytes;
    const bool fits = memory.callers.data != nullptr || (memory.own && bytes <= memory.own_bytes);
    return fits ? 0 : round_up(std::max<size_t>(bytes, 1), kBufferAlignment);
  };
  size_t total = 0;
  for (const int id : ids) total += room_for(id);
  constexpr size_t kLeastBlockBytes = 8 << 20;
  const std::shared_ptr<void> block = total >= kLeastBlockBytes ? allocate_aligned(total) : nullptr;
  auto* next = static_cast<std::byte*>(block.get());
  for (const int id : ids) {
    TfLiteTensor& tensor = tensors_[id];
    Memory& memory = memories_.at(id);
    if (const size_t room = room_for(id); room != 0) {
      memory = {block != nullptr ? std::shared_ptr<void>(block, std::exchange(next, next + room))
                                 : allocate_aligned(room),
                tensor.bytes};
      // So that a program that leaves an input unset gets the same result each time.
      if (contains(source_.inputs, id)) std::memset(memory.own.get(), 0, tensor.bytes);
    }
    LINNET_CHECK(memory.own || tensor.bytes <= memory.callers.bytes, "tensor '", tensor.name,
                 "' needs ", tensor.bytes, " bytes, but its custom allocation has ",
                 memory.callers.bytes);
    lend(tensor, memory.own ? memory.own.get() : memory.callers.data);
  }
  return {};
}

Status EntryPoint::allocate(std::span<const Shape> output_shapes) {
  std::vector<int> ids;
  std::ranges::copy_if(source_.inputs, std::back_inserter(ids),
                       [&](int id) { return memories_.contains(id); });
  for (size_t i = 0; i < output_shapes.size(); ++i) {
    if (output_memories_[i] == nullptr) continue;
    TfLiteTensor& output = tensors_[source_.outputs[i]];
    lend(output, nullptr);
    const bool is_static = output_shapes[i].is_static();
    if (is_static) set_shape(output, output_shapes[i]);
    if (output.allocation_type != kTfLiteCustom) {
      output.allocation_type = is_static ? kTfLiteArenaRw : kTfLiteDynamic;
    }
    // A declared shape is only a guess, and may be absurd.
    if (!shape_of(output, values_of(output.dims)).ok()) set_shape(output, {0});
    ids.push_back(source_.outputs[i]);
  }
  LINNET_TRY(place(ids));
  for (const size_t i : string_outputs_) {
    if (output_shapes[i].is_static()) set_shape(tensors_[source_.outputs[i]], output_shapes[i]);
  }
  is_ready_ = true;
  return {};
}

std::span<const Value> EntryPoint::input_values() {
  // Read afresh: some programs point `data` at a buffer of their own.
  for (size_t i = 0; i < inputs_.size(); ++i)
    inputs_[i].data = tensors_[source_.inputs[i]].data.data;
  return inputs_;
}

std::span<Value> EntryPoint::output_values() {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const TfLiteTensor& output = tensors_[source_.outputs[i]];
    outputs_[i].data = output_memories_[i] != nullptr ? output.data.data : nullptr;
    outputs_[i].capacity = output.bytes;
  }
  return outputs_;
}

Status EntryPoint::read_string_inputs(StringPool& pool) {
  pool.forget_the_rest();
  for (auto& [i, indices] : string_inputs_) {
    LINNET_TRY(read_strings(tensors_[source_.inputs[i]], pool, indices, inputs_[i]));
  }
  return {};
}

Status EntryPoint::write_string_outputs(const StringPool& pool) {
  for (const size_t i : string_outputs_) {
    LINNET_TRY(write_strings(pool, outputs_[i], tensors_[source_.outputs[i]]));
  }
  return {};
}

Status EntryPoint::publish_outputs() {
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (output_memories_[i] == nullptr) continue;
    TfLiteTensor& output = tensors_[source_.outputs[i]];
    const Value& result = outputs_[i];
    if (!has_shape(output, result.shape)) set_shape(output, result.shape);
    if (result.data == output.data.data) continue;
    // It has outgrown its place, and lies in the session's memory.
    if (const Status placed = place(source_.outputs.subspan(i, 1)); !placed.ok()) {
      lend(output, nullptr);
      return placed;
    }
    if (output.bytes != 0) std::memcpy(output.data.data, result.data, output.bytes);
  }
  return {};
}

}  // namespace linnet::tflite
