// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/ops/attributes.h"

namespace linnet {

// The inputs of an LSTM. TFLite has the same order.
enum LstmInput : int {
  kLstmX = 0,
  kLstmInputWeights = 1,      // Four: the input, forget, cell and output gates.
  kLstmRecurrentWeights = 5,  // Four.
  kLstmPeepholeWeights = 9,   // Three: the input, forget and output gates.
  kLstmGateBiases = 12,       // Four.
  kLstmProjectionWeights = 16,
  kLstmProjectionBias = 17,
  kLstmOutputState = 18,
  kLstmCellState = 19,
  kLstmNormalizationWeights = 20,  // Four.
  kLstmInputCount = 24,
};

struct Recurrent {
  Activation activation = Activation::kTanh;
  float cell_clip = 0;
  float projection_clip = 0;
  bool time_major = false;
  bool merge_outputs = false;
  bool asymmetric_inputs = false;  // How dynamic-range arithmetic quantizes activations.
  // Set by the shape rule: an auxiliary input without weights is the backward pass's only input.
  bool backward_reads_auxiliary = false;
  // Integer LSTMs: the scales of the four gates before layer normalization, if there is any, and
  // the encoding of the hidden state.
  float gate_scales[4] = {};
  float hidden_scale = 0;
  int32_t hidden_zero_point = 0;
};

struct Svdf {
  int32_t rank = 1;
  Activation activation = Activation::kNone;
  bool asymmetric_inputs = false;
};

struct LshProjection {
  enum class Kind : int32_t { kSparseDeprecated = 1, kDense, kSparse };
  Kind kind = Kind::kDense;
};

struct Multinomial {
  int32_t samples = 1;
};

// If both are 0, the random numbers differ from run to run.
struct Seeds {
  int64_t first = 0;
  int64_t second = 0;
};

}  // namespace linnet
