// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/model.h"

#include <cmath>

#include "runtime/graph/model_size.h"
#include "runtime/graph/topology.h"
#include "runtime/nnapi/operations/operands.h"

namespace linnet::nnapi {
namespace {

// Inserts a DEQUANTIZE before the quantized weights of a float depthwise convolution. Such a filter
// is too small for dynamic-range arithmetic to pay.
void dequantize_depthwise_weights(Graph& graph, Node& node) {
  if (node.op != Op::kDepthwiseConv2d || !node.has_input(0) || !node.has_input(1)) return;
  if (!is_float(graph.input_of(node, 0).type) || !graph.input_of(node, 1).is_quantized()) return;
  const TensorId real = graph.add({.shape = graph.input_of(node, 1).shape});
  graph.nodes.push_back(
      {Op::kDequantize, {std::exchange(node.inputs[1], real)}, {real}, {}, node.origin});
}

}  // namespace

Status ModelBuilder::check_open() const {
  if (state_ == State::kOpen) return {};
  return error(Code::kBadState, state_ == State::kFinished ? "the model is finished already"
                                                           : "the model was found invalid");
}

Status ModelBuilder::check_finished() const {
  if (state_ == State::kFinished) return {};
  return state_ == State::kOpen ? error(Code::kBadState, "the model is not finished")
                                : check_open();
}

Status ModelBuilder::check_operand(int64_t index) const {
  LINNET_TRY(check_open());
  return check_index("operand", index, operands_.size());
}

Result<const OperandType*> ModelBuilder::port(Side side, int64_t index) const {
  LINNET_TRY(check_index(to_string(side), index, ports(side).size()));
  return &ports(side)[index];
}

OperandType ModelBuilder::type_of(uint32_t index) const {
  return {operands_[index].code, graph_.tensors[index]};
}

bool ModelBuilder::has_value(uint32_t index) const {
  const Source& source = operands_[index].source;
  return source.omitted || source.bytes != nullptr || source.model != nullptr ||
         graph_.tensors[index].is_constant();
}

Status ModelBuilder::add_operand(const ANeuralNetworksOperandType& type) {
  LINNET_TRY(check_open());
  LINNET_TRY(ModelSize{.tensors = std::ssize(operands_) + 1}.check());
  LINNET_ASSIGN(OperandType parsed, parse_operand_type(type));
  operands_.push_back({parsed.code});
  try {
    graph_.add(std::move(parsed.tensor));
  } catch (const std::bad_alloc&) {
    operands_.pop_back();
    throw;
  }
  return {};
}

Status ModelBuilder::check_constant(int32_t index, size_t length) const {
  const Tensor& tensor = graph_.tensors[index];
  LINNET_CHECK(operands_[index].code != ANEURALNETWORKS_MODEL, "operand ", index,
               " is a MODEL, and takes no bytes");
  LINNET_CHECK(tensor.shape.is_static(), "operand ", index,
               " has unknown dimensions: ", tensor.shape);
  LINNET_CHECK(length == tensor.bytes(), "operand ", index, " has ", tensor.bytes(), " bytes, not ",
               length);
  return {};
}

void ModelBuilder::set_source(int32_t index, Source source, std::shared_ptr<const void> data) {
  operands_[index].source = std::move(source);
  graph_.tensors[index].data = std::move(data);
}

Status ModelBuilder::set_value(int32_t index, const void* buffer, size_t length) {
  LINNET_TRY(check_operand(index));
  if (buffer == nullptr) {
    set_source(index, {.omitted = true});
    return {};
  }
  // TFLite's delegate declares some of its scalars as tensors of no rank.
  Tensor& tensor = graph_.tensors[index];
  if (!tensor.shape.has_rank() && operands_[index].code != ANEURALNETWORKS_MODEL &&
      length == Tensor{tensor.type, {1}}.bytes()) {
    tensor.shape = {1};
  }
  LINNET_TRY(check_constant(index, length));
  if (length <= ANEURALNETWORKS_MAX_SIZE_OF_IMMEDIATELY_COPIED_VALUES) {
    set_source(index, {}, copy_constant(buffer, length));
  } else {
    set_source(index, {.bytes = buffer});
  }
  return {};
}

Status ModelBuilder::set_value(int32_t index, std::shared_ptr<const Memory> memory, size_t offset,
                               size_t length) {
  LINNET_TRY(check_operand(index));
  LINNET_CHECK(!memory->purpose(), "a memory from a descriptor cannot hold a constant");
  LINNET_CHECK(!memory->is_image(), "a hardware buffer that is no BLOB cannot hold a constant");
  LINNET_TRY(check_constant(index, length));
  LINNET_TRY(memory->check_range(offset, length));
  const std::byte* bytes = memory->data() + offset;
  set_source(index, {.bytes = bytes, .memory = std::move(memory)});
  return {};
}

Status ModelBuilder::set_value(int32_t index, std::shared_ptr<const ModelBuilder> model) {
  LINNET_TRY(check_operand(index));
  LINNET_TRY(model->check_finished().within("value"));
  LINNET_CHECK(operands_[index].code == ANEURALNETWORKS_MODEL, "operand ", index,
               " is not a MODEL");
  LINNET_CHECK(model->depth_ < kMaxSubgraphDepth, "models nest deeper than ", kMaxSubgraphDepth);
  depth_ = std::max(depth_, model->depth_ + 1);
  set_source(index, {.model = std::move(model)});
  return {};
}

Status ModelBuilder::set_channel_scales(int32_t index,
                                        const ANeuralNetworksSymmPerChannelQuantParams& given) {
  LINNET_TRY(check_operand(index));
  LINNET_CHECK(operands_[index].code == ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL, "operand ",
               index, " is not TENSOR_QUANT8_SYMM_PER_CHANNEL");
  Tensor& tensor = graph_.tensors[index];
  LINNET_TRY(check_index("dimension", given.channelDim, tensor.shape.rank()));
  const auto axis = static_cast<int32_t>(given.channelDim);
  LINNET_CHECK(int64_t{tensor.shape[axis]} == given.scaleCount, given.scaleCount,
               " scales do not match dimension ", axis, " of ", tensor.shape);
  LINNET_CHECK(given.scales != nullptr, "the scales are NULL");
  std::vector<float> scales(given.scales, given.scales + given.scaleCount);
  for (size_t i = 0; i < scales.size(); ++i) {
    LINNET_CHECK(scales[i] > 0 && std::isfinite(scales[i]), "scale ", i, " cannot be ", scales[i]);
  }
  tensor.quantization = {.channel_scales = std::move(scales), .channel_axis = axis};
  return {};
}

Status ModelBuilder::check_callee_ports(uint32_t callee, Side side,
                                        std::span<const uint32_t> operands) const {
  const std::span<const OperandType> theirs = operands_[callee].source.model->ports(side);
  LINNET_CHECK(theirs.size() == operands.size(), "the model in operand ", callee, " has ",
               theirs.size(), " ", side, "s, not ", operands.size());
  for (size_t i = 0; i < theirs.size(); ++i) {
    const Status status = check_compatible(type_of(operands[i]), theirs[i]);
    if (!status.ok()) return status.within(cat(side, " ", i, " of the model in operand ", callee));
  }
  return {};
}

// Checks the models that an IF or WHILE refers to against its operands, whose count and types the
// decoder has checked. A model that is not set yet is checked by `finish`.
Status ModelBuilder::check_callees(const Operation& operation) const {
  const std::span<const uint32_t> inputs = operation.inputs;
  const std::span<const uint32_t> outputs = operation.outputs;
  const size_t first = operation.op == Op::kIf ? 1 : 0;
  const std::span<const uint32_t> callees = inputs.subspan(first, 2);
  const std::span<const uint32_t> arguments = inputs.subspan(first + 2);
  for (const uint32_t callee : callees) {
    if (operands_[callee].source.model == nullptr) return {};
    LINNET_TRY(check_callee_ports(callee, Side::kInput, arguments));
    if (operation.op == Op::kIf) LINNET_TRY(check_callee_ports(callee, Side::kOutput, outputs));
  }
  if (operation.op == Op::kIf) return {};

  const auto verdict = operands_[callees[0]].source.model->ports(Side::kOutput);
  LINNET_CHECK(verdict.size() == 1 && verdict[0].code == ANEURALNETWORKS_TENSOR_BOOL8 &&
                   verdict[0].tensor.shape.is_compatible_with({1}),
               "the condition model must give one TENSOR_BOOL8 of shape [1]");
  const auto carried = operands_[callees[1]].source.model->ports(Side::kOutput);
  LINNET_CHECK(outputs.size() <= carried.size() && carried.size() <= arguments.size(),
               "the body has ", carried.size(), " outputs, which is outside ", outputs.size(),
               " to ", arguments.size());
  // A loop-carried value may change its shape only in dimensions that are declared unknown.
  for (size_t i = 0; i < outputs.size(); ++i) {
    LINNET_TRY(check_compatible(type_of(outputs[i]), carried[i]));
  }
  const auto parameters = operands_[callees[1]].source.model->ports(Side::kInput);
  for (size_t i = 0; i < carried.size(); ++i) {
    LINNET_TRY(check_compatible(parameters[i], carried[i]));
  }
  return {};
}

Result<Node> ModelBuilder::decode(const Operation& operation, const GraphIndices& indices) const {
  const auto describe_all = [&](const std::vector<uint32_t>& list) {
    std::vector<NnapiOperand> described;
    described.reserve(list.size());
    for (const uint32_t index : list) {
      const Operand& operand = operands_[index];
      const auto graph = indices.find(operand.source.model.get());
      described.push_back({operand.code, static_cast<TensorId>(index), operand.source.omitted,
                           graph != indices.end() ? graph->second : -1});
    }
    return described;
  };
  LINNET_ASSIGN(Node node,
                decode_nnapi_operation(graph_, operation.op, describe_all(operation.inputs),
                                       describe_all(operation.outputs)));
  LINNET_TRY(check_signature(graph_, node).within(to_string(node.op)));
  if (node.op == Op::kIf || node.op == Op::kWhile) {
    LINNET_TRY(check_callees(operation).within(to_string(node.op)));
  }
  return node;
}

Status ModelBuilder::add_operation(int32_t code, std::span<const uint32_t> inputs,
                                   std::span<const uint32_t> outputs) {
  LINNET_TRY(check_open());
  LINNET_TRY(ModelSize{.operations = std::ssize(operations_) + 1}.check());
  LINNET_CHECK(code >= 0 && code < kNnapiOperationCount, "operation code ", code, " is unknown");
  for (const auto list : {inputs, outputs}) {
    for (const uint32_t index : list) LINNET_TRY(check_operand(index));
  }
  Operation operation{
      static_cast<Op>(code), {inputs.begin(), inputs.end()}, {outputs.begin(), outputs.end()}};
  // Decoded here only to report errors early. Operands may still get their values, so `finish`
  // decodes the operation again.
  LINNET_TRY(decode(operation, {}).status());
  operations_.push_back(std::move(operation));
  return {};
}

Status ModelBuilder::identify(std::span<const uint32_t> inputs, std::span<const uint32_t> outputs) {
  LINNET_TRY(check_open());
  std::vector<bool> listed(operands_.size());
  for (const auto list : {inputs, outputs}) {
    for (const uint32_t index : list) {
      LINNET_TRY(check_operand(index));
      LINNET_CHECK(!listed[index], "operand ", index, " is listed twice");
      LINNET_CHECK(!has_value(index), "operand ", index, " has been given a value");
      LINNET_CHECK(operands_[index].code != ANEURALNETWORKS_MODEL, "operand ", index,
                   " is a MODEL");
      listed[index] = true;
    }
  }
  std::vector<TensorId> input_ids(inputs.begin(), inputs.end());
  graph_.outputs = std::vector<TensorId>(outputs.begin(), outputs.end());
  graph_.inputs = std::move(input_ids);
  return {};
}

Status ModelBuilder::relax(bool allow) {
  LINNET_TRY(check_open());
  relaxed_ = allow;
  return {};
}

Status ModelBuilder::check_complete() const {
  LINNET_CHECK(!operations_.empty(), "the model has no operation");
  LINNET_CHECK(!graph_.outputs.empty(),
               "the model has no output; call ANeuralNetworksModel_identifyInputsAndOutputs");
  std::vector<int> sources(operands_.size());
  for (const TensorId id : graph_.inputs) ++sources[id];
  for (const Operation& operation : operations_) {
    for (const uint32_t index : operation.outputs) ++sources[index];
  }
  for (const TensorId id : graph_.outputs) {
    LINNET_CHECK(sources[id] > 0, "operand ", id, " is an output that no operation writes");
  }
  for (uint32_t index = 0; index < operands_.size(); ++index) {
    const int count = sources[index] + (has_value(index) ? 1 : 0);
    LINNET_CHECK(count > 0, "operand ", index,
                 " is not a constant or an input, and no operation writes it");
    LINNET_CHECK(count == 1, "operand ", index, " gets its value from ", count, " places");
    const Operand& operand = operands_[index];
    LINNET_CHECK(operand.code != ANEURALNETWORKS_TENSOR_QUANT8_SYMM_PER_CHANNEL ||
                     operand.source.omitted || graph_.tensors[index].is_quantized(),
                 "operand ", index, " has not been given its per-channel scales");
  }
  return {};
}

// Gives the large constants their data. Plain buffers are copied, as Android does at this point,
// since programs free them afterwards. A memory is used in place, unless it is a named file (which
// may be overwritten), a dma-buf, or misaligned.
Status ModelBuilder::load_constants() {
  for (size_t index = 0; index < operands_.size(); ++index) {
    const Source& source = operands_[index].source;
    if (source.bytes == nullptr) continue;
    Tensor& tensor = graph_.tensors[index];
    const auto copy = [&] {
      tensor.data = copy_constant(source.bytes, tensor.bytes());
      return Status();
    };
    if (source.memory == nullptr) {
      LINNET_TRY(copy());
    } else if (source.memory->is_named_file()) {
      LINNET_TRY(source.memory->access(Side::kInput, copy));
      source.memory->drop_pages(source.bytes, tensor.bytes());
    } else if (source.memory->is_dma_buf() ||
               reinterpret_cast<uintptr_t>(source.bytes) % element_alignment(tensor.type) != 0) {
      LINNET_TRY(source.memory->access(Side::kInput, copy));
    } else {
      tensor.data = {source.memory, source.bytes};
    }
  }
  return {};
}

Status ModelBuilder::append_graphs(Model& model, GraphIndices& indices) const {
  const auto own_index = static_cast<int32_t>(model.graphs.size());
  if (!indices.emplace(this, own_index).second) return {};
  model.graphs.emplace_back();
  for (const Operand& operand : operands_) {
    if (operand.source.model) LINNET_TRY(operand.source.model->append_graphs(model, indices));
  }
  Graph graph = graph_;
  graph.nodes.reserve(operations_.size());
  for (int32_t origin = 0; origin < std::ssize(operations_); ++origin) {
    Result<Node> node = decode(operations_[origin], indices);
    if (!node.ok()) return node.status().within(cat("operation ", origin));
    node->origin = origin;
    dequantize_depthwise_weights(graph, *node);
    graph.nodes.push_back(std::move(*node));
  }
  LINNET_TRY(sort_nodes(graph));
  model.graphs[own_index] = std::move(graph);
  return {};
}

Status ModelBuilder::build() {
  LINNET_TRY(check_complete());
  LINNET_TRY(load_constants());
  auto model = std::make_shared<Model>();
  model->relaxed = relaxed_;
  GraphIndices indices;
  LINNET_TRY(append_graphs(*model, indices));
  for (const TensorId id : graph_.inputs) input_types_.push_back(type_of(id));
  for (const TensorId id : graph_.outputs) output_types_.push_back(type_of(id));
  model_ = std::move(model);
  return {};
}

Status ModelBuilder::finish() {
  LINNET_TRY(check_open());
  state_ = State::kInvalid;
  LINNET_TRY(build());
  state_ = State::kFinished;
  return {};
}

}  // namespace linnet::nnapi
