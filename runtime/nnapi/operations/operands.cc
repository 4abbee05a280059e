// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/operations/operands.h"

#include "runtime/graph/elements.h"

namespace linnet {
namespace {

// `op` must be one of NNAPI's operations.
const NnapiDecoder& decoder_of(Op op) {
  static const auto index = [] {
    std::array<const NnapiDecoder*, kNnapiOperationCount> decoders{};
    for (const auto family :
         {control_decoders, convolution_decoders, detection_decoders, elementwise_decoders,
          image_decoders, indexing_decoders, layout_decoders, lookup_decoders,
          normalization_decoders, recurrent_decoders, reduction_decoders, signal_decoders}) {
      for (const NnapiDecoder& decoder : family())
        decoders[static_cast<size_t>(decoder.op)] = &decoder;
    }
    return decoders;
  }();
  return *index[static_cast<size_t>(op)];
}

// A node's late decoder. It decodes the operation again, from a private copy of its operands, with
// the values of the scalars that have arrived at execution.
class Redecoder {
 public:
  Redecoder(const Graph& graph, std::span<const NnapiOperand> inputs,
            std::span<const NnapiOperand> outputs, std::span<const TensorId> late)
      : inputs_(inputs.begin(), inputs.end()), outputs_(outputs.begin(), outputs.end()) {
    for (NnapiOperand& input : inputs_) {
      const auto parameter = std::find(late.begin(), late.end(), input.id);
      parameter_of_input_.push_back(parameter == late.end() ? -1 : parameter - late.begin());
      input.id = operands_.add(graph.tensors[input.id]);
    }
    for (NnapiOperand& output : outputs_) output.id = operands_.add(graph.tensors[output.id]);
  }

  Status operator()(const Graph& graph, Node& node) const {
    Graph operands = operands_;
    for (size_t i = 0; i < inputs_.size(); ++i) {
      if (parameter_of_input_[i] < 0) continue;
      operands.tensors[inputs_[i].id] = graph.tensors[node.parameters[parameter_of_input_[i]]];
    }
    Node decoded{.op = node.op};
    NnapiOperands reader(operands, inputs_, outputs_, decoded);
    decoder_of(node.op).read(reader);
    LINNET_TRY(reader.finish());
    LINNET_TRY(reader.value_status());
    LINNET_CHECK(decoded.parameters.empty(), "a scalar input is omitted");
    node.attributes = decoded.attributes;
    node.channels_first = decoded.channels_first;
    return {};
  }

