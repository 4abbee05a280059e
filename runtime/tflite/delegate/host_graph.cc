// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/delegate/host_graph.h"

#include "runtime/abi/arrays.h"
#include "runtime/abi/hosting.h"
#include "runtime/tflite/delegate/late_params.h"

namespace linnet::tflite {
namespace {

SourceOperator view_of(const TfLiteNode& node, const TfLiteRegistration& registration) {
  SourceOperator op{.code = registration.builtin_code,
                    .version = registration.version,
                    .inputs = values_of(node.inputs),
                    .outputs = values_of(node.outputs),
                    .intermediates = values_of(node.intermediates)};
  if (op.code == kTfLiteBuiltinCustom) {
    if (registration.custom_name != nullptr) op.custom_name = registration.custom_name;
    op.custom_options = {static_cast<const uint8_t*>(node.custom_initial_data),
                         static_cast<size_t>(std::max(node.custom_initial_data_size, 0))};
  } else {
    op.params = node.builtin_data;
  }
  return op;
}

bool unpacks_constant(const HostGraph& host, const SourceOperator& op) {
  if (op.code != kTfLiteBuiltinDequantize && op.code != kTfLiteBuiltinDensify) return false;
  if (op.inputs.size() != 1 || op.inputs[0] < 0) return false;
  const HostGraph::Operator* earlier = host.producer(op.inputs[0]);
  return earlier != nullptr ? earlier->unpacks_constant
                            : host.context().tensors[op.inputs[0]].allocation_type == kTfLiteMmapRo;
}

}  // namespace

bool is_hosted_by_linnet(const TfLiteContext& context) {
  const char* data = nullptr;
  size_t bytes = 0;
  return context.GetModelMetadata != nullptr &&
         context.GetModelMetadata(&context, kHostMark.data(), &data, &bytes) == kTfLiteOk;
}

Result<HostGraph> HostGraph::read(TfLiteContext& context) {
  HostGraph host;
  host.context_ = &context;
  host.producers_.assign(context.tensors_size, -1);
  const bool host_is_linnet = is_hosted_by_linnet(context);
  host.storage_ = host_is_linnet ? std::make_shared<HostStorage>() : HostStorage::of(context);
  TfLiteIntArray* plan = nullptr;
  LINNET_CHECK(context.GetExecutionPlan(&context, &plan) == kTfLiteOk,
               "the host gives no execution plan");
  for (const int index : values_of(plan)) {
    TfLiteNode* node = nullptr;
    TfLiteRegistration* registration = nullptr;
    LINNET_CHECK(index >= 0 && context.GetNodeAndRegistration(&context, index, &node,
                                                              &registration) == kTfLiteOk,
                 "the host does not describe node ", index);
    SourceOperator op = view_of(*node, *registration);
    op.has_late_params = host_is_linnet;
    if (!host_is_linnet) op.refusal = check_late_params(op);
    for (const std::span<const int> ids : {op.inputs, op.outputs, op.intermediates}) {
      for (const int id : ids) {
        LINNET_CHECK(id >= kTfLiteOptionalTensor && id < std::ssize(host.producers_), "node ",
                     index, " names tensor ", id, ", which the host lacks");
      }
    }
    const int position = static_cast<int>(host.operators_.size());
    // TFLite's stand-in for a missing custom operator has only an `invoke`, which fails.
    const bool has_kernel =
        host_is_linnet || op.code != kTfLiteBuiltinCustom || registration->prepare != nullptr;
    host.operators_.push_back({op, index, unpacks_constant(host, op), has_kernel});
    host.by_index_.resize(std::max<size_t>(host.by_index_.size(), size_t{1} + index), -1);
    host.by_index_[index] = position;
    for (const int id : op.outputs) {
      if (id >= 0) host.producers_[id] = position;
    }
  }
  return host;
}

TfLiteTensor* HostGraph::anchor() const {
  for (const Operator& op : operators_) {
    if (op.code == kTfLiteBuiltinVarHandle && op.outputs.size() == 1 && op.outputs[0] >= 0) {
      return &context_->tensors[op.outputs[0]];
    }
  }
  return nullptr;
}

const HostGraph::Operator* HostGraph::operator_at(int node_index) const {
  const bool exists =
      node_index >= 0 && node_index < std::ssize(by_index_) && by_index_[node_index] >= 0;
  return exists ? &operators_[by_index_[node_index]] : nullptr;
}

const HostGraph::Operator* HostGraph::producer(int tensor) const {
  return tensor >= 0 && producers_[tensor] >= 0 ? &operators_[producers_[tensor]] : nullptr;
}

}  // namespace linnet::tflite
