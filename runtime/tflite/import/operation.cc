// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/import/operation.h"

#include <algorithm>

#include "runtime/graph/elements.h"
#include "runtime/ops/activation.h"
#include "runtime/ops/table.h"
#include "runtime/tflite/import/tensors.h"

namespace linnet::tflite {
namespace {

Result<int32_t> scalar_value(const Tensor& tensor) {
  LINNET_CHECK(tensor.shape.elements() == 1, "an axis or count has shape ", tensor.shape,
               ", not one element");
  return static_cast<int32_t>(
      std::clamp<int64_t>(load_integer(tensor.type, tensor.data.get(), 0), INT32_MIN, INT32_MAX));
}

// TFLite's binary operators produce their inputs' type, whatever the file declares for the output.
// Some files rely on that, so the declared type is corrected.
void mend_stale_type(const Operation& op, const Node& node) {
  if (op.outputs.size() != 1 || node.outputs != op.outputs || !node.has_input(0)) return;
  const DType type = op.tensor(node.inputs[0]).type;
  if (type == op.tensor(node.outputs[0]).type) return;
  if (std::string_view(row_of(node.op).signature) == "T T -> T" &&
      std::ranges::count(op.scope.source().outputs, op.source.outputs[0]) == 0) {
    op.scope.graph().tensors[node.outputs[0]] = with_type(op.declared_output(0), type);
  }
}

Status emit_before_tanh(const Operation& op, Node node) {
  LINNET_CHECK(node.outputs.size() == 1, "it has ", node.outputs.size(), " outputs, not 1");
  const TensorId result = node.outputs[0];
  if (!is_float(op.tensor(result).type))
    return unsupported("tanh is fused into integer arithmetic");
  const TensorId sum = node.outputs[0] = op.temporary_like(result);
  remove_activation(node);
  LINNET_TRY(op.emit(std::move(node)));
  return op.emit(Op::kTanh, {sum}, {result});
}

}  // namespace

Status Operation::expect(size_t required, size_t most, size_t output_count) {
  LINNET_CHECK(inputs.size() >= required && inputs.size() <= most, "it cannot have ", inputs.size(),
               " inputs");
  LINNET_CHECK(outputs.size() == output_count, "it has ", outputs.size(), " outputs, not ",
               output_count);
  for (size_t i = 0; i < required; ++i)
    LINNET_CHECK(inputs[i] != kNoTensor, "input ", i, " is omitted");
  inputs.resize(most, kNoTensor);
  return {};
}

Status Operation::emit(Node node) const {
  if (fused_activation(node) == Activation::kTanh) return emit_before_tanh(*this, std::move(node));
  mend_stale_type(*this, node);
  node.origin = origin;
  if (node.op != Op::kExternal) {
    while (!node.inputs.empty() && node.inputs.back() == kNoTensor) node.inputs.pop_back();
  }
  LINNET_TRY(check_signature(scope.graph(), node));
  scope.graph().nodes.push_back(std::move(node));
  return {};
}

Status Operation::emit_external(std::shared_ptr<ExternalOperation> external) const {
  auto& externals = scope.builder().model().externals;
  externals.push_back(std::move(external));
  return emit(Op::kExternal, inputs, outputs,
              Reference{static_cast<int32_t>(externals.size() - 1)});
}

TensorId Operation::compute(DType type, Op kind, std::vector<TensorId> from,
                            const Attributes& attributes) {
  const TensorId result = temporary(type);
  record_failure(emit(kind, std::move(from), {result}, attributes));
  return result;
}

TensorId Operation::compute(Op kind, std::vector<TensorId> from, const Attributes& attributes) {
  const TensorId result = temporary_like(from[0]);
  record_failure(emit(kind, std::move(from), {result}, attributes));
  return result;
}

Status Operation::set_output(TensorId result) const {
  const DType type = tensor(outputs[0]).type;
  LINNET_CHECK(type == tensor(result).type || type == tensor(inputs[0]).type,
               "its output cannot be ", type);
  return emit(Op::kCast, {result}, outputs);
}

Result<Node> Operation::node_with_scalar(std::vector<TensorId> from, TensorId scalar,
                                         ScalarDecoder decode) const {
  const DType type = tensor(scalar).type;
  LINNET_CHECK(type == DType::kInt32 || type == DType::kInt64, "an axis or count is ", type);
  Node node{op, std::move(from), outputs};
  if (tensor(scalar).is_constant()) {
    LINNET_ASSIGN(const int32_t value, scalar_value(tensor(scalar)));
    node.attributes = decode(value);
  } else {
    node.parameters = {scalar};
    node.late_decoder = std::make_shared<LateDecoder>(
        [decode = std::move(decode)](const Graph& graph, Node& late) -> Status {
          LINNET_ASSIGN(const int32_t value, scalar_value(graph.tensors[late.parameters[0]]));
          late.attributes = decode(value);
          return {};
        });
  }
  return node;
}

void Operation::mend_hybrid_weights(TensorId data) {
  if (tensor(data).type != DType::kFloat32) return;
  for (TensorId& id : inputs) {
    if (id == kNoTensor || tensor(id).type != DType::kUInt8 || !tensor(id).is_constant()) continue;
    Tensor weights = tensor(id);
    weights.type = DType::kInt8;
    weights.quantization.zero_point = 0;
    id = add(std::move(weights));
  }
}

Result<Activation> activation_of(TfLiteFusedActivation activation) {
  switch (activation) {
    case kTfLiteActNone:
      return Activation::kNone;
    case kTfLiteActRelu:
      return Activation::kRelu;
    case kTfLiteActReluN1To1:
      return Activation::kRelu1;
    case kTfLiteActRelu6:
      return Activation::kRelu6;
    case kTfLiteActTanh:
      return Activation::kTanh;
    default:
      return unsupported("fused activation ", static_cast<int>(activation), " is not supported");
  }
}

Result<Window> window_of(TfLitePadding padding, int stride_y, int stride_x, int dilation_y,
                         int dilation_x) {
  LINNET_CHECK(padding == kTfLitePaddingSame || padding == kTfLitePaddingValid,
               "its padding is neither SAME nor VALID");
  return Window{padding == kTfLitePaddingSame ? Padding::kSame : Padding::kValid,
                {stride_y, dilation_y},
                {stride_x, dilation_x}};
}

Result<Pool> pool_of(const TfLitePoolParams& params) {
  LINNET_ASSIGN(const Window window,
                window_of(params.padding, params.stride_height, params.stride_width));
  LINNET_ASSIGN(const Activation activation, activation_of(params.activation));
  return Pool{window, params.filter_height, params.filter_width, activation};
}

}  // namespace linnet::tflite
