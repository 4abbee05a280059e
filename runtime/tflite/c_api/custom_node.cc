#include "runtime/tflite/c_api/custom_node.h"

#include <cstdio>
#include <cstring>

#include "runtime/abi/arrays.h"
#include "runtime/base/log.h"
#include "runtime/tflite/c_api/describe.h"
#include "runtime/tflite/c_api/registry.h"
#include "runtime/tflite/c_api/string_tensors.h"
#include "runtime/tflite/import/translate.h"

namespace linnet::tflite {
namespace {

bool takes_strings(const TfLiteTensor& input) {
  return input.type == kTfLiteString && input.allocation_type == kTfLiteDynamic;
}

void clear(TfLiteTensor& variable) {
  const int zero = variable.type == kTfLiteInt8 ? variable.params.zero_point : 0;
  if (variable.data.data != nullptr) std::memset(variable.data.data, zero, variable.bytes);
}

}  // namespace

CustomNode::CustomNode(const TfLiteRegistration& registration, const SourceSubgraph& subgraph,
                       const SourceOperator& op, const Reporter& reporter, int threads,
                       StringPool& strings)
    : Context(threads),
      registration_(registration),
      op_(op),
      reporter_(reporter),
      strings_(strings),
      string_outputs_(op.outputs.size()) {
  node_.inputs = adopt(subgraph, op.inputs);
  node_.outputs = adopt(subgraph, op.outputs);
  node_.intermediates = adopt(subgraph, op.intermediates);
  node_.temporaries = adopt(subgraph, {});
  reserve_spare_tensors();
  if (op.code == kTfLiteBuiltinCustom) {
    node_.custom_initial_data = op.custom_options.data();
    node_.custom_initial_data_size = static_cast<int>(op.custom_options.size());
  } else {
    node_.builtin_data = const_cast<void*>(op.params);
  }
  if (!failure_.ok()) return;
  const void* options = op.code == kTfLiteBuiltinCustom ? node_.custom_initial_data : op.params;
  node_.user_data = call_init(registration_, &context_, static_cast<const char*>(options),
                              static_cast<size_t>(node_.custom_initial_data_size));
}

CustomNode::~CustomNode() {
  if (failure_.ok()) call_free(registration_, &context_, node_.user_data);
}

TfLiteIntArray* CustomNode::adopt(const SourceSubgraph& subgraph,
                                  std::span<const int32_t> operands) {
  Malloced<TfLiteIntArray> indices = make_array(operands);
  for (int& index : std::span(indices->data, operands.size())) {
    if (index == kOmittedTensor) continue;
    const SourceTensor& source = subgraph.tensors[index];
    index = add_tensors(1);
    describe(tensors_[index], source);
    const Result<void*> data = data_of(tensors_[index]);
    tensors_[index].data.data = data.ok() ? *data : nullptr;
    if (!data.ok()) failure_ = data.status();
  }
  return indices.release();
}

std::string CustomNode::name() const { return operator_name(op_); }

void CustomNode::set_input_shape(size_t index, const Shape& shape) {
  if (node_.inputs->data[index] == kOmittedTensor) return;
  TfLiteTensor& tensor = tensors_[node_.inputs->data[index]];
  if ((tensor.allocation_type != kTfLiteArenaRw && !takes_strings(tensor)) ||
      has_shape(tensor, shape))
    return;
  is_prepared_ = false;
  set_shape(tensor, shape);
}

Status CustomNode::refresh() {
  if (is_prepared_) return {};
  if (call_prepare(registration_, &context_, &node_) != kTfLiteOk) {
    return error(Code::kFailed, name(), " failed to prepare");
  }
  const std::span<const int> inputs = values_of(node_.inputs);
  for (int index = 0; index < std::ssize(tensors_); ++index) {
    TfLiteTensor& tensor = tensors_[index];
    const bool is_input = std::find(inputs.begin(), inputs.end(), index) != inputs.end();
    if (is_input && !tensor.is_variable) continue;
    LINNET_TRY(place(tensor));
    if (tensor.is_variable) clear(tensor);
  }
  is_prepared_ = true;
  return {};
}

Result<std::vector<Shape>> CustomNode::prepare(std::span<const Shape> input_shapes) {
  for (size_t i = 0; i < input_shapes.size(); ++i) set_input_shape(i, input_shapes[i]);
  LINNET_TRY(refresh());
  std::vector<Shape> shapes;
  for (const int index : values_of(node_.outputs)) {
    LINNET_ASSIGN(const Shape shape, checked_shape(values_of(tensors_[index].dims)));
    shapes.push_back(tensors_[index].allocation_type == kTfLiteDynamic ? Shape::unranked() : shape);
  }
  return shapes;
}

Status CustomNode::run(std::span<const Value* const> inputs, std::span<Value* const> outputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    set_input_shape(i, inputs[i]->shape);
    TfLiteTensor& tensor = tensors_[node_.inputs->data[i]];
    if (tensor.allocation_type == kTfLiteArenaRw) lend(tensor, inputs[i]->data);
    if (takes_strings(tensor)) LINNET_TRY(write_strings(strings_, *inputs[i], tensor));
  }
  LINNET_TRY(refresh());
  if (call_invoke(registration_, &context_, &node_) != kTfLiteOk) {
    return error(Code::kFailed, name(), " failed to invoke");
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    const TfLiteTensor& tensor = tensors_[node_.outputs->data[i]];
    LINNET_ASSIGN(const Shape shape, checked_shape(values_of(tensor.dims)));
    LINNET_CHECK(tensor.bytes >= byte_size(tensor.type, values_of(tensor.dims)), name(),
                 " left output ", i, " too small for its shape");
    *outputs[i] = {tensor.data.data, tensor.bytes, shape};
    if (tensor.type == kTfLiteString)
      LINNET_TRY(read_strings(tensor, strings_, string_outputs_[i], *outputs[i]));
  }
  return {};
}

void CustomNode::reset_variables() {
  for (size_t index = 0; index < tensors_.size(); ++index) {
    if (tensors_[index].is_variable) clear(tensors_[index]);
  }
}

void CustomNode::report(const char* format, va_list args) {
  if (reporter_.callback != nullptr) return reporter_.callback(reporter_.user_data, format, args);
  char message[1024];
  std::vsnprintf(message, sizeof message, format, args);
  log(LogLevel::kError, message);
}

}  // namespace linnet::tflite
