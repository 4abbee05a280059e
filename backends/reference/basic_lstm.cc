// SPDX-License-Identifier: Apache-2.0

// BASIC_LSTM and QUANTIZED_16BIT_LSTM, whose gates all come from one GEMM on the concatenation of
// the input and the previous output.

#include <cmath>

#include "backends/reference/cell_arithmetic.h"
#include "backends/reference/recurrent_cell.h"
#include "runtime/arithmetic/quantization.h"

namespace linnet::reference {
namespace {

// The order of the gates in the weights of TFLite's basic LSTM.
constexpr LstmGate kBasicGates[] = {kInputGate, kCellGate, kForgetGate, kOutputGate};

// Puts each row of `b` after the same row of `a`.
template <typename T>
std::span<const T> concatenate_rows(Call& call, const View& a, std::span<const T> a_values,
                                    const View& b, std::span<const T> b_values) {
  const int64_t a_width = a.shape().back();
  const int64_t b_width = b.shape().back();
  const std::span<T> joined = call.scratch<T>(a.size() + b.size());
  T* next = joined.data();
  for (int64_t row = 0; row < a.shape()[0]; ++row) {
    next = std::copy_n(a_values.data() + row * a_width, a_width, next);
    next = std::copy_n(b_values.data() + row * b_width, b_width, next);
  }
  return joined;
}

std::span<const int32_t> concatenate_integers(Call& call, const View& a, const View& b) {
  return concatenate_rows(call, a, call.centred_integers(a), b, call.centred_integers(b));
}

int16_t integer_gate(const int32_t* weights, const int32_t* joined, int64_t width, const View& bias,
                     int64_t row) {
  const int64_t sum = integer_dot(weights + row * width, joined, width) + bias.integer(row);
  const Multiplier multiplier = Multiplier::from(bias.scale() / kGateScale);
  return saturate_to_int16(rescale(sum, multiplier));
}

// Multiplies x by a Q0.15 fraction, with rounding. The result has x's format.
int32_t fraction_of(int32_t fraction, int32_t x) { return (fraction * x + (1 << 14)) >> 15; }

// Computes one cell's new state, which has four integer bits, and its uint8 output, from its gates.
void update_integer_cell(const int16_t (&gates)[kGateCount], const View& old_cell_state,
                         const View& cell_state, const View& y, int64_t at) {
  const int32_t added = fraction_of(fixed_sigmoid(gates[kInputGate]), fixed_tanh(gates[kCellGate]));
  const int32_t kept = fraction_of(fixed_sigmoid(gates[kForgetGate]),
                                   static_cast<int32_t>(old_cell_state.integer(at)));
  const int16_t state = saturate_to_int16(rounding_shift_right(added, 4) + kept);
  const int32_t output =
      fraction_of(fixed_sigmoid(gates[kOutputGate]), fixed_tanh(saturate_to_int16(2 * state)));
  cell_state.set_integer(at, state);
  y.set_integer(at, std::clamp(rounding_shift_right(output, 8) + 128, 0, UINT8_MAX));
}

void basic_integer_lstm(Call& call) {
  const View y = call.output(0);
  const int64_t cells = y.shape()[1];
  const int64_t width = call.output(2).shape()[1];
  const std::span<const int32_t> weights = call.centred_integers(call.input(kBasicWeights));
  const std::span<const int32_t> joined =
      concatenate_integers(call, call.input(kBasicX), call.input(kBasicOutputState));
  for (int64_t i = 0; i < std::ssize(joined); ++i) call.output(2).set_integer(i, joined[i] + 128);
  for (int64_t at = 0; at < y.size(); ++at) {
    const int64_t batch = at / cells;
    int16_t gates[kGateCount];
    for (int place = 0; place < kGateCount; ++place) {
      const int64_t row = place * cells + at % cells;
      const int16_t gate =
          integer_gate(weights.data(), &joined[batch * width], width, call.input(kBasicBias), row);
      gates[kBasicGates[place]] = gate;
      call.output(3).set_integer(batch * kGateCount * cells + row, gate);
    }
    update_integer_cell(gates, call.input(kBasicCellState), call.output(1), y, at);
  }
}

void basic_float_lstm(Call& call) {
  const View x = call.input(kBasicX);
  const View last_y = call.input(kBasicOutputState);
  const int64_t cells = last_y.shape()[1];
  const int64_t width = call.output(2).shape()[1];
  const FloatMatrix weights(call, kBasicWeights, false);
  const std::span<const float> bias = call.reals(call.input(kBasicBias));
  const std::span<const float> joined =
      concatenate_rows(call, x, call.reals(x), last_y, call.reals(last_y));
  for (int64_t i = 0; i < std::ssize(joined); ++i) call.output(2).set_real(i, joined[i]);
  const std::span<float> sums = call.scratch<float>(std::ssize(bias));
  for (int64_t batch = 0; batch < x.shape()[0]; ++batch) {
    std::copy(bias.begin(), bias.end(), sums.begin());
    weights.accumulate(&joined[batch * width], sums);
    for (int64_t cell = 0; cell < cells; ++cell) {
      float gates[kGateCount];
      for (int place = 0; place < kGateCount; ++place) {
        const int64_t row = place * cells + cell;
        const LstmGate gate = kBasicGates[place];
        gates[gate] =
            activate(gate == kCellGate ? Activation::kTanh : Activation::kSigmoid, sums[row]);
        call.output(3).set_real(batch * kGateCount * cells + row, sums[row]);
      }
      const int64_t at = batch * cells + cell;
      const double cell_state = gates[kInputGate] * gates[kCellGate] +
                                gates[kForgetGate] * call.input(kBasicCellState).real(at);
      call.output(1).set_real(at, cell_state);
      call.output(0).set_real(at, gates[kOutputGate] * std::tanh(cell_state));
    }
  }
}

}  // namespace

Status basic_lstm(Call& call) {
  if (is_float(call.input(kBasicX).type())) {
    basic_float_lstm(call);
  } else {
    basic_integer_lstm(call);
  }
  return {};
}

// Android concatenates the weights as (recurrent, input), yet the activations as (input, previous
// output). Its conformance tests and TFLite's NNAPI delegate both rely on that.
Status lstm16(Call& call) {
  const View y = call.output(1);
  const int64_t cells = y.shape()[1];
  const int64_t width = cells + call.input(kLstmX).shape()[1];
  const std::span<const int32_t> joined =
      concatenate_integers(call, call.input(kLstmX), call.input(kLstm16OutputState));
  std::span<const int32_t> weights[kGateCount];
  for (int gate = 0; gate < kGateCount; ++gate) {
    weights[gate] = concatenate_integers(call, call.input(kLstmRecurrentWeights + gate),
                                         call.input(kLstmInputWeights + gate));
  }
  for (int64_t at = 0; at < y.size(); ++at) {
    int16_t gates[kGateCount];
    for (int gate = 0; gate < kGateCount; ++gate) {
      gates[gate] = integer_gate(weights[gate].data(), &joined[at / cells * width], width,
                                 call.input(kLstm16Biases + gate), at % cells);
    }
    update_integer_cell(gates, call.input(kLstm16CellState), call.output(0), y, at);
  }
  return {};
}

}  // namespace linnet::reference
