// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>

#include "runtime/ops/attributes.h"

namespace linnet::cpu {

struct CellActivation {
  Activation kind;
  // The bounds, if the activation is a clamp.
  float min;
  float max;
};

// The terms of a gate, for one batch and time step. Each has an element per cell, or is null.
struct GateTerms {
  const float* from_input;
  // The recurrent GEMM's result, unless the recurrent weights are diagonal. It is overwritten.
  float* from_state;
  const float* from_auxiliary;
  const float* diagonal;
  const float* peephole;
  // With layer normalization, the bias is added after normalizing.
  const float* normalization;
  const float* bias;
};

struct CellStep {
  // An LSTM's input, forget, cell and output gates. Without an input gate (CIFG), its value is 1
  // minus the forget gate's. An RNN has only the first.
  GateTerms gates[4];
  const float* state;
  float* cell_state;
  float* output;
  int cells;
  float cell_clip;
  CellActivation activation;
};

// SVDF's filter over time: y[unit] = activation(bias[unit] + weights[unit] . history[unit])
struct TimeFilter {
  const float* weights;
  const float* history;
  const float* bias;
  float* y;
  int64_t units;
  int64_t taps;
  CellActivation activation;
};

struct RecurrentKernels {
  void (*lstm_step)(const CellStep& step);
  void (*rnn_step)(const CellStep& step);
  void (*filter_in_time)(const TimeFilter& filter);
};

}  // namespace linnet::cpu
