#pragma once

#include <cstdint>

#include "runtime/ops/attributes.h"

namespace linnet::cpu {

struct CellActivation {
  Activation kind;
  // Of those that clamp.
  float min;
  float max;
};

// The terms of a gate, for one batch and step. Each has an element per cell, and null means none.
struct GateTerms {
  const float* from_input;
  // The product with the state, unless its weights are diagonal. It is overwritten.
  float* from_state;
  const float* from_auxiliary;
  const float* diagonal;
  const float* peephole;
  // With normalization, the bias comes after it.
  const float* normalization;
  const float* bias;
};

struct CellStep {
  // An LSTM's input, forget, cell and output gates. Without the first, it is one less the second.
  // An RNN has only the first.
  GateTerms gates[4];
  const float* state;
  float* memory;
  float* output;
  int cells;
  float memory_limit;
  CellActivation activation;
};

// y[unit] = activation(bias[unit] + weights[unit] . history[unit])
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
