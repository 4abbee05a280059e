// SPDX-License-Identifier: Apache-2.0

#include "backends/delegate/host.h"

namespace linnet::delegate {
namespace {

// As in TFLite, only constants have data while a delegate makes its claims.
void describe(TfLiteTensor& described, const Tensor& tensor) {
  described.type = tflite_type(tensor.type);
  described.name = tensor.name.c_str();
  tflite::set_shape(described, tensor.shape);
  described.allocation_type = tensor.is_constant() ? kTfLiteMmapRo : kTfLiteArenaRw;
  described.data.raw_const = tensor.values<char>();
  const Quantization& quantization = tensor.quantization;
  if (!quantization.is_set()) return;
  const std::span<const float> scales = quantization.is_per_channel()
                                            ? std::span(quantization.channel_scales)
                                            : std::span(&quantization.scale, 1);
  tflite::set_quantization(described, scales, {&quantization.zero_point, 1},
                           quantization.channel_axis);
}

}  // namespace

Host::Host(TfLiteGraph graph, int threads, bool relaxed)
    : GraphContext(static_cast<ContextGroup&>(*this), threads), graph_(std::move(graph)) {
  context_.allow_fp32_relax_to_fp16 = relaxed;
  creates_kernels_ = false;
  boundary_ = {.inputs = graph_.inputs, .outputs = graph_.outputs};
  constexpr size_t kSpareTensors = 64;
  add_tensors(graph_.tensors.size(), kSpareTensors);
  for (int id = 0; id < std::ssize(graph_.tensors); ++id) {
    Tensor& tensor = graph_.tensors[id];
    if (tensor.name.empty()) tensor.name = cat("tensor", id);
    describe((*this)[id], tensor);
  }
  for (Operator& op : graph_.operators) {
    Node& added = add_node(op.inputs, op.outputs);
    added.builtin_data = op.params.get();
    added.registration = {.builtin_code = op.code, .version = op.version};
  }
}

// The kernels may read the graph's constants until they are freed.
Host::~Host() { undo_claims(); }

Result<tflite::GraphContext*> Host::context_at(int subgraph) {
  LINNET_CHECK(subgraph == 0, "there is no subgraph ", subgraph);
  return static_cast<GraphContext*>(this);
}

Status Host::ask(TfLiteDelegate& delegate) {
  LINNET_TRY(offer(delegate));
  for (const int index : plan()) {
    if (index >= std::ssize(graph_.operators)) continue;
    return unsupported("the delegate does not claim ", graph_.operators[index].description,
                       take_messages());
  }
  return {};
}

Status Host::prepare(TfLiteDelegate& delegate) {
  creates_kernels_ = true;
  LINNET_TRY(ask(delegate));
  for (const int index : plan()) LINNET_TRY(GraphContext::prepare(node(index)));
  return {};
}

Status Host::fetch(int id, const Value& output) {
  TfLiteTensor& tensor = (*this)[id];
  const size_t bytes = graph_.tensors[id].bytes();
  LINNET_TRY(ensure_readable(tensor));
  if (tensor.data.data == nullptr || tensor.bytes < bytes ||
      !tflite::has_shape(tensor, output.shape)) {
    return error(Code::kFailed, "the delegate gave no result of shape ", output.shape);
  }
  std::memcpy(output.data, tensor.data.data, bytes);
  return {};
}

// Tensors are copied, since a delegate may keep their addresses from one run to the next.
Status Host::run(const RunContext& context) {
  for (size_t i = 0; i < graph_.inputs.size(); ++i) {
    const TfLiteTensor& input = (*this)[graph_.inputs[i]];
    // One that no kernel reads has no memory.
    if (input.allocation_type == kTfLiteMmapRo || input.data.data == nullptr) continue;
    std::memcpy(input.data.data, context.inputs[i]->data,
                std::min(input.bytes, graph_.tensors[graph_.inputs[i]].bytes()));
  }
  for (const int index : plan()) LINNET_TRY(invoke(node(index)));
  for (size_t i = 0; i < graph_.outputs.size(); ++i) {
    LINNET_TRY(fetch(graph_.outputs[i], *context.outputs[i]));
  }
  return {};
}

}  // namespace linnet::delegate
