// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstddef>

#include "runtime/ops/op.h"
#include "runtime/ops/recurrent_attributes.h"

// Where each LSTM and RNN keeps its operands, so that one rule and one kernel serve them all.

namespace linnet {

// An operand index past those of every operation, so that it and its successors read as omitted.
constexpr int kNoOperand = 64;

// The order of an LSTM's groups of four operands.
enum LstmGate : int { kInputGate, kForgetGate, kCellGate, kOutputGate, kGateCount };

// The inputs of an RNN.
enum RnnInput : int { kRnnX, kRnnWeights, kRnnRecurrentWeights, kRnnBias, kRnnState };

// The inputs of QUANTIZED_16BIT_LSTM that are not where LstmInput has them.
enum Lstm16Input : int { kLstm16Biases = 9, kLstm16CellState = 13, kLstm16OutputState };

enum BasicLstmInput : int {
  kBasicX,
  kBasicOutputState,
  kBasicWeights,
  kBasicBias,
  kBasicCellState,
};

enum SvdfInput : int { kSvdfX, kSvdfFeatureWeights, kSvdfTimeWeights, kSvdfBias, kSvdfState };

// The operand indices of one pass over a sequence. A group is named by its first operand.
struct RecurrentPass {
  bool is_backward = false;
  int x = 0;
  // Added to the LstmInput or RnnInput of a weight or bias.
  int weights_offset = 0;
  int auxiliary_x = kNoOperand;
  int auxiliary_weights = kNoOperand;
  int normalization_weights = kNoOperand;
  int states = 0;  // The output state, then an LSTM's cell state.
  int y = 0;
  int final_states = 0;  // Outputs that a sequence operation may leave off.

  int weights(int input) const { return weights_offset + input; }
  int peephole_weights(int gate) const {
    if (gate == kCellGate) return kNoOperand;
    return weights(kLstmPeepholeWeights) + (gate == kOutputGate ? 2 : gate);
  }
};

inline bool is_bidirectional(Op op) {
  return op == Op::kBidirectionalSequenceLstm || op == Op::kBidirectionalSequenceRnn;
}

// Direction 0 is forward and 1 backward.
RecurrentPass recurrent_pass(Op op, const Recurrent& attributes, int direction);

}  // namespace linnet
