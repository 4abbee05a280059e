// SPDX-License-Identifier: Apache-2.0

#include <cmath>

#include "backends/reference/cell_arithmetic.h"
#include "backends/reference/recurrent_cell.h"

namespace linnet::reference {
namespace {

// A limit of 0 means none.
float clip(float x, float limit) { return limit > 0 ? std::clamp(x, -limit, limit) : x; }

void start_from(std::span<const float> bias, std::span<float> sums) {
  std::fill(sums.begin(), sums.end(), 0.0F);
  std::copy(bias.begin(), bias.end(), sums.begin());
}

// Gives the values mean 0 and variance 1, then scales and shifts each.
void normalize(std::span<float> values, std::span<const float> weights,
               std::span<const float> bias) {
  constexpr double kLeastVariance = 1e-8;
  const auto count = static_cast<double>(values.size());
  double mean = 0;
  for (const float value : values) mean += value;
  mean /= count;
  double squares = 0;
  for (const float value : values) squares += (value - mean) * (value - mean);
  const double deviation = std::sqrt(squares / count + kLeastVariance);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<float>((values[i] - mean) / deviation * weights[i] + bias[i]);
  }
}

class RnnCell final : public FloatCell {
 public:
  RnnCell(Call& call, const RecurrentPass& pass)
      : FloatCell(call, pass, 1),
        weights_(call, pass.weights(kRnnWeights), attributes_.asymmetric_inputs),
        auxiliary_weights_(call, pass.auxiliary_weights, attributes_.asymmetric_inputs),
        recurrent_weights_(call, pass.weights(kRnnRecurrentWeights), attributes_.asymmetric_inputs),
        bias_(optional_reals(call, pass.weights(kRnnBias))),
        sums_(call.scratch<float>(std::ssize(bias_))) {}

  void step(int64_t row) override {
    const std::span<float> state = states_[0];
    start_from(bias_, sums_);
    weights_.accumulate(x_row(row), sums_);
    auxiliary_weights_.accumulate(auxiliary_row(row), sums_);
    recurrent_weights_.accumulate(state.data(), sums_);
    for (size_t i = 0; i < state.size(); ++i) state[i] = activate(attributes_.activation, sums_[i]);
  }

 private:
  FloatMatrix weights_;
  FloatMatrix auxiliary_weights_;
  FloatMatrix recurrent_weights_;
  std::span<const float> bias_;
  std::span<float> sums_;
};

class FloatLstmCell final : public FloatCell {
 public:
  FloatLstmCell(Call& call, const RecurrentPass& pass)
      : FloatCell(call, pass, 2),
        projection_(call, pass.weights(kLstmProjectionWeights), attributes_.asymmetric_inputs),
        projection_bias_(optional_reals(call, pass.weights(kLstmProjectionBias))),
        hidden_(call.scratch<float>(std::ssize(states_[1]))) {
    const auto matrix = [&](int index) {
      return FloatMatrix(call, index, attributes_.asymmetric_inputs);
    };
    for (int gate = 0; gate < kGateCount; ++gate) {
      gates_[gate] = {.weights = matrix(pass.weights(kLstmInputWeights + gate)),
                      .auxiliary_weights = matrix(pass.auxiliary_weights + gate),
                      .recurrent_weights = matrix(pass.weights(kLstmRecurrentWeights + gate)),
                      .peephole_weights = matrix(pass.peephole_weights(gate)),
                      .normalization = optional_reals(call, pass.normalization_weights + gate),
                      .bias = optional_reals(call, pass.weights(kLstmGateBiases + gate)),
                      .values = call.scratch<float>(std::ssize(hidden_))};
    }
  }

  void step(int64_t row) override {
    const std::span<float> output = states_[0];
    const std::span<float> cell_state = states_[1];
    const bool is_coupled = !gates_[kInputGate].weights.is_given();
    const float* forget_gate = evaluate(kForgetGate, Activation::kSigmoid, row);
    const float* input_gate =
        is_coupled ? nullptr : evaluate(kInputGate, Activation::kSigmoid, row);
    const float* cell_gate = evaluate(kCellGate, attributes_.activation, row);
    for (size_t i = 0; i < cell_state.size(); ++i) {
      const float input_share = is_coupled ? 1 - forget_gate[i] : input_gate[i];
      cell_state[i] =
          clip(forget_gate[i] * cell_state[i] + input_share * cell_gate[i], attributes_.cell_clip);
    }
    // The output gate's peephole sees the new cell state.
    const float* output_gate = evaluate(kOutputGate, Activation::kSigmoid, row);
    for (size_t i = 0; i < cell_state.size(); ++i) {
      hidden_[i] = output_gate[i] * activate(attributes_.activation, cell_state[i]);
    }
    if (!projection_.is_given()) {
      std::copy(hidden_.begin(), hidden_.end(), output.begin());
      return;
    }
    start_from(projection_bias_, output);
    projection_.accumulate(hidden_.data(), output);
    for (float& value : output) value = clip(value, attributes_.projection_clip);
  }

 private:
  struct Gate {
    FloatMatrix weights;
    FloatMatrix auxiliary_weights;
    FloatMatrix recurrent_weights;
    FloatMatrix peephole_weights;
    std::span<const float> normalization;
    std::span<const float> bias;
    std::span<float> values;
  };

  const float* evaluate(LstmGate which, Activation activation, int64_t row) {
    const Gate& gate = gates_[which];
    const bool normalizes = !gate.normalization.empty();
    start_from(normalizes ? std::span<const float>() : gate.bias, gate.values);
    gate.weights.accumulate(x_row(row), gate.values);
    gate.auxiliary_weights.accumulate(auxiliary_row(row), gate.values);
    gate.recurrent_weights.accumulate(states_[0].data(), gate.values);
    gate.peephole_weights.accumulate(states_[1].data(), gate.values);
    if (normalizes) normalize(gate.values, gate.normalization, gate.bias);
    for (float& value : gate.values) value = activate(activation, value);
    return gate.values.data();
  }

  Gate gates_[kGateCount];
  FloatMatrix projection_;
  std::span<const float> projection_bias_;
  std::span<float> hidden_;
};

}  // namespace

FloatCell::FloatCell(Call& call, const RecurrentPass& pass, int state_count)
    : attributes_(call.get<Recurrent>()),
      x_(call.reals(call.input(pass.x))),
      auxiliary_(optional_reals(call, pass.auxiliary_x)),
      x_width_(call.input(pass.x).shape().back()) {
  if (!auxiliary_.empty()) auxiliary_width_ = call.input(pass.auxiliary_x).shape().back();
  for (int state = 0; state < state_count; ++state) {
    states_[state] = call.scratch<float>(call.input(pass.states + state).shape().back());
  }
}

void FloatCell::load_state(int state, const View& from, int64_t at) {
  for (float& value : states_[state]) value = static_cast<float>(from.real(at++));
}

void FloatCell::store_state(int state, const View& to, int64_t at) const {
  for (const float value : states_[state]) to.set_real(at++, value);
}

void run_float_lstm(Call& call, const RecurrentPass& pass) {
  FloatLstmCell cell(call, pass);
  run_pass(call, pass, cell, 2);
}

void run_rnn(Call& call, const RecurrentPass& pass) {
  RnnCell cell(call, pass);
  run_pass(call, pass, cell, 1);
}

}  // namespace linnet::reference
