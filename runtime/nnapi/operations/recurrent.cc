// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/operations/operands.h"
#include "runtime/ops/recurrent_layout.h"

namespace linnet {
namespace {

void read_tensors(NnapiOperands& operands, int count, OperandTypes type, Ranks ranks = {}) {
  for (int i = 0; i < count; ++i) operands.tensor(type, ranks);
}

void read_outputs(NnapiOperands& operands, OperandTypes type,
                  std::initializer_list<size_t> allowed_counts) {
  const size_t count = operands.output_count();
  operands.require(std::count(allowed_counts.begin(), allowed_counts.end(), count) != 0,
                   cat("there cannot be ", count, " outputs"));
  for (size_t i = 0; i < count; ++i) operands.output(type);
}

// Recurrent cells take TFLite's codes, which go beyond FuseCode.
Activation read_cell_activation(NnapiOperands& operands) {
  constexpr int32_t kSigmoidCode = 6;
  const int32_t code = operands.int32(0);
  if (code == kSigmoidCode) return Activation::kSigmoid;
  const bool known = code >= 0 && code <= static_cast<int32_t>(Activation::kTanh);
  operands.require_value(known, cat("activation ", code, " is unknown"));
  return known ? static_cast<Activation>(code) : Activation::kNone;
}

// The 17 weights and biases of a float LSTM. Unlike TFLite, NNAPI has no diagonal matrices.
void read_lstm_weights(NnapiOperands& operands, OperandTypes type) {
  read_tensors(operands, kGateCount + 1, type);
  read_tensors(operands, kGateCount - 1, type, {2, 2});
  read_tensors(operands, kLstmOutputState - kLstmPeepholeWeights, type);
}

void read_lstm_operands(NnapiOperands& operands) {
  const Op op = operands.op();
  const int directions = is_bidirectional(op) ? 2 : 1;
  const OperandTypes type = operands.tensor(operand::kFloats);
  for (int i = 0; i < directions; ++i) read_lstm_weights(operands, type);
  read_tensors(operands, 2 * directions, type);
  if (is_bidirectional(op)) read_tensors(operands, 1 + 2 * kGateCount, type);
  Recurrent attributes{.activation = read_cell_activation(operands)};
  attributes.cell_clip = operands.real(operand::real_scalar_for(type));
  attributes.projection_clip = operands.real(operand::real_scalar_for(type));
  if (is_bidirectional(op)) attributes.merge_outputs = operands.boolean();
  if (op != Op::kLstm) attributes.time_major = operands.boolean();
  if (op != Op::kLstm || operands.has_more()) read_tensors(operands, kGateCount * directions, type);
  operands.set(attributes);
  if (op == Op::kLstm) {
    read_outputs(operands, type, {4});
  } else if (is_bidirectional(op)) {
    read_outputs(operands, type, {1, 2, 5, 6});
  } else {
    read_outputs(operands, type, {1, 3});
  }
}

void read_quantized_lstm_operands(NnapiOperands& operands) {
  operands.tensor(operand::kQuant8Signed);
  read_tensors(operands, 2 * kGateCount, operand::kQuant8Symmetric);
  read_tensors(operands, kGateCount - 1, operand::kQuant16Symmetric);
  read_tensors(operands, kGateCount, operand::kInt32);
  operands.tensor(operand::kQuant8Symmetric);
  operands.tensor(operand::kInt32);
  operands.tensor(operand::kQuant8Signed);
  read_tensors(operands, 1 + kGateCount, operand::kQuant16Symmetric);
  Recurrent attributes;
  attributes.cell_clip = std::max(operands.real(operand::kScalarFloat32), 0.0F);
  attributes.projection_clip = std::max(operands.real(operand::kScalarFloat32), 0.0F);
  for (float& scale : attributes.gate_scales) scale = operands.real(operand::kScalarFloat32);
  attributes.hidden_zero_point = operands.int32();
  attributes.hidden_scale = operands.real(operand::kScalarFloat32);
  operands.set(attributes);
  operands.output(operand::kQuant8Signed);
  operands.output(operand::kQuant16Symmetric);
  operands.output(operand::kQuant8Signed);
}

void read_lstm16_operands(NnapiOperands& operands) {
  read_tensors(operands, kLstm16Biases, operand::kQuant8Unsigned);
  read_tensors(operands, kGateCount, operand::kInt32);
  operands.output(operands.tensor(operand::kQuant16Symmetric));
  operands.output(operands.tensor(operand::kQuant8Unsigned));
}

void read_rnn_operands(NnapiOperands& operands) {
  const Op op = operands.op();
  const OperandTypes type = operands.tensor(operand::kFloats);
  read_tensors(operands, is_bidirectional(op) ? 11 : 4, type);
  Recurrent attributes{.activation = read_cell_activation(operands)};
  if (op == Op::kRnn) {
    read_outputs(operands, type, {2});
  } else if (is_bidirectional(op)) {
    attributes.time_major = operands.boolean();
    attributes.merge_outputs = operands.boolean();
    read_outputs(operands, type, {1, 2, 3, 4});
  } else {
    const int32_t time_major = operands.int32();
    operands.require_value(time_major == 0 || time_major == 1, "timeMajor must be 0 or 1");
    attributes.time_major = time_major == 1;
    read_outputs(operands, type, {1, 2});
  }
  operands.set(attributes);
}

void read_svdf_operands(NnapiOperands& operands) {
  const OperandTypes type = operands.tensor(operand::kFloats);
  read_tensors(operands, 4, type);
  operands.set(Svdf{.rank = operands.int32(), .activation = read_cell_activation(operands)});
  read_outputs(operands, type, {2});
}

constexpr NnapiDecoder kDecoders[] = {
    {Op::kBidirectionalSequenceLstm, read_lstm_operands},
    {Op::kBidirectionalSequenceRnn, read_rnn_operands},
    {Op::kLstm, read_lstm_operands},
    {Op::kQuantized16BitLstm, read_lstm16_operands},
    {Op::kQuantizedLstm, read_quantized_lstm_operands},
    {Op::kRnn, read_rnn_operands},
    {Op::kSvdf, read_svdf_operands},
    {Op::kUnidirectionalSequenceLstm, read_lstm_operands},
    {Op::kUnidirectionalSequenceRnn, read_rnn_operands},
};

}  // namespace

std::span<const NnapiDecoder> recurrent_decoders() { return kDecoders; }

}  // namespace linnet
