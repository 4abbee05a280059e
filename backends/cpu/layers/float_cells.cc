// SPDX-License-Identifier: Apache-2.0

// Every LSTM and RNN with float activations. A dense layer first multiplies the inputs of all time
// steps. A block of batches then goes through the time steps together.

#include <cmath>

#include "backends/cpu/layers/copy.h"
#include "backends/cpu/layers/dense.h"
#include "backends/cpu/layers/dequantized_constant.h"
#include "backends/cpu/layers/dynamic_range.h"
#include "backends/cpu/layers/recurrent.h"
#include "backends/cpu/lowerings.h"

namespace linnet::cpu {
namespace {

constexpr int64_t kMostBatches = 24;

bool is_lstm(Op op) {
  return op == Op::kLstm || op == Op::kUnidirectionalSequenceLstm ||
         op == Op::kBidirectionalSequenceLstm;
}

// Which of a node's inputs belong to one gate.
struct GateOperands {
  int weights;
  int recurrent_weights;
  int auxiliary_weights;
  int bias;
  int peephole = kNoOperand;
  int normalization = kNoOperand;
};

std::vector<GateOperands> gates_of(Op op, const RecurrentPass& pass) {
  if (!is_lstm(op)) {
    return {{pass.weights(kRnnWeights), pass.weights(kRnnRecurrentWeights), pass.auxiliary_weights,
             pass.weights(kRnnBias)}};
  }
  std::vector<GateOperands> gates;
  for (int gate = 0; gate < kGateCount; ++gate) {
    gates.push_back({pass.weights(kLstmInputWeights + gate),
                     pass.weights(kLstmRecurrentWeights + gate), pass.auxiliary_weights + gate,
                     pass.weights(kLstmGateBiases + gate), pass.peephole_weights(gate),
                     pass.normalization_weights + gate});
  }
  return gates;
}

int projection_of(Op op, const RecurrentPass& pass) {
  return is_lstm(op) ? pass.weights(kLstmProjectionWeights) : kNoOperand;
}

// One pass over the sequence. Rows are batches. The first inputs are the states.
class FloatCellLayer final : public Layer {
 public:
  FloatCellLayer(Builder& builder, const Node& node, const RecurrentPass& pass, TensorId y)
      : kernels_(builder.kernels()),
        attributes_(node.get<Recurrent>()),
        sequence_(builder.graph(), node, pass.is_backward),
        has_cell_state_(is_lstm(node.op)),
        width_(builder.graph().input_of(node, pass.states).shape.back()),
        cells_(has_cell_state_ ? builder.graph().input_of(node, pass.states + 1).shape.back()
                               : width_),
        block_(std::min(sequence_.batches, kMostBatches)) {
    name = has_cell_state_ ? "lstm" : "rnn";
    rows = sequence_.batches;
    inputs = {node.inputs[pass.states]};
    if (has_cell_state_) inputs.push_back(node.inputs[pass.states + 1]);
    ns = 20.0 * static_cast<double>(rows * sequence_.steps * cells_) / kernels_.lanes;
    cell_states_offset_ = reserve_block();
    const std::vector<GateOperands> operands = gates_of(node.op, pass);
    for (int index = 0; index < std::ssize(operands); ++index) {
      if (is_given(builder.graph(), node, operands[index].weights)) {
        add_gate(builder, node, index, operands[index]);
      }
    }
    multiply_input(builder, node, pass.x, &GateOperands::weights, &Gate::from_input);
    if (is_given(builder.graph(), node, operands.back().auxiliary_weights)) {
      multiply_input(builder, node, pass.auxiliary_x, &GateOperands::auxiliary_weights,
                     &Gate::from_auxiliary);
    }
    if (is_given(builder.graph(), node, projection_of(node.op, pass))) {
      add_projection(builder, node, pass);
    }
    outputs = outputs_of(node, pass, has_cell_state_ ? 2 : 1);
    outputs[0] = y;
    writes_rows = false;
  }

  void run(const Memory& memory, Range range) const override {
    for (int64_t first = range.begin; first < range.end; first += block_) {
      run_block(memory, first, std::min(block_, range.end - first));
    }
  }

 private:
  struct Gate {
    int index;
    GateOperands operands;
    size_t from_state_offset;
    std::optional<Gemm> recurrent = {};
    TensorId from_input = kNoTensor;
    TensorId from_auxiliary = kNoTensor;
    TensorId diagonal = kNoTensor;
    TensorId peephole = kNoTensor;
    TensorId normalization = kNoTensor;
    TensorId bias = kNoTensor;
  };

  // Reserves scratch for a float per cell, for a block of batches.
  size_t reserve_block() { return reserve_scratch(block_ * cells_ * sizeof(float)); }

