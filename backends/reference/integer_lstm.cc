// SPDX-License-Identifier: Apache-2.0

// The LSTM with int8 weights, int8 or int16 activations, and int16 gates and cell state.

#include <cmath>

#include "backends/reference/cell_arithmetic.h"
#include "backends/reference/recurrent_cell.h"
#include "runtime/arithmetic/quantization.h"

namespace linnet::reference {
namespace {

// The stored value that a threshold stands for, or 0 for no clipping.
int32_t clip_limit(float threshold, const View& tensor) {
  return static_cast<int32_t>(saturate(threshold / tensor.scale(), range_of(tensor.type())));
}

void normalize(const Call& call, int weights_input, int bias_input, std::span<int16_t> values) {
  const View weights = call.input(weights_input);
  const GateNormalization normalization(values, weights.scale());
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    values[i] = normalization(values[i], weights.integer(i), integer_bias(call, bias_input, i));
  }
}

class IntegerLstmCell final : public Cell {
 public:
  IntegerLstmCell(Call& call, const RecurrentPass& pass)
      : call_(call),
        pass_(pass),
        attributes_(call.get<Recurrent>()),
        x_(call.input(pass.x)),
        output_(call.input(pass.states)),
        cell_state_(call.input(pass.states + 1)),
        cell_exponent_(static_cast<int>(std::lround(std::log2(cell_state_.scale())))),
        centred_x_(call.centred_integers(x_)),
        hidden_(call.scratch<int32_t>(cell_state_.shape().back())),
        states_{call.scratch<int32_t>(output_.shape().back()),
                call.scratch<int32_t>(cell_state_.shape().back())} {
    for (std::span<int16_t>& gate : gates_) gate = call.scratch<int16_t>(std::ssize(hidden_));
  }

  void load_state(int state, const View& from, int64_t at) override {
    for (int32_t& value : states_[state]) value = static_cast<int32_t>(from.integer(at++));
  }
  void store_state(int state, const View& to, int64_t at) const override {
    for (const int32_t value : states_[state]) to.set_integer(at++, value);
  }

  void step(int64_t row) override {
    const std::span<int32_t> cell_state = states_[1];
    const bool is_coupled = !is_given(call_, kLstmInputWeights);
    const int16_t* forget_gate = evaluate(kForgetGate, row);
    const int16_t* input_gate = is_coupled ? nullptr : evaluate(kInputGate, row);
    const int16_t* cell_gate = evaluate(kCellGate, row);
    const int32_t limit = clip_limit(attributes_.cell_clip, cell_state_);
    for (size_t i = 0; i < cell_state.size(); ++i) {
      const int32_t input_share = is_coupled ? INT16_MAX - forget_gate[i] : input_gate[i];
      const int32_t kept = rounding_shift_right(forget_gate[i] * cell_state[i], 15);
      const int32_t added = rounding_shift_right(input_share * cell_gate[i], 30 + cell_exponent_);
      cell_state[i] = clip(saturate_to_int16(kept + added), limit);
    }
    const int16_t* output_gate = evaluate(kOutputGate, row);
    if (is_given(call_, kLstmProjectionWeights)) {
      // Android and TFLite both give this inner tensor the opposite of its zero point.
      emit_hidden(output_gate, -attributes_.hidden_zero_point, hidden_);
      project(-attributes_.hidden_zero_point);
    } else {
      emit_hidden(output_gate, attributes_.hidden_zero_point, states_[0]);
    }
  }

 private:
  int64_t rescale_sum(int64_t sum, Multiplier multiplier) const {
    return x_.type() == DType::kInt16 ? multiply_wide(sum, multiplier) : rescale(sum, multiplier);
  }

  int32_t saturate_activation(int64_t x) const {
    const IntegerRange range = range_of(x_.type());
    return static_cast<int32_t>(std::clamp(x, range.min, range.max));
  }

