// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/nnapi_writer.h"

#include <android/NeuralNetworksTypes.h>

#include "runtime/graph/elements.h"
#include "runtime/ops/shape_rule.h"

namespace linnet::bench {
namespace {

constexpr int32_t kNoCode = -1;

int32_t code_of(const Tensor& tensor) {
  if (tensor.quantization.is_per_channel()) {
    return tensor.type == DType::kInt8 ? ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL : kNoCode;
  }
  const auto if_quantized = [&](int32_t code) { return tensor.is_quantized() ? code : kNoCode; };
  switch (tensor.type) {
    case DType::kFloat32:
      return ANEURALNETWORKS_TENSOR_FLOAT32;
    case DType::kFloat16:
      return ANEURALNETWORKS_TENSOR_FLOAT16;
    case DType::kInt32:
      return ANEURALNETWORKS_TENSOR_INT32;
    case DType::kBool:
      return ANEURALNETWORKS_TENSOR_BOOL8;
    case DType::kUInt8:
      return if_quantized(ANEURALNETWORKS_TENSOR_QUANT8_ASYMM);
    case DType::kInt8:
      return if_quantized(ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED);
    case DType::kInt16:
      return if_quantized(ANEURALNETWORKS_TENSOR_QUANT16_SYMM);
    default:
      return kNoCode;
  }
}

// Index lists may be int64 in the graph, but not in NNAPI.
Tensor narrowed(const Tensor& tensor) {
  if (tensor.type != DType::kInt64 || !tensor.is_constant()) return tensor;
  const std::vector<int64_t> wide = integer_values(tensor);
  const std::vector<int32_t> narrow(wide.begin(), wide.end());
  if (!std::equal(wide.begin(), wide.end(), narrow.begin())) return tensor;
  return constant_tensor(DType::kInt32, tensor.shape, narrow.data());
}

}  // namespace

NnapiWriter::NnapiWriter(const Graph& source, NnapiModel& model)
    : source_(source),
      model_(model),
      index_(static_cast<int>(model.graphs.size())),
      operand_of_(source.tensors.size(), kNoTensor) {
  model.graphs.emplace_back();
  model.calls.emplace_back();
}

Result<std::vector<NnapiOperand>> NnapiWriter::operands_of(std::span<const TensorId> ids) const {
  std::vector<NnapiOperand> operands;
  for (const TensorId id : ids) {
    const Tensor& tensor = graph_.tensors[id];
    const bool is_omitted = calls_.omitted.contains(id);
    LINNET_CHECK(calls_.codes[id] != kNoCode, "NNAPI has no such ", tensor.type, " tensors");
    LINNET_CHECK(is_omitted || tensor.shape.elements() > 0, "NNAPI cannot declare an empty tensor");
    operands.push_back(
        {calls_.codes[id], id, is_omitted, calls_.graphs.contains(id) ? calls_.graphs.at(id) : -1});
  }
  return operands;
}

TensorId NnapiWriter::add(int32_t code, Tensor tensor) {
  calls_.codes.push_back(code);
  return graph_.add(std::move(tensor));
}

TensorId NnapiWriter::operand(TensorId source_id) {
  TensorId& id = operand_of_[source_id];
  if (id == kNoTensor) id = tensor(narrowed(source_.tensors[source_id]));
  return id;
}

void NnapiWriter::retype(TensorId source_id, DType type, Quantization quantization) {
  if (operand_of_[source_id] != kNoTensor) return;
  Tensor retyped = source_.tensors[source_id];
  retyped.type = type;
  retyped.quantization = std::move(quantization);
  operand_of_[source_id] = tensor(std::move(retyped));
}

TensorId NnapiWriter::tensor(Tensor tensor) {
  if (tensor.shape.rank() == 0) tensor.shape = {1};
  const int32_t code = code_of(tensor);
  return add(code, std::move(tensor));
}

TensorId NnapiWriter::int32(int32_t value) {
  return add(ANEURALNETWORKS_INT32, constant_tensor(DType::kInt32, {}, &value));
}

TensorId NnapiWriter::real(float value) {
  return add(ANEURALNETWORKS_FLOAT32, constant_tensor(DType::kFloat32, {}, &value));
}

TensorId NnapiWriter::boolean(bool value) {
  return add(ANEURALNETWORKS_BOOL, constant_tensor(DType::kBool, {}, &value));
}

TensorId NnapiWriter::omitted() {
  return *calls_.omitted.insert(add(ANEURALNETWORKS_TENSOR_FLOAT32, {.shape = {0}})).first;
}

TensorId NnapiWriter::reference(int graph) {
  return calls_.graphs
      .emplace(add(ANEURALNETWORKS_MODEL, {.type = DType::kUInt32, .shape = {}}), graph)
      .first->first;
}

TensorId NnapiWriter::like(TensorId operand, const Shape& shape) {
  const Tensor& model = graph_.tensors[operand];
  return tensor({model.type, shape, model.quantization, nullptr, model.name});
}

void NnapiWriter::append(const Node& node, const std::vector<TensorId>& inputs) {
  graph_.nodes.push_back(node);
  calls_.operands.push_back(inputs);
}

Status NnapiWriter::write(Op op, const std::vector<TensorId>& inputs,
                          const std::vector<TensorId>& outputs) {
  LINNET_ASSIGN(const auto input_operands, operands_of(inputs));
  LINNET_ASSIGN(const auto output_operands, operands_of(outputs));
  LINNET_ASSIGN(Node node, decode_nnapi_operation(graph_, op, input_operands, output_operands));
  if (node.late_decoder != nullptr) LINNET_TRY((*node.late_decoder)(graph_, node));
  node.origin = origin_;
  if (has_trait(node, kRunByRuntime)) {
    append(node, inputs);
    return {};
  }

  std::vector<Shape> wanted;
  wanted.reserve(outputs.size());
  for (const TensorId id : outputs) {
    wanted.push_back(std::exchange(graph_.tensors[id].shape, Shape::unranked()));
  }
  const Status inferred = infer_shapes(graph_, node);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Shape given = std::exchange(graph_.tensors[outputs[i]].shape, wanted[i]);
    if (inferred.ok() && given != wanted[i]) node.outputs[i] = like(outputs[i], given);
  }
  LINNET_TRY(inferred);
  append(node, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (node.outputs[i] != outputs[i]) LINNET_TRY(reshape(node.outputs[i], outputs[i]));
  }
  return {};
}

Status NnapiWriter::reshape(TensorId from, TensorId to) {
  const Shape shape = graph_.tensors[to].shape;
  return write(Op::kReshape, {from, integers({shape.begin(), shape.end()})}, {to});
}

Status NnapiWriter::finish() {
  for (const TensorId id : source_.inputs) graph_.inputs.push_back(operand(id));
  // NNAPI needs an operation to write each output, and none to be listed twice.
  std::set<TensorId> written;
  for (const Node& node : graph_.nodes) written.insert(node.outputs.begin(), node.outputs.end());
  origin_ = -1;
  for (const TensorId id : source_.outputs) {
    const TensorId value = operand(id);
    const bool needs_copy = written.erase(value) == 0;
    graph_.outputs.push_back(needs_copy ? like(value, graph_.tensors[value].shape) : value);
    if (needs_copy) LINNET_TRY(write(Op::kCast, {value}, {graph_.outputs.back()}));
  }
  model_.graphs[index_] = std::move(graph_);
  model_.calls[index_] = std::move(calls_);
  return {};
}

}  // namespace linnet::bench
