// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/test_harness.h"
#include "runtime/ops/recurrent_layout.h"

namespace linnet::cpu {
namespace {

std::vector<TensorId> all_from(TensorId first, size_t count) {
  std::vector<TensorId> ids(count);
  for (TensorId& id : ids) id = first++;
  return ids;
}

TEST(CpuRecurrent, LstmWithIntegersIsExact) {
  for (uint32_t seed = 0; seed < 90; ++seed) {
    RandomGraph graph(seed);
    const Op op = graph.pick({Op::kUnidirectionalSequenceLstm, Op::kLstm, Op::kQuantizedLstm});
    const int batches = graph.between(1, 4);
    const int steps = graph.between(1, 5);
    const int depth = graph.between(1, 21);
    const int cells = graph.pick({1, 5, 16, 35});
    const bool projects = graph.chance(40);
    const bool has_peepholes = graph.chance(40);
    const bool normalizes = graph.chance(40);
    const int width = projects ? graph.pick({1, 7, 40}) : cells;
    const Tensor state = graph.encoding(DType::kInt8, 0.01F);
    const Tensor weights{.type = DType::kInt8, .quantization = {0.004F}};
    const Tensor cell_state{.type = DType::kInt16,
                            .quantization = {graph.pick({0x1p-7F, 0x1p-11F, 0x1p-14F, 0x1p-15F})}};
    const Tensor vector{.type = DType::kInt16, .quantization = {0x1p-10F}};
    Recurrent attributes{.cell_clip = graph.pick({0.F, 0.7F}),
                         .projection_clip = graph.pick({0.F, 0.4F}),
                         .time_major = graph.chance(50),
                         .hidden_scale = state.quantization.scale,
                         .hidden_zero_point = state.quantization.zero_point};
    std::ranges::fill(attributes.gate_scales, 0x1p-11F);
    const RecurrentPass pass = recurrent_pass(op, attributes, 0);
    Shape x = attributes.time_major ? Shape{steps, batches, depth} : Shape{batches, steps, depth};
    std::vector<Tensor> outputs = {state, state, cell_state};
    if (op != Op::kUnidirectionalSequenceLstm) {
      x = {batches, depth};
      outputs = op == Op::kLstm ? std::vector{state, state, cell_state, state}
                                : std::vector{state, cell_state, state};
    }
    std::vector<TensorId> inputs(kLstmInputCount, kNoTensor);
    inputs[kLstmX] = graph.input(graph.encoding(DType::kInt8, 0.01F), x);
    for (int gate = graph.chance(30) ? kForgetGate : kInputGate; gate < kGateCount; ++gate) {
      inputs[kLstmInputWeights + gate] = graph.constant(graph.filled(weights, {cells, depth}));
      inputs[kLstmRecurrentWeights + gate] = graph.input(weights, {cells, width});
      inputs[kLstmGateBiases + gate] = graph.constant(graph.filled({DType::kInt32}, {cells}));
      if (has_peepholes && gate != kCellGate)
        inputs[pass.peephole_weights(gate)] = graph.input(vector, {cells});
      if (normalizes) inputs[pass.normalization_weights + gate] = graph.input(vector, {cells});
    }
    if (projects) {
      inputs[kLstmProjectionWeights] = graph.constant(graph.filled(weights, {width, cells}));
      if (graph.chance(50))
        inputs[kLstmProjectionBias] = graph.constant(graph.filled({DType::kInt32}, {width}));
    }
    inputs[kLstmOutputState] = graph.input(state, {batches, width});
    inputs[kLstmCellState] = graph.input(cell_state, {batches, cells});
    const TensorId y = graph.add_with_outputs(op, inputs, outputs, attributes);
    ASSERT_TRUE(graph.agrees(all_from(y, outputs.size()), 0));
  }
}

// Any LSTM or RNN with float activations.
class FloatCells : public RandomGraph {
 public:
  FloatCells(uint32_t seed, Op op, const Tensor& values, bool has_int8_weights, int steps)
      : RandomGraph(seed),
        values_(values),
        has_int8_weights_(has_int8_weights),
        is_lstm_(op == Op::kLstm || op == Op::kUnidirectionalSequenceLstm ||
                 op == Op::kBidirectionalSequenceLstm),
        batches_(pick({1, 1, 2, 5, 27})),
        depth_(between(1, 21)),
        auxiliary_depth_(is_bidirectional(op) && chance(50) ? between(1, 9) : 0) {
    const Recurrent attributes{
        .activation = pick({Activation::kTanh, Activation::kTanh, Activation::kSigmoid,
                            Activation::kRelu1, Activation::kRelu6}),
        .cell_clip = pick({0.F, 0.7F}),
        .projection_clip = pick({0.F, 0.5F}),
        .time_major = chance(50),
        .merge_outputs = chance(50),
        .asymmetric_inputs = chance(50)};
    const bool is_step = op == Op::kLstm || op == Op::kRnn;
    const auto sequence = [&](int depth) {
      if (is_step) return input(values_, {batches_, depth});
      return input(values_, attributes.time_major ? Shape{steps, batches_, depth}
                                                  : Shape{batches_, steps, depth});
    };
    const int directions = is_bidirectional(op) ? 2 : 1;
    inputs_.assign(directions == 2 ? (is_lstm_ ? 56 : 12) : (is_lstm_ ? 24 : 5), kNoTensor);
    inputs_[0] = sequence(depth_);
    for (int direction = 0; direction < directions; ++direction) {
      const RecurrentPass pass = recurrent_pass(op, attributes, direction);
      if (direction == 0 && auxiliary_depth_ > 0) {
        inputs_[pass.auxiliary_x] = sequence(auxiliary_depth_);
      }
      is_lstm_ ? add_lstm_operands(pass) : add_rnn_operands(pass);
    }
    size_t count = attributes.merge_outputs ? 1 : directions;
    if (is_step || chance(50)) count += directions * (is_lstm_ ? 2 : 1) + (op == Op::kLstm ? 1 : 0);
    outputs = all_from(add(op, inputs_, values_, attributes, static_cast<int>(count)), count);
  }

