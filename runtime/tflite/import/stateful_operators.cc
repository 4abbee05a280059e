// SPDX-License-Identifier: Apache-2.0

// Recurrent layers and random numbers. TFLite updates their state in place; the graph gives new
// state as outputs.
#include "runtime/ops/recurrent_attributes.h"
#include "runtime/ops/signal_attributes.h"
#include "runtime/tflite/import/operators.h"

namespace linnet::tflite {
namespace {

constexpr size_t kRnnState = 4;
constexpr size_t kRnnInputCount = 5;
constexpr size_t kBidirectionalRnnInputCount = 12;
constexpr size_t kBidirectionalLstmInputCount = 48;

Result<Activation> cell_activation(TfLiteFusedActivation activation) {
  if (activation == kTfLiteActSigmoid) return Activation::kSigmoid;
  return activation_of(activation);
}

template <typename Params>
Result<Recurrent> recurrent_of(const Params& params) {
  Recurrent cell{.asymmetric_inputs = params.asymmetric_quantize_inputs};
  LINNET_ASSIGN(cell.activation, cell_activation(params.activation));
  if constexpr (requires { params.cell_clip; }) {
    cell.cell_clip = params.cell_clip;
    cell.projection_clip = params.proj_clip;
  }
  if constexpr (requires { params.time_major; }) cell.time_major = params.time_major;
  if constexpr (requires { params.merge_outputs; }) cell.merge_outputs = params.merge_outputs;
  return cell;
}

Status prepare_inputs(Operation& op, size_t most, size_t outputs = 1) {
  LINNET_TRY(op.expect(1, most, outputs));
  // Some converters write an empty tensor for one that is omitted.
  for (size_t i = 1; i < most; ++i) {
    TensorId& id = op.inputs[i];
    if (id != kNoTensor && op.tensor(id).is_constant() && op.tensor(id).shape.elements() == 0)
      id = kNoTensor;
  }
  op.mend_hybrid_weights(op.inputs[0]);
  return {};
}

// Emits the node with the outputs `before`, then the new values of the inputs `states`, then
// `after`.
Status emit_with_states(Operation& op, std::vector<TensorId> before,
                        std::initializer_list<size_t> states, const std::vector<TensorId>& after,
                        const Attributes& attributes) {
  std::vector<TensorId> outputs = std::move(before);
  size_t position = outputs.size();
  for (const size_t state : states) {
    LINNET_CHECK(op.inputs[state] != kNoTensor, "input ", state, ", its state, is omitted");
    outputs.push_back(op.temporary_like(op.inputs[state]));
  }
  outputs.insert(outputs.end(), after.begin(), after.end());
  LINNET_TRY(op.emit(op.op, op.inputs, outputs, attributes));
  for (const size_t state : states)
    op.scope.update_state(op.source.inputs[state], outputs[position++], op.origin);
  return {};
}

Status rnn(Operation& op) {
  LINNET_TRY(prepare_inputs(op, kRnnInputCount));
  LINNET_ASSIGN(const Recurrent cell, recurrent_of(op.params<TfLiteRNNParams>()));
  return emit_with_states(op, {}, {kRnnState}, op.outputs, cell);
}

Status sequence_rnn(Operation& op) {
  LINNET_TRY(prepare_inputs(op, kRnnInputCount));
  LINNET_ASSIGN(const Recurrent cell, recurrent_of(op.params<TfLiteSequenceRNNParams>()));
  return emit_with_states(op, op.outputs, {kRnnState}, {}, cell);
}

Status bidirectional_rnn(Operation& op) {
  LINNET_ASSIGN(const Recurrent cell,
                recurrent_of(op.params<TfLiteBidirectionalSequenceRNNParams>()));
  LINNET_TRY(prepare_inputs(op, kBidirectionalRnnInputCount, cell.merge_outputs ? 1 : 2));
  return emit_with_states(op, op.outputs, {kRnnState, 2 * kRnnState}, {}, cell);
}

Status svdf(Operation& op) {
  LINNET_TRY(prepare_inputs(op, kRnnInputCount));
  const auto& params = op.params<TfLiteSVDFParams>();
  LINNET_ASSIGN(const Activation activation, cell_activation(params.activation));
  return emit_with_states(op, {}, {kRnnState}, op.outputs,
                          Svdf{params.rank, activation, params.asymmetric_quantize_inputs});
}

bool is_integer_lstm(const Operation& op) { return !is_float(op.tensor(op.inputs[kLstmX]).type); }

// An integer LSTM's intermediate tensors give the encodings of its four gates and its hidden state.
Status read_intermediates(const Operation& op, Recurrent& cell) {
  if (!is_integer_lstm(op)) return {};
  constexpr size_t kGates = 4;
  if (op.source.intermediates.size() != kGates + 1) {
    return unsupported("an integer LSTM needs 5 intermediate tensors, not ",
                       op.source.intermediates.size());
  }
  // A delegate's host may pass on an index that our own reader would have refused.
  LINNET_CHECK(std::ranges::min(op.source.intermediates) >= 0, "an intermediate tensor is omitted");
  const auto intermediate = [&](size_t i) -> const SourceTensor& {
    return op.scope.source().tensors[op.source.intermediates[i]];
  };
  for (size_t gate = 0; gate < kGates; ++gate) {
    if (!intermediate(gate).scales.empty()) cell.gate_scales[gate] = intermediate(gate).scales[0];
  }
  const SourceTensor& hidden = intermediate(kGates);
  LINNET_CHECK(!hidden.scales.empty(), "its hidden state has no scale");
  cell.hidden_scale = hidden.scales[0];
  cell.hidden_zero_point = hidden.zero_point;
  return {};
}

// Its state comes in as inputs 1 and 4, which TFLite overwrites with the first two outputs.
Status basic_lstm(Operation& op) {
  LINNET_TRY(op.expect(5, 5, 4));
  const auto& params = op.params<TfLiteLSTMParams>();
  if (params.activation != kTfLiteActTanh || params.cell_clip != 0 || params.proj_clip != 0) {
    return unsupported("the basic kernel has tanh and no clipping");
  }
  LINNET_TRY(op.emit(Op::kBasicLstm, op.inputs, op.outputs));
  op.scope.update_state(op.source.inputs[1], op.outputs[0], op.origin);
  op.scope.update_state(op.source.inputs[4], op.outputs[1], op.origin);
  return {};
}

Status lstm(Operation& op) {
  const auto& params = op.params<TfLiteLSTMParams>();
  if (params.kernel_type == kTfLiteLSTMBasicKernel) return basic_lstm(op);
  LINNET_TRY(prepare_inputs(op, kLstmInputCount));
  LINNET_ASSIGN(Recurrent cell, recurrent_of(params));
  LINNET_TRY(read_intermediates(op, cell));
  std::vector<TensorId> scratch;
  if (is_integer_lstm(op)) {
    op.op = Op::kQuantizedLstm;
  } else {
    scratch.push_back(op.temporary_like(op.outputs[0]));
  }
  return emit_with_states(op, scratch, {kLstmOutputState, kLstmCellState}, op.outputs, cell);
}

Status sequence_lstm(Operation& op) {
  const auto& params = op.params<TfLiteUnidirectionalSequenceLSTMParams>();
  LINNET_TRY(prepare_inputs(op, kLstmInputCount));
  LINNET_ASSIGN(Recurrent cell, recurrent_of(params));
  LINNET_TRY(read_intermediates(op, cell));
  return emit_with_states(op, op.outputs, {kLstmOutputState, kLstmCellState}, {}, cell);
}

Status bidirectional_lstm(Operation& op) {
  LINNET_ASSIGN(const Recurrent cell,
                recurrent_of(op.params<TfLiteBidirectionalSequenceLSTMParams>()));
  LINNET_TRY(prepare_inputs(op, kBidirectionalLstmInputCount, cell.merge_outputs ? 1 : 2));
  constexpr size_t kFirst = 35;  // The output and cell states, forward and then backward.
  return emit_with_states(op, op.outputs, {kFirst, kFirst + 1, kFirst + 2, kFirst + 3}, {}, cell);
}

// Keeps the position in the random stream in a variable, so that each run continues from the last.
Status emit_with_position(Operation& op, Node node) {
  const Tensor counter{DType::kInt64, {1}};
  const Reference variable{
      op.scope.builder().state_variable(op.scope.subgraph(), op.source.outputs[0], counter)};
  const TensorId position = op.add(counter);
  const TensorId next = op.temporary(DType::kInt64);
  node.inputs.push_back(position);
  node.outputs.push_back(next);
  LINNET_TRY(op.emit(Op::kReadVariable, {}, {position}, variable));
  LINNET_TRY(op.emit(std::move(node)));
  return op.emit(Op::kAssignVariable, {next}, {}, variable);
}

Status random_floats(Operation& op) {
  LINNET_TRY(op.expect(1, 1));
  const auto& params = op.params<TfLiteRandomParams>();
  return emit_with_position(op, {op.op, op.inputs, op.outputs, Seeds{params.seed, params.seed2}});
}

Status multinomial(Operation& op) {
  LINNET_TRY(op.expect(2, 2));
  const auto& params = op.params<TfLiteRandomParams>();
  LINNET_ASSIGN(Node node, op.node_with_scalar({op.inputs[0], op.ints({params.seed, params.seed2})},
                                               op.inputs[1],
                                               [](int32_t count) { return Multinomial{count}; }));
  return emit_with_position(op, std::move(node));
}

// The generator's state is an ordinary input and output. The number of bits is known only from the
// output's declared shape.
Status random_bits(Operation& op) {
  LINNET_TRY(op.expect(1, 1, 2));
  const TfLiteRngAlgorithm algorithm = op.params<TfLiteStablehloRngBitGeneratorParams>().algorithm;
  LINNET_CHECK(algorithm != kTfLiteRngAlgorithmUnknown, "its algorithm is unknown");
  op.inputs.push_back(op.ints(op.declared_output(1).shape));
  using Kind = BitGenerator::Kind;
  return op.emit(
      BitGenerator{algorithm == kTfLiteRngAlgorithmThreefry ? Kind::kThreefry : Kind::kPhilox});
}

constexpr OperatorRow kRows[] = {
    {kTfLiteBuiltinBidirectionalSequenceLstm, Op::kBidirectionalSequenceLstm, bidirectional_lstm},
    {kTfLiteBuiltinBidirectionalSequenceRnn, Op::kBidirectionalSequenceRnn, bidirectional_rnn},
    {kTfLiteBuiltinLstm, Op::kLstm, lstm},
    {kTfLiteBuiltinMultinomial, Op::kRandomMultinomial, multinomial},
    {kTfLiteBuiltinRandomStandardNormal, Op::kRandomNormal, random_floats},
    {kTfLiteBuiltinRandomUniform, Op::kRandomUniform, random_floats},
    {kTfLiteBuiltinRnn, Op::kRnn, rnn},
    {kTfLiteBuiltinStablehloRngBitGenerator, Op::kRandomBits, random_bits},
    {kTfLiteBuiltinSvdf, Op::kSvdf, svdf},
    {kTfLiteBuiltinUnidirectionalSequenceLstm, Op::kUnidirectionalSequenceLstm, sequence_lstm},
    {kTfLiteBuiltinUnidirectionalSequenceRnn, Op::kUnidirectionalSequenceRnn, sequence_rnn},
};

}  // namespace

std::span<const OperatorRow> stateful_operators() { return kRows; }

}  // namespace linnet::tflite
