// SPDX-License-Identifier: Apache-2.0

#include "runtime/graph/widening.h"
#include "runtime/ops/recurrent_layout.h"
#include "tools/nn-bench/nnapi_rewrite.h"

namespace linnet::bench {

// Writes a float RNN, LSTM or SVDF. NNAPI's operands are the tensors, then the scalars, and then an
// LSTM's layer normalization weights.
Status recurrent(const Rewrite& op) {
  NnapiWriter& writer = op.writer;
  const Op kind = op.node.op;
  LINNET_CHECK(is_float(op.input(0).type), "NNAPI has no integer form of it over a sequence");
  const bool is_lstm = kind == Op::kLstm || kind == Op::kUnidirectionalSequenceLstm ||
                       kind == Op::kBidirectionalSequenceLstm;
  Operands operands;
  for (const TensorId id : op.node.inputs) {
    if (id == kNoTensor) {
      operands.push_back(writer.omitted());
      continue;
    }
    const Tensor& tensor = writer.source().tensors[id];
    LINNET_CHECK(is_float(tensor.type), "NNAPI has no dynamic-range weights");
    operands.push_back(tensor.is_constant() ? writer.tensor(widened(tensor, DType::kFloat32))
                                            : writer.operand(id));
  }
  const auto code = [&](Activation activation) {
    constexpr int32_t kSigmoidCode = 6;
    return activation == Activation::kSigmoid ? writer.int32(kSigmoidCode) : op.code(activation);
  };
  if (kind == Op::kSvdf) {
    const auto& svdf = op.node.get<Svdf>();
    operands.insert(operands.end(), {writer.int32(svdf.rank), code(svdf.activation)});
    return op.write(kind, operands);
  }
  const auto& cell = op.node.get<Recurrent>();
  Operands scalars = {code(cell.activation)};
  if (is_lstm)
    scalars.insert(scalars.end(), {writer.real(cell.cell_clip), writer.real(cell.projection_clip)});
  if (kind == Op::kBidirectionalSequenceLstm) scalars.push_back(writer.boolean(cell.merge_outputs));
  if (kind == Op::kUnidirectionalSequenceRnn) {
    scalars.push_back(writer.int32(cell.time_major ? 1 : 0));
  } else if (kind != Op::kLstm && kind != Op::kRnn) {
    scalars.push_back(writer.boolean(cell.time_major));
  }
  if (kind == Op::kBidirectionalSequenceRnn) scalars.push_back(writer.boolean(cell.merge_outputs));
  // The graph may leave off optional inputs at the end, and NNAPI may not.
  constexpr int kBidirectionalLstmTensors = 48;
  constexpr int kBidirectionalRnnTensors = 12;
  const bool bidirectional = is_bidirectional(kind);
  const int lstm_tensors = bidirectional ? kBidirectionalLstmTensors : kLstmNormalizationWeights;
  const int rnn_tensors = bidirectional ? kBidirectionalRnnTensors : kRnnState + 1;
  const int before = is_lstm ? lstm_tensors : rnn_tensors;
  const int after = is_lstm ? kGateCount * (bidirectional ? 2 : 1) : 0;
  while (std::ssize(operands) < before + after) operands.push_back(writer.omitted());
  operands.insert(operands.begin() + before, scalars.begin(), scalars.end());
  return op.write(kind, operands);
}

}  // namespace linnet::bench
