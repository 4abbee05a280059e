// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/kernels/recurrent.h"
#include "backends/cpu/layers/filter.h"
#include "runtime/ops/recurrent_layout.h"

// What the recurrent layers share.

namespace linnet::cpu {

// Where the time steps of each batch lie among the rows of a node's input and output.
struct Sequence {
  Sequence(const Graph& graph, const Node& node, bool is_backward);

  // `time` counts in the order in which the steps are taken.
  int64_t row(int64_t batch, int64_t time) const {
    return first_row + batch * rows_per_batch + time * rows_per_step;
  }

  int64_t batches;
  int64_t steps;
  int64_t first_row;
  int64_t rows_per_batch;
  int64_t rows_per_step;
};

// An optional input that is omitted or empty is not given.
inline bool is_given(const Graph& graph, const Node& node, int index) {
  return node.has_input(index) && graph.input_of(node, index).shape.elements() != 0;
}

// Refuses an empty input.
Status check_sequence(const Graph& graph, const Node& node);
// Accepts float32 throughout, or with constant int8 weights. All matrices must have one type.
Status check_float_operands(const Graph& graph, const Node& node, std::span<const int> matrices);

// The results of all steps, and then the final states if the node gives them.
std::vector<TensorId> outputs_of(const Node& node, const RecurrentPass& pass, int state_count);
// NNAPI's LSTM has the caller provide working memory as its first output.
void clear_working_memory(Builder& builder, const Node& node);

// The Filter for float rows, whose weights are the node's input number `matrix`.
Filter cell_filter(Builder& builder, const Node& node, int matrix, TensorId bias,
                   bool has_asymmetric_inputs);
CellActivation cell_activation(Activation activation);

}  // namespace linnet::cpu