  // A GEMM that runs at each time step.
  Gemm step_gemm(Builder& builder, const Filter& filter, int64_t depth, int64_t columns,
                 const EpilogueParams& epilogue = {}) {
    Gemm gemm(builder, filter, {1, columns, 1, depth, block_}, {kNoTensor, epilogue});
    gemm.attach(*this, rows * sequence_.steps);
    gemm.reserve_scratch(*this);
    return gemm;
  }

  void add_gate(Builder& builder, const Node& node, int index, const GateOperands& operands) {
    const auto vector = [&](int input) {
      if (!is_given(builder.graph(), node, input)) return kNoTensor;
      return inputs.emplace_back(real_values(builder, node.inputs[input]));
    };
    Gate& gate = gates_.emplace_back(Gate{index, operands, reserve_block()});
    gate.peephole = vector(operands.peephole);
    gate.normalization = vector(operands.normalization);
    if (gate.normalization != kNoTensor) gate.bias = vector(operands.bias);
    if (builder.graph().input_of(node, operands.recurrent_weights).shape.rank() == 1) {
      gate.diagonal = vector(operands.recurrent_weights);
      return;
    }
    const Filter filter = cell_filter(builder, node, operands.recurrent_weights, kNoTensor,
                                      attributes_.asymmetric_inputs);
    const Gemm& gemm = gate.recurrent.emplace(step_gemm(builder, filter, width_, cells_));
    if (!state_rows_) state_rows_.emplace(kernels_, filter, gemm, width_, block_, *this);
  }

  void multiply_input(Builder& builder, const Node& node, int x, int GateOperands::*matrix,
                      TensorId Gate::*result) {
    std::vector<Filter> filters;
    for (const Gate& gate : gates_) {
      const bool adds_bias = result == &Gate::from_input && gate.normalization == kNoTensor;
      filters.push_back(cell_filter(builder, node, gate.operands.*matrix,
                                    adds_bias ? node.inputs[gate.operands.bias] : kNoTensor,
                                    attributes_.asymmetric_inputs));
    }
    const std::vector<TensorId> products = add_dense(builder, node.inputs[x], filters, cells_);
    for (size_t i = 0; i < gates_.size(); ++i) gates_[i].*result = inputs.emplace_back(products[i]);
  }

  void add_projection(Builder& builder, const Node& node, const RecurrentPass& pass) {
    const int bias = pass.weights(kLstmProjectionBias);
    const Filter filter =
        cell_filter(builder, node, projection_of(node.op, pass),
                    is_given(builder.graph(), node, bias) ? node.inputs[bias] : kNoTensor,
                    attributes_.asymmetric_inputs);
    const float limit = limit_for(attributes_.projection_clip);
    const Gemm& gemm = projection_.emplace(
        step_gemm(builder, filter, cells_, width_, {.min = -limit, .max = limit}));
    hidden_rows_ = {kernels_, filter, gemm, cells_, block_, *this};
    hidden_offset_ = reserve_block();
  }

  static float limit_for(float clip) { return clip > 0 ? clip : INFINITY; }

  // The gate's terms for batch `i` of the block, at `row` of the sequence.
  GateTerms terms_of(const Memory& memory, const Gate& gate, int64_t i, int64_t row) const {
    const auto optional = [&](TensorId id, int64_t offset = 0) {
      return id != kNoTensor ? memory.at<float>(id, offset) : nullptr;
    };
    return {memory.at<float>(gate.from_input, row * cells_),
            reinterpret_cast<float*>(memory.scratch() + gate.from_state_offset) + i * cells_,
            optional(gate.from_auxiliary, row * cells_),
            optional(gate.diagonal),
            optional(gate.peephole),
            optional(gate.normalization),
            optional(gate.bias)};
  }

  void multiply_states(const Memory& memory, const float* states, int64_t count,
                       int64_t stride) const {
    if (!state_rows_) return;
    const GemmRows block = state_rows_->prepare(memory, states, count, stride);
    for (const Gate& gate : gates_) {
      if (!gate.recurrent) continue;
      gate.recurrent->multiply(
          memory, block, 0, {0, cells_},
          state_rows_->place(memory, 0, cells_, memory.scratch() + gate.from_state_offset));
    }
  }