  std::vector<TensorId> outputs;

 private:
  TensorId weights(const Shape& shape) {
    if (!has_int8_weights_) {
      return chance(80) ? constant(filled(values_, shape)) : input(values_, shape);
    }
    return constant(filled({.type = DType::kInt8, .quantization = {0.002F}}, shape));
  }
  TensorId bias(int size) { return constant(filled(values_, {size})); }

  void add_rnn_operands(const RecurrentPass& pass) {
    const int units = pick({1, 5, 16, 35});
    inputs_[pass.weights(kRnnWeights)] = weights({units, depth_});
    inputs_[pass.weights(kRnnRecurrentWeights)] = weights({units, units});
    inputs_[pass.weights(kRnnBias)] = bias(units);
    inputs_[pass.states] = input(values_, {batches_, units});
    if (auxiliary_depth_ > 0) inputs_[pass.auxiliary_weights] = weights({units, auxiliary_depth_});
  }

  void add_lstm_operands(const RecurrentPass& pass) {
    const bool normalizes = chance(40);
    const int cells = pick({normalizes ? 9 : 1, 7, 16, 35});
    const bool projects = chance(40);
    const int width = projects ? between(1, 20) : cells;
    const bool has_peepholes = chance(40);
    for (int gate = chance(40) ? kForgetGate : kInputGate; gate < kGateCount; ++gate) {
      inputs_[pass.weights(kLstmInputWeights + gate)] = weights({cells, depth_});
      inputs_[pass.weights(kLstmRecurrentWeights + gate)] =
          weights(!projects && chance(20) ? Shape{cells} : Shape{cells, width});
      inputs_[pass.weights(kLstmGateBiases + gate)] = bias(cells);
      if (has_peepholes && gate != kCellGate)
        inputs_[pass.peephole_weights(gate)] = weights({cells});
      if (normalizes) inputs_[pass.normalization_weights + gate] = bias(cells);
      if (auxiliary_depth_ > 0) {
        inputs_[pass.auxiliary_weights + gate] = weights({cells, auxiliary_depth_});
      }
    }
    if (projects) inputs_[pass.weights(kLstmProjectionWeights)] = weights({width, cells});
    if (projects && chance(50)) inputs_[pass.weights(kLstmProjectionBias)] = bias(width);
    inputs_[pass.states] = input(values_, {batches_, width});
    inputs_[pass.states + 1] = input(values_, {batches_, cells});
  }

