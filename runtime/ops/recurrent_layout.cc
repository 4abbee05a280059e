// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/recurrent_layout.h"

namespace linnet {
namespace {

RecurrentPass bidirectional_pass(Op op, const Recurrent& attributes, int direction) {
  const int y_count = attributes.merge_outputs ? 1 : 2;
  RecurrentPass pass{.is_backward = direction == 1, .y = direction * (y_count - 1)};
  if (op == Op::kBidirectionalSequenceLstm) {
    pass.weights_offset = 17 * direction;
    pass.states = 35 + 2 * direction;
    pass.auxiliary_x = 39;
    pass.auxiliary_weights = 40 + kGateCount * direction;
    pass.normalization_weights = 48 + kGateCount * direction;
    pass.final_states = y_count + 2 * direction;
  } else {
    pass.weights_offset = 4 * direction;
    pass.states = pass.weights(kRnnState);
    pass.auxiliary_x = 9;
    pass.auxiliary_weights = 10 + direction;
    pass.final_states = y_count + direction;
  }
  if (pass.is_backward && attributes.backward_reads_auxiliary) pass.x = pass.auxiliary_x;
  return pass;
}

RecurrentPass lstm_pass(int y, int final_states) {
  return {.normalization_weights = kLstmNormalizationWeights,
          .states = kLstmOutputState,
          .y = y,
          .final_states = final_states};
}

}  // namespace

RecurrentPass recurrent_pass(Op op, const Recurrent& attributes, int direction) {
  switch (op) {
    case Op::kLstm:
      return lstm_pass(3, 1);
    case Op::kQuantizedLstm:
      return lstm_pass(2, 0);
    case Op::kUnidirectionalSequenceLstm:
      return lstm_pass(0, 1);
    case Op::kRnn:
      return {.states = kRnnState, .y = 1, .final_states = 0};
    case Op::kUnidirectionalSequenceRnn:
      return {.states = kRnnState, .y = 0, .final_states = 1};
    default:
      return bidirectional_pass(op, attributes, direction);
  }
}

}  // namespace linnet
