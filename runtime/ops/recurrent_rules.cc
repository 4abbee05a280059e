// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/recurrent_rules.h"

#include <cmath>

#include "runtime/ops/recurrent_layout.h"

namespace linnet {
namespace {

constexpr TypeSet kInt8 = type_bit(DType::kInt8);
constexpr TypeSet kInt16 = type_bit(DType::kInt16);
constexpr TypeSet kInt32 = type_bit(DType::kInt32);

// The types that an RNN's or LSTM's operands may have, which depend on whether its input is float.
struct CellTypes {
  TypeSet matrix;
  TypeSet vector;
  TypeSet bias;
  TypeSet memory;
};

CellTypes cell_types(const ShapeRule& rule) {
  if (is_float(rule.input(0).type)) {
    return {types::kFloats | kInt8, types::kFloats | kInt8, types::kFloats, types::kFloats};
  }
  return {kInt8, kInt16, types::kIndices, kInt16};
}

// NNAPI's callers may also omit an optional operand by passing an empty tensor.
bool is_given(const ShapeRule& rule, int index) {
  return rule.has_input(index) && rule.shape(index).elements() > 0;
}

Status expect(const ShapeRule& rule, int index, TypeSet allowed, const Shape& shape) {
  LINNET_CHECK(rule.has_input(index), "input ", index, " is missing");
  const DType type = rule.input(index).type;
  if ((type_bit(type) & allowed) == 0) {
    return unsupported("input ", index, " cannot be ", type, " when input 0 is ",
                       rule.input(0).type);
  }
  return rule.expect_shape(index, shape);
}

// Weights are symmetric. Only dynamic-range arithmetic takes a scale for each row.
Status expect_weights(const ShapeRule& rule, int index, TypeSet allowed, const Shape& shape) {
  LINNET_TRY(expect(rule, index, allowed, shape));
  const Quantization& quantization = rule.input(index).quantization;
  LINNET_CHECK(quantization.zero_point == 0, "input ", index, " must have zero point 0");
  if (quantization.is_per_channel() &&
      (quantization.channel_axis != 0 || !is_float(rule.input(0).type))) {
    return unsupported("input ", index, " cannot be quantized per channel");
  }
  return {};
}

Status expect_weights_if(bool wanted, const ShapeRule& rule, int index, TypeSet allowed,
                         const Shape& shape) {
  if (wanted) return expect_weights(rule, index, allowed, shape);
  LINNET_CHECK(!is_given(rule, index), "input ", index,
               " is given without the others of its group");
  return {};
}

Status expect_filled_matrix(const ShapeRule& rule, int index) {
  LINNET_TRY(rule.expect_rank(index, 2));
  LINNET_CHECK(is_given(rule, index), "input ", index, " is empty");
  return {};
}

// Sets a shape like the first input's, but for its last dimension.
Status set_rows(ShapeRule& rule, int output, int64_t width) {
  std::vector<int64_t> dimensions(rule.shape(0).begin(), rule.shape(0).end());
  dimensions.back() = width;
  return rule.set_output_dimensions(output, dimensions);
}

Status set_like_input(ShapeRule& rule, int output, int input) {
  LINNET_CHECK(rule.output(output).type == rule.input(input).type, "output ", output,
               " must have the type of input ", input);
  return rule.set_output(output, rule.shape(input));
}

Status expect_encoding(const ShapeRule& rule, int index, float scale, int32_t zero_point) {
  const Quantization& quantization = rule.input(index).quantization;
  LINNET_CHECK(quantization.scale == scale && quantization.zero_point == zero_point, "input ",
               index, " is ", rule.input(index), ", but needs scale ", scale, " and zero point ",
               zero_point);
  return {};
}

// Integer cell states are fixed-point numbers with this many integer bits.
Status expect_integer_bits(const ShapeRule& rule, int index, int least, int most) {
  const Quantization& quantization = rule.input(index).quantization;
  const float bits = std::log2(quantization.scale) + 15;
  const float whole = std::round(bits);
  LINNET_CHECK(std::abs(bits - whole) < 1e-3F && whole >= static_cast<float>(least) &&
                   whole <= static_cast<float>(most) && quantization.zero_point == 0,
               "the cell state is ", rule.input(index), ", but needs zero point 0 and a scale ",
               "that is a power of two from 2^", least - 15, " to 2^", most - 15);
  return {};
}

Status check_integer_lstm(const ShapeRule& rule, const RecurrentPass& pass) {
  const Recurrent& attributes = rule.get<Recurrent>();
  LINNET_TRY(expect_integer_bits(rule, pass.states + 1, 0, 14));
  LINNET_CHECK(
      rule.input(pass.x).quantization.scale > 0 && rule.input(pass.states).quantization.scale > 0,
      "the input and the output state each need one scale");
  const IntegerRange range = range_of(rule.input(pass.x).type);
  LINNET_CHECK(attributes.hidden_scale > 0 && attributes.hidden_zero_point >= range.min &&
                   attributes.hidden_zero_point <= range.max,
               "the hidden state cannot have scale ", attributes.hidden_scale, " and zero point ",
               attributes.hidden_zero_point);
  for (int gate = 0; gate < kGateCount; ++gate) {
    LINNET_CHECK(
        !is_given(rule, pass.normalization_weights + gate) || attributes.gate_scales[gate] > 0,
        "gate ", gate, " cannot have scale ", attributes.gate_scales[gate]);
  }
  return {};
}

// The auxiliary input's features, or 0 if the pass has no weights for it.
int32_t auxiliary_width(const ShapeRule& rule, const RecurrentPass& pass) {
  const bool is_read =
      rule.has_input(pass.auxiliary_x) && !rule.get<Recurrent>().backward_reads_auxiliary;
  return is_read ? rule.shape(pass.auxiliary_x).back() : 0;
}

// Checks the weights and states of one direction of an LSTM. Each optional group (input gate,
// peepholes, projection, layer normalization) must be complete or absent.
Status check_lstm_cell(const ShapeRule& rule, const RecurrentPass& pass, int32_t batches) {
  const CellTypes allowed = cell_types(rule);
  const int leading_weights = pass.weights(kLstmInputWeights) + kOutputGate;
  LINNET_TRY(expect_filled_matrix(rule, leading_weights));
  const int32_t cells = rule.shape(leading_weights)[0];
  const int projection = pass.weights(kLstmProjectionWeights);
  const bool projects = is_given(rule, projection);
  if (projects) LINNET_TRY(rule.expect_rank(projection, 2));
  const int32_t outputs = projects ? rule.shape(projection)[0] : cells;
  const int32_t auxiliary = auxiliary_width(rule, pass);
  const bool has_input_gate = is_given(rule, pass.weights(kLstmInputWeights) + kInputGate);
  const bool has_peepholes = is_given(rule, pass.peephole_weights(kOutputGate));
  const bool normalizes = is_given(rule, pass.normalization_weights + kOutputGate);

  for (int gate = 0; gate < kGateCount; ++gate) {
    const bool exists = gate != kInputGate || has_input_gate;
    const int recurrent = pass.weights(kLstmRecurrentWeights + gate);
    const bool is_diagonal = is_float(rule.input(0).type) && outputs == cells &&
                             is_given(rule, recurrent) && rule.shape(recurrent).rank() == 1;
    LINNET_TRY(expect_weights_if(exists, rule, pass.weights(kLstmInputWeights + gate),
                                 allowed.matrix, {cells, rule.shape(pass.x).back()}));
    LINNET_TRY(expect_weights_if(exists, rule, recurrent, allowed.matrix,
                                 is_diagonal ? Shape{cells} : Shape{cells, outputs}));
    LINNET_TRY(expect_weights_if(exists && auxiliary > 0, rule, pass.auxiliary_weights + gate,
                                 allowed.matrix, {cells, auxiliary}));
    LINNET_TRY(expect_weights_if(exists, rule, pass.weights(kLstmGateBiases + gate), allowed.bias,
                                 {cells}));
    LINNET_TRY(expect_weights_if(exists && normalizes, rule, pass.normalization_weights + gate,
                                 allowed.vector, {cells}));
    // Android and TFLite both tolerate the peephole of an input gate that does not exist.
    const int peephole = pass.peephole_weights(gate);
    const bool peeps = has_peepholes && gate != kCellGate && (exists || is_given(rule, peephole));
    LINNET_TRY(expect_weights_if(peeps, rule, peephole, allowed.vector, {cells}));
  }
  const int bias = pass.weights(kLstmProjectionBias);
  LINNET_TRY(expect_weights_if(projects, rule, projection, allowed.matrix, {outputs, cells}));
  LINNET_TRY(
      expect_weights_if(projects && is_given(rule, bias), rule, bias, allowed.bias, {outputs}));
  LINNET_TRY(rule.expect_shape(pass.states, {batches, outputs}));
  LINNET_TRY(expect(rule, pass.states + 1, allowed.memory, {batches, cells}));
  return is_float(rule.input(0).type) ? Status() : check_integer_lstm(rule, pass);
}

Status check_rnn_cell(const ShapeRule& rule, const RecurrentPass& pass, int32_t batches) {
  const CellTypes allowed = cell_types(rule);
  const int weights = pass.weights(kRnnWeights);
  LINNET_TRY(expect_filled_matrix(rule, weights));
  const int32_t units = rule.shape(weights)[0];
  const int32_t auxiliary = auxiliary_width(rule, pass);
  LINNET_TRY(expect_weights(rule, weights, allowed.matrix, {units, rule.shape(pass.x).back()}));
  LINNET_TRY(
      expect_weights(rule, pass.weights(kRnnRecurrentWeights), allowed.matrix, {units, units}));
  LINNET_TRY(expect_weights_if(auxiliary > 0, rule, pass.auxiliary_weights, allowed.matrix,
                               {units, auxiliary}));
  LINNET_TRY(expect(rule, pass.weights(kRnnBias), allowed.bias, {units}));
  return rule.expect_shape(pass.states, {batches, units});
}

// Checks the auxiliary input, and notes in the attributes what it is for.
Status link_auxiliary_input(ShapeRule& rule, int state_count) {
  Recurrent attributes = rule.get<Recurrent>();
  const RecurrentPass forward = recurrent_pass(rule.op(), attributes, 0);
  const bool exists =
      rule.has_input(forward.auxiliary_x) && rule.shape(forward.auxiliary_x).back() > 0;
  const int last_weights = forward.auxiliary_weights + (state_count == 2 ? kOutputGate : 0);
  attributes.backward_reads_auxiliary = exists && !is_given(rule, last_weights);
  rule.set(attributes);
  if (!exists) return {};
  const Shape& x = rule.shape(0);
  return rule.expect_shape(forward.auxiliary_x,
                           {x[0], x[1], rule.shape(forward.auxiliary_x).back()});
}

using CellCheck = Status (*)(const ShapeRule& rule, const RecurrentPass& pass, int32_t batches);

// The shape rule of the RNNs and LSTMs, for one time step or a sequence, in one direction or both.
// `state_count` is 1 for an RNN and 2 for an LSTM.
Status sequence_shapes(ShapeRule& rule, CellCheck check_cell, int state_count) {
  const Op op = rule.op();
  const bool is_step = op == Op::kLstm || op == Op::kQuantizedLstm || op == Op::kRnn;
  LINNET_TRY(rule.expect_rank(0, is_step ? 2 : 3));
  LINNET_TRY(link_auxiliary_input(rule, state_count));
  const Recurrent& attributes = rule.get<Recurrent>();
  LINNET_CHECK(attributes.cell_clip >= 0 && attributes.projection_clip >= 0,
               "a clipping threshold is negative");
  const int32_t batches = rule.shape(0)[!is_step && attributes.time_major ? 1 : 0];
  const int directions = is_bidirectional(op) ? 2 : 1;
  const bool merges = directions == 2 && attributes.merge_outputs;
  const size_t y_count = merges ? 1 : directions;
  const size_t full_count = y_count + directions * state_count;
  const bool gives_states = is_step || rule.output_count() == full_count;
  LINNET_CHECK(gives_states || rule.output_count() == y_count, "there are ", rule.output_count(),
               " outputs, not ", y_count, " or ", full_count);

  int64_t merged_width = 0;
  for (int direction = 0; direction < directions; ++direction) {
    const RecurrentPass pass = recurrent_pass(op, attributes, direction);
    LINNET_TRY(check_cell(rule, pass, batches));
    const int32_t width = rule.shape(pass.states).back();
    merged_width += width;
    if (!merges) LINNET_TRY(set_rows(rule, pass.y, width));
    for (int state = 0; gives_states && state < state_count; ++state) {
      LINNET_TRY(set_like_input(rule, pass.final_states + state, pass.states + state));
    }
  }
  return merges ? set_rows(rule, 0, merged_width) : Status();
}

// The fixed encodings of the LSTMs that have uint8 activations.
Status check_uint8_cell(const ShapeRule& rule, int output_state, int cell_state) {
  LINNET_TRY(expect_encoding(rule, 0, 1.0F / 128, 128));
  LINNET_TRY(expect_encoding(rule, output_state, 1.0F / 128, 128));
  return expect_integer_bits(rule, cell_state, 4, 4);
}

}  // namespace

Status lstm_shapes(ShapeRule& rule) {
  LINNET_TRY(sequence_shapes(rule, check_lstm_cell, 2));
  if (rule.op() != Op::kLstm) return {};
  const int64_t gates = is_given(rule, kLstmInputWeights) ? kGateCount : kGateCount - 1;
  return set_rows(rule, 0, gates * rule.shape(kLstmCellState).back());
}

Status rnn_shapes(ShapeRule& rule) { return sequence_shapes(rule, check_rnn_cell, 1); }

Status basic_lstm_shapes(ShapeRule& rule) {
  LINNET_TRY(rule.expect_rank(kBasicX, 2));
  LINNET_TRY(rule.expect_rank(kBasicOutputState, 2));
  const int32_t cells = rule.shape(kBasicOutputState)[1];
  const Shape state = {rule.shape(kBasicX)[0], cells};
  LINNET_TRY(set_rows(rule, 2, int64_t{cells} + rule.shape(kBasicX)[1]));
  LINNET_TRY(set_rows(rule, 3, int64_t{cells} * kGateCount));
  const int32_t gate_rows = rule.output(3).shape[1];
  const CellTypes allowed = cell_types(rule);
  const bool is_real = is_float(rule.input(kBasicX).type);
  LINNET_TRY(rule.expect_shape(kBasicOutputState, state));
  LINNET_TRY(rule.expect_shape(kBasicWeights, {gate_rows, rule.output(2).shape[1]}));
  LINNET_TRY(expect(rule, kBasicBias, is_real ? allowed.bias : kInt32, {gate_rows}));
  LINNET_TRY(expect(rule, kBasicCellState, allowed.memory, state));
  if (!is_real) LINNET_TRY(check_uint8_cell(rule, kBasicOutputState, kBasicCellState));
  LINNET_TRY(rule.set_output(0, state));
  return rule.set_output(1, state);
}

Status lstm16_shapes(ShapeRule& rule) {
  LINNET_TRY(rule.expect_rank(kLstmX, 2));
  LINNET_TRY(expect_filled_matrix(rule, kLstmInputWeights));
  const int32_t cells = rule.shape(kLstmInputWeights)[0];
  const Quantization& weights = rule.input(kLstmInputWeights).quantization;
  for (int gate = 0; gate < kGateCount; ++gate) {
    LINNET_TRY(rule.expect_shape(kLstmInputWeights + gate, {cells, rule.shape(kLstmX)[1]}));
    LINNET_TRY(rule.expect_shape(kLstmRecurrentWeights + gate, {cells, cells}));
    for (const int group : {kLstmInputWeights, kLstmRecurrentWeights}) {
      LINNET_TRY(expect_encoding(rule, group + gate, weights.scale, weights.zero_point));
    }
    LINNET_TRY(expect(rule, kLstm16Biases + gate, kInt32, {cells}));
    LINNET_TRY(expect_encoding(rule, kLstm16Biases + gate, weights.scale / 128, 0));
  }
  const Shape state = {rule.shape(kLstmX)[0], cells};
  LINNET_TRY(expect(rule, kLstm16CellState, kInt16, state));
  LINNET_TRY(rule.expect_shape(kLstm16OutputState, state));
  LINNET_TRY(check_uint8_cell(rule, kLstm16OutputState, kLstm16CellState));
  LINNET_CHECK(same_encoding(rule.output(0), rule.input(kLstm16CellState)) &&
                   same_encoding(rule.output(1), rule.input(kLstm16OutputState)),
               "the outputs must be quantized as the states are");
  LINNET_TRY(rule.set_output(0, state));
  return rule.set_output(1, state);
}

Status svdf_shapes(ShapeRule& rule) {
  const CellTypes allowed = cell_types(rule);
  LINNET_TRY(rule.expect_rank(kSvdfX, 2));
  LINNET_TRY(expect_filled_matrix(rule, kSvdfFeatureWeights));
  LINNET_TRY(expect_filled_matrix(rule, kSvdfTimeWeights));
  const int32_t filters = rule.shape(kSvdfFeatureWeights)[0];
  const int32_t memory = rule.shape(kSvdfTimeWeights)[1];
  const int32_t rank = rule.get<Svdf>().rank;
  LINNET_CHECK(rank > 0 && filters % rank == 0, "rank ", rank, " does not divide ", filters,
               " filters");
  LINNET_TRY(
      expect_weights(rule, kSvdfFeatureWeights, allowed.matrix, {filters, rule.shape(kSvdfX)[1]}));
  LINNET_TRY(expect_weights(rule, kSvdfTimeWeights, allowed.vector, {filters, memory}));
  if (is_given(rule, kSvdfBias)) {
    LINNET_TRY(expect(rule, kSvdfBias, allowed.bias, {filters / rank}));
  }
  LINNET_TRY(
      expect_weights(rule, kSvdfState, allowed.memory, {rule.shape(kSvdfX)[0], filters * memory}));
  LINNET_TRY(set_like_input(rule, 0, kSvdfState));
  return set_rows(rule, 1, filters / rank);
}

}  // namespace linnet