  Tensor values_;
  bool has_int8_weights_;
  bool is_lstm_;
  int batches_;
  int depth_;
  int auxiliary_depth_;
  std::vector<TensorId> inputs_;
};

constexpr Op kFloatCells[] = {
    Op::kLstm, Op::kUnidirectionalSequenceLstm, Op::kBidirectionalSequenceLstm,
    Op::kRnn,  Op::kUnidirectionalSequenceRnn,  Op::kBidirectionalSequenceRnn};

TEST(CpuRecurrent, EveryFloatCell) {
  for (uint32_t seed = 0; seed < 150; ++seed) {
    const bool is_half = seed % 5 == 0;
    FloatCells graph(seed, kFloatCells[seed % 6], {is_half ? DType::kFloat16 : DType::kFloat32},
                     false, 3);
    // Each step multiplies the error of the one before by its weights.
    ASSERT_TRUE(graph.agrees(graph.outputs, 0, is_half ? 1e-3 : 1e-4));
  }
}

// A value that the two devices round differently may be quantized an LSB apart when it is fed back
// or projected. That moves a sum by up to an LSB of each operand.
TEST(CpuRecurrent, EveryCellWithDynamicRange) {
  for (uint32_t seed = 0; seed < 90; ++seed) {
    const Op op = kFloatCells[seed % 6];
    FloatCells graph(seed, op, {}, true, 3);
    ASSERT_TRUE(graph.agrees(graph.outputs, 0, op == Op::kRnn ? 1e-5 : 1e-2));
  }
}

TEST(CpuRecurrent, Svdf) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    RandomGraph graph(seed);
    const bool is_integer = seed % 3 == 0;
    const int batches = graph.between(1, 4);
    const int features = graph.between(1, 30);
    const int units = graph.pick({1, 5, 16, 35});
    const int memory = graph.between(1, 19);
    const Svdf attributes{graph.between(1, 3), graph.pick({Activation::kNone, Activation::kRelu}),
                          graph.chance(50)};
    const int filters = units * attributes.rank;
    const Tensor bytes{.type = DType::kInt8, .quantization = {0.004F}};
    const Tensor shorts{.type = DType::kInt16, .quantization = {0.001F}};
    const Tensor values = graph.encoding(is_integer ? DType::kInt8 : DType::kFloat32);
    const Tensor weights = seed % 3 < 2 ? bytes : Tensor();
    const Tensor state = is_integer ? shorts : Tensor();
    const TensorId bias =
        graph.constant(graph.filled({is_integer ? DType::kInt32 : DType::kFloat32}, {units}));
    const TensorId y = graph.add_with_outputs(
        Op::kSvdf,
        {graph.input(values, {batches, features}),
         graph.constant(graph.filled(weights, {filters, features})),
         graph.constant(graph.filled(is_integer ? shorts : weights, {filters, memory})),
         graph.chance(70) ? bias : kNoTensor, graph.input(state, {batches, filters * memory})},
        {state, values}, attributes);
    ASSERT_TRUE(graph.agrees({y, y + 1}, 0));
  }
}

}  // namespace
}  // namespace linnet::cpu