  // Runs `count` batches from `first` on through all time steps, and writes their final states.
  void run_block(const Memory& memory, int64_t first, int64_t count) const {
    auto* cell_states = reinterpret_cast<float*>(memory.scratch() + cell_states_offset_);
    auto* hidden = reinterpret_cast<float*>(memory.scratch() + hidden_offset_);
    if (has_cell_state_) {
      std::copy_n(memory.at<float>(inputs[1], first * cells_), count * cells_, cell_states);
    }
    const float* states = memory.at<float>(inputs[0], first * width_);
    int64_t state_stride = width_;
    const int64_t y_stride = sequence_.rows_per_batch * width_;
    CellStep step{.cells = cells_,
                  .cell_clip = limit_for(attributes_.cell_clip),
                  .activation = cell_activation(attributes_.activation)};
    for (int64_t time = 0; time < sequence_.steps; ++time) {
      auto* y = memory.at<float>(outputs[0], sequence_.row(first, time) * width_);
      multiply_states(memory, states, count, state_stride);
      for (int64_t i = 0; i < count; ++i) {
        for (const Gate& gate : gates_) {
          step.gates[gate.index] = terms_of(memory, gate, i, sequence_.row(first + i, time));
        }
        step.state = states + i * state_stride;
        step.cell_state = cell_states + i * cells_;
        step.output = projection_ ? hidden + i * cells_ : y + i * y_stride;
        (has_cell_state_ ? kernels_.recurrent.lstm_step : kernels_.recurrent.rnn_step)(step);
      }
      if (projection_) {
        projection_->multiply(memory, hidden_rows_.prepare(memory, hidden, count, cells_), 0,
                              {0, width_}, hidden_rows_.place(memory, 0, y_stride, y));
      }
      states = y;
      state_stride = y_stride;
    }
    for (int64_t i = 0; outputs.size() > 1 && i < count; ++i) {
      std::copy_n(states + i * y_stride, width_,
                  memory.at<float>(outputs[1], (first + i) * width_));
    }
    if (outputs.size() > 2) {
      std::copy_n(cell_states, count * cells_, memory.at<float>(outputs[2], first * cells_));
    }
  }

  const Kernels& kernels_;
  Recurrent attributes_;
  Sequence sequence_;
  bool has_cell_state_;
  int32_t width_;  // Of the state and the output.
  int32_t cells_;
  int64_t block_;
  std::vector<Gate> gates_;
  std::optional<RowQuantizer> state_rows_;  // None if all recurrent weights are diagonal.
  std::optional<Gemm> projection_;
  RowQuantizer hidden_rows_;
  size_t cell_states_offset_ = 0;
  size_t hidden_offset_ = 0;
};

int directions_of(const Node& node) { return is_bidirectional(node.op) ? 2 : 1; }

Status check(const Graph& graph, const Node& node) {
  std::vector<int> matrices;
  for (int direction = 0; direction < directions_of(node); ++direction) {
    const RecurrentPass pass = recurrent_pass(node.op, node.get<Recurrent>(), direction);
    matrices.push_back(projection_of(node.op, pass));
    for (const GateOperands& gate : gates_of(node.op, pass)) {
      matrices.insert(matrices.end(), {gate.weights, gate.auxiliary_weights});
      const bool is_diagonal = node.has_input(gate.recurrent_weights) &&
                               graph.input_of(node, gate.recurrent_weights).shape.rank() == 1;
      if (!is_diagonal) matrices.push_back(gate.recurrent_weights);
    }
  }
  return check_float_operands(graph, node, matrices);
}

void lower(Builder& builder, const Node& node) {
  const auto& attributes = node.get<Recurrent>();
  const bool merges = is_bidirectional(node.op) && attributes.merge_outputs;
  const Shape& merged = builder.graph().output_of(node).shape;
  std::vector<CopySource> halves;
  for (int direction = 0; direction < directions_of(node); ++direction) {
    const RecurrentPass pass = recurrent_pass(node.op, attributes, direction);
    TensorId y = node.outputs[pass.y];
    if (merges) {
      const int32_t width = builder.graph().input_of(node, pass.states).shape.back();
      const Shape half{merged[0], merged[1], width};
      y = builder.temporary(DType::kFloat32, half);
      halves.push_back({y, {corner_box(half, merged)}});
      if (pass.is_backward) halves.back().boxes[0].to_offset = merged.back() - width;
    }
    builder.add(std::make_unique<FloatCellLayer>(builder, node, pass, y));
  }
  if (merges) add_copies(builder, std::move(halves), node.outputs[0], sizeof(float));
  clear_working_memory(builder, node);
}

constexpr Lowering kLowerings[] = {
    {Op::kBidirectionalSequenceLstm, check, lower},
    {Op::kBidirectionalSequenceRnn, check, lower},
    {Op::kLstm, check, lower},
    {Op::kRnn, check, lower},
    {Op::kUnidirectionalSequenceLstm, check, lower},
    {Op::kUnidirectionalSequenceRnn, check, lower},
};

}  // namespace

std::span<const Lowering> float_cell_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