  // Adds weights * x + bias to a gate, rounding and saturating it.
  void accumulate(const View& weights, const int32_t* x, float x_scale, int32_t x_zero_point,
                  int bias_input, float gate_scale, std::span<int16_t> gate) const {
    const Multiplier multiplier = Multiplier::from(weights.scale() * x_scale / gate_scale);
    const int64_t columns = weights.shape().back();
    for (int64_t i = 0; i < std::ssize(gate); ++i) {
      const int64_t sum = integer_dot(weights.as<int8_t>() + i * columns, x, columns, x_zero_point);
      gate[i] = saturate_to_int16(
          gate[i] + rescale_sum(sum + integer_bias(call_, bias_input, i), multiplier));
    }
  }

  void add_peephole(const View& weights, float gate_scale, std::span<int16_t> gate) const {
    const Multiplier multiplier =
        Multiplier::from(std::ldexp(weights.scale(), cell_exponent_) / gate_scale);
    for (size_t i = 0; i < gate.size(); ++i) {
      const int64_t product = multiply(weights.as<int16_t>()[i] * states_[1][i], multiplier);
      gate[i] = saturate_to_int16(gate[i] + product);
    }
  }

  const int16_t* evaluate(LstmGate which, int64_t row) {
    const int index = which;
    const std::span<int16_t> gate = gates_[index];
    const int normalization = pass_.normalization_weights + index;
    const int bias = kLstmGateBiases + index;
    const bool normalizes = is_given(call_, normalization);
    const float scale = normalizes ? attributes_.gate_scales[index] : kGateScale;
    std::fill(gate.begin(), gate.end(), 0);
    accumulate(call_.input(kLstmInputWeights + index), &centred_x_[row * x_.shape().back()],
               x_.scale(), 0, normalizes ? kNoOperand : bias, scale, gate);
    accumulate(call_.input(kLstmRecurrentWeights + index), states_[0].data(), output_.scale(),
               output_.zero_point(), kNoOperand, scale, gate);
    const int peephole = pass_.peephole_weights(index);
    if (is_given(call_, peephole)) add_peephole(call_.input(peephole), scale, gate);
    if (normalizes) normalize(call_, normalization, bias, gate);
    for (int16_t& value : gate) {
      value = which == kCellGate ? fixed_tanh(value) : fixed_sigmoid(value);
    }
    return gate.data();
  }

  void emit_hidden(const int16_t* output_gate, int32_t zero_point,
                   std::span<int32_t> hidden) const {
    const Multiplier multiplier = Multiplier::from(0x1p-30F / attributes_.hidden_scale);
    for (size_t i = 0; i < hidden.size(); ++i) {
      const int32_t squashed = fixed_tanh(static_cast<int16_t>(states_[1][i]), 15 + cell_exponent_);
      hidden[i] = saturate_activation(int64_t{multiply(output_gate[i] * squashed, multiplier)} +
                                      zero_point);
    }
  }

  void project(int32_t hidden_zero_point) {
    const View weights = call_.input(kLstmProjectionWeights);
    const Multiplier multiplier =
        Multiplier::from(weights.scale() * attributes_.hidden_scale / output_.scale());
    const int32_t limit = clip_limit(attributes_.projection_clip, output_);
    const int64_t cells = std::ssize(hidden_);
    for (int64_t i = 0; i < std::ssize(states_[0]); ++i) {
      const int64_t sum =
          integer_dot(weights.as<int8_t>() + i * cells, hidden_.data(), cells, hidden_zero_point) +
          integer_bias(call_, kLstmProjectionBias, i);
      states_[0][i] =
          clip(saturate_activation(rescale_sum(sum, multiplier) + output_.zero_point()), limit);
    }
  }

  const Call& call_;
  const RecurrentPass& pass_;
  const Recurrent& attributes_;
  View x_;
  View output_;
  View cell_state_;
  int cell_exponent_;
  std::span<const int32_t> centred_x_;
  std::span<int32_t> hidden_;
  std::span<int32_t> states_[2];  // As stored.
  std::span<int16_t> gates_[kGateCount];
};

}  // namespace

void run_integer_lstm(Call& call, const RecurrentPass& pass) {
  IntegerLstmCell cell(call, pass);
  run_pass(call, pass, cell, 2);
}

}  // namespace linnet::reference