 private:
  Graph operands_;
  std::vector<NnapiOperand> inputs_;
  std::vector<NnapiOperand> outputs_;
  std::vector<ptrdiff_t> parameter_of_input_;
};

std::string type_names(OperandTypes types) {
  std::string names;
  for (int32_t code = 0; (types >> code) != 0; ++code) {
    if ((types >> code & 1) != 0)
      names += cat(names.empty() ? "" : " or ", operand_code_name(code));
  }
  return names;
}

}  // namespace

const char* operand_code_name(int32_t code) {
  constexpr const char* kNames[] = {"FLOAT32",
                                    "INT32",
                                    "UINT32",
                                    "TENSOR_FLOAT32",
                                    "TENSOR_INT32",
                                    "TENSOR_QUANT8_ASYMM",
                                    "BOOL",
                                    "TENSOR_QUANT16_SYMM",
                                    "TENSOR_FLOAT16",
                                    "TENSOR_BOOL8",
                                    "FLOAT16",
                                    "TENSOR_QUANT8_SYMM_PER_CHANNEL",
                                    "TENSOR_QUANT16_ASYMM",
                                    "TENSOR_QUANT8_SYMM",
                                    "TENSOR_QUANT8_ASYMM_SIGNED",
                                    "MODEL"};
  return kNames[code];
}

OperandTypes NnapiOperands::type_of(std::span<const NnapiOperand> operands, size_t index) {
  return index < operands.size() ? OperandTypes{1} << operands[index].code : 0;
}

const Tensor& NnapiOperands::tensor_of(std::span<const NnapiOperand> operands, size_t index) const {
  static const Tensor none;
  return index < operands.size() ? graph_.tensors[operands[index].id] : none;
}

const NnapiOperand* NnapiOperands::take(std::span<const NnapiOperand> operands, size_t& next,
                                        const char* side, OperandTypes allowed, Ranks ranks) {
  const size_t index = next++;
  if (!status_.ok()) return nullptr;
  const Shape& shape = tensor_of(operands, index).shape;
  if (index >= operands.size()) {
    status_ = invalid(operands.size(), " ", side, "s are too few");
  } else if ((type_of(operands, index) & allowed) == 0) {
    status_ = invalid(side, " ", index, " is ", operand_code_name(operands[index].code), ", not ",
                      type_names(allowed));
  } else if (shape.has_rank() && !operands[index].omitted &&
             (shape.rank() < ranks.min || shape.rank() > ranks.max)) {
    status_ = invalid(side, " ", index, " has rank ", shape.rank(), ", outside ", ranks.min, " to ",
                      ranks.max);
  }
  return status_.ok() ? &operands[index] : nullptr;
}

OperandTypes NnapiOperands::tensor(OperandTypes allowed, Ranks ranks) {
  const NnapiOperand* input = take(inputs_, next_input_, "input", allowed, ranks);
  if (input == nullptr) return allowed;
  node_.inputs.push_back(input->omitted ? kNoTensor : input->id);
  return OperandTypes{1} << input->code;
}

OperandTypes NnapiOperands::output(OperandTypes allowed, Ranks ranks) {
  const NnapiOperand* output = take(outputs_, next_output_, "output", allowed, ranks);
  if (output == nullptr) return allowed;
  node_.outputs.push_back(output->id);
  return OperandTypes{1} << output->code;
}

double NnapiOperands::scalar(OperandTypes allowed, double placeholder) {
  const NnapiOperand* input = take(inputs_, next_input_, "input", allowed, {});
  if (input == nullptr) return placeholder;
  const Tensor& tensor = graph_.tensors[input->id];
  if (tensor.is_constant()) return load_real(tensor, tensor.data.get(), 0);
  if (input->omitted) {
    require_value(false, cat("scalar input ", next_input_ - 1, " is omitted"));
  } else {
    node_.parameters.push_back(input->id);
  }
  return placeholder;
}

int32_t NnapiOperands::int32(int32_t placeholder) {
  return static_cast<int32_t>(scalar(operand::kScalarInt32, placeholder));
}

bool NnapiOperands::boolean() { return scalar(operand::kScalarBool, 0) != 0; }

float NnapiOperands::real(OperandTypes allowed, float placeholder) {
  return static_cast<float>(scalar(allowed, placeholder));
}

Activation NnapiOperands::activation() {
  const int32_t code = int32(0);
  const bool known = code >= 0 && code <= static_cast<int32_t>(Activation::kRelu6);
  if (!known) require_value(false, cat("fused activation ", code, " is unknown"));
  return known ? static_cast<Activation>(code) : Activation::kNone;
}

int32_t NnapiOperands::subgraph() {
  const NnapiOperand* input = take(inputs_, next_input_, "input", operand::kModel, {});
  return input != nullptr ? input->graph : -1;
}

void NnapiOperands::require(bool condition, std::string_view message) {
  if (!condition && status_.ok()) status_ = invalid(message);
}

void NnapiOperands::require_value(bool condition, std::string_view message) {
  if (!condition && value_status_.ok()) value_status_ = invalid(message);
}

Status NnapiOperands::finish() {
  LINNET_TRY(status_);
  LINNET_CHECK(next_input_ == inputs_.size(), inputs_.size(), " inputs are too many");
  LINNET_CHECK(next_output_ == outputs_.size(), outputs_.size(), " outputs are too many");
  return {};
}

Window read_window(NnapiOperands& operands, bool explicit_padding) {
  Window window;
  if (explicit_padding) {
    for (WindowAxis* axis : {&window.x, &window.y}) {
      axis->pad_before = operands.int32(0);
      axis->pad_after = operands.int32(0);
    }
  } else {
    constexpr int32_t kSameCode = 1;
    constexpr int32_t kValidCode = 2;
    const int32_t scheme = operands.int32(kSameCode);
    operands.require_value(scheme == kSameCode || scheme == kValidCode,
                           "the padding scheme is neither SAME nor VALID");
    window.padding = scheme == kSameCode ? Padding::kSame : Padding::kValid;
  }
  window.x.stride = operands.int32();
  window.y.stride = operands.int32();
  return window;
}

Result<Node> decode_nnapi_operation(const Graph& graph, Op op, std::span<const NnapiOperand> inputs,
                                    std::span<const NnapiOperand> outputs) {
  if (!is_in_nnapi(op)) return unsupported("NNAPI has no operation ", op);
  Node node{.op = op};
  NnapiOperands reader(graph, inputs, outputs, node);
  decoder_of(op).read(reader);
  if (const Status status = reader.finish(); !status.ok()) return status.within(to_string(op));
  if (!node.parameters.empty() || !reader.value_status().ok()) {
    node.late_decoder =
        std::make_shared<const LateDecoder>(Redecoder(graph, inputs, outputs, node.parameters));
  }
  return node;
}

}  // namespace linnet
