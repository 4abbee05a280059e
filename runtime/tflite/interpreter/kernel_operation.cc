// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/interpreter/kernel_operation.h"

#include "runtime/tflite/interpreter/string_tensors.h"

namespace linnet::tflite {

KernelOperation::KernelOperation(Subgraph& subgraph, GraphContext::Node& node)
    : subgraph_(subgraph), node_(node), name_(node.kernel_name()) {
  for (const int id : values_of(node.inputs)) {
    if (!subgraph.is_computed(id) || subgraph[id].allocation_type == kTfLiteMmapRo) continue;
    inputs_.push_back(id);
    const Result<Shape> shape = checked_shape(values_of(subgraph[id].dims));
    input_shapes_.push_back(shape.ok() ? *shape : Shape::unranked());
  }
  std::ranges::copy_if(values_of(node.outputs), std::back_inserter(outputs_),
                       [&](int id) { return subgraph.is_computed(id); });
  string_outputs_.resize(outputs_.size());
}

Status KernelOperation::set_input_shape(size_t index, const Shape& shape) {
  const int id = inputs_[index];
  if (shape != input_shapes_[index]) [[unlikely]] {
    if (node_.delegate != nullptr && needs_static_shapes(*node_.delegate)) {
      subgraph_.group().has_failed_delegate = true;
      return error(Code::kFailed, "the delegate has claimed tensor '", subgraph_[id].name,
                   "' with shape ", input_shapes_[index], ", and cannot take ", shape);
    }
    is_prepared_ = false;
    input_shapes_[index] = shape;
  }
  return has_shape(subgraph_[id], shape) ? Status() : subgraph_.reshape(id, shape);
}

Status KernelOperation::refresh() {
  if (is_prepared_) return {};
  LINNET_TRY(subgraph_.prepare(node_));
  // Shape inference may have made an output dynamic that the kernel expects to be allocated.
  for (const int id : outputs_) {
    TfLiteTensor& output = subgraph_[id];
    if (output.data.data != nullptr || output.type == kTfLiteString) continue;
    LINNET_CHECK(output.bytes <= kMaxTensorBytes, name_, ": tensor '", output.name,
                 "' needs more than ", kMaxTensorBytes, " bytes");
    if (!reallocate(output, output.bytes)) return Status::out_of_memory();
  }
  is_prepared_ = true;
  return {};
}

Result<std::vector<Shape>> KernelOperation::prepare(std::span<const Shape> input_shapes) {
  for (size_t i = 0; i < input_shapes.size(); ++i) LINNET_TRY(set_input_shape(i, input_shapes[i]));
  if (has_kernel(node_.registration)) LINNET_TRY(refresh());
  std::vector<Shape> shapes;
  for (const int id : outputs_) {
    LINNET_ASSIGN(const Shape shape, checked_shape(values_of(subgraph_[id].dims)));
    shapes.push_back(subgraph_[id].allocation_type == kTfLiteDynamic ? Shape::unranked() : shape);
  }
  return shapes;
}

Status KernelOperation::copy_in(int id, const Value& value) {
  TfLiteTensor& tensor = subgraph_[id];
  if (value.data == tensor.data.data || subgraph_.use_of(id).is_written_by_kernel) return {};
  if (tensor.type == kTfLiteString) return write_strings(subgraph_.strings(), value, tensor);
  if (tensor.data.data == nullptr) LINNET_TRY(subgraph_.place({&id, 1}));
  if (tensor.bytes != 0) std::memmove(tensor.data.data, value.data, tensor.bytes);
  return {};
}

Status KernelOperation::hand_out(size_t index, Value& value) {
  const int id = outputs_[index];
  TfLiteTensor& tensor = subgraph_[id];
  LINNET_CHECK(tensor.type == subgraph_.source().tensors[id].type, name_,
               " has changed the type of output ", index);
  if (subgraph_.use_of(id).is_read_by_us) LINNET_TRY(subgraph_.ensure_readable(tensor));
  LINNET_ASSIGN(const Shape shape, checked_shape(values_of(tensor.dims)));
  LINNET_CHECK(tensor.bytes >= byte_size(tensor.type, values_of(tensor.dims)), name_,
               " left output ", index, " too small for its shape");
  value = {tensor.data.data, tensor.bytes, shape};
  if (tensor.type != kTfLiteString) return {};
  return read_strings(tensor, subgraph_.strings(), string_outputs_[index], value);
}

Status KernelOperation::run(std::span<const Value* const> inputs, std::span<Value* const> outputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    LINNET_TRY(set_input_shape(i, inputs[i]->shape));
    LINNET_TRY(copy_in(inputs_[i], *inputs[i]));
  }
  LINNET_TRY(refresh());
  LINNET_TRY(subgraph_.invoke(node_));
  for (size_t i = 0; i < outputs.size(); ++i) LINNET_TRY(hand_out(i, *outputs[i]));
  return {};
}

}  // namespace linnet::tflite
