// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/recurrent.h"

#include "backends/cpu/layers/copy.h"
#include "backends/cpu/layers/wide_sums.h"
#include "runtime/arithmetic/quantization.h"

namespace linnet::cpu {

Sequence::Sequence(const Graph& graph, const Node& node, bool is_backward) {
  const Shape& x = graph.input_of(node, 0).shape;
  const bool is_time_major = x.rank() == 3 && node.get<Recurrent>().time_major;
  batches = x[is_time_major ? 1 : 0];
  steps = x.rank() == 3 ? x[is_time_major ? 0 : 1] : 1;
  rows_per_batch = is_time_major ? 1 : steps;
  rows_per_step = is_time_major ? batches : 1;
  first_row = is_backward ? (steps - 1) * rows_per_step : 0;
  if (is_backward) rows_per_step = -rows_per_step;
}

Status check_sequence(const Graph& graph, const Node& node) {
  return is_given(graph, node, 0) ? Status() : unsupported("the input is empty");
}

Status check_float_operands(const Graph& graph, const Node& node, std::span<const int> matrices) {
  for (int index = 0; index < std::ssize(node.inputs); ++index) {
    if (!is_given(graph, node, index)) continue;
    const Tensor& tensor = graph.input_of(node, index);
    const bool is_weights = index > 0 && tensor.type == DType::kInt8 && tensor.is_constant();
    if (tensor.type != DType::kFloat32 && !is_weights) {
      return unsupported("there is no tuned recurrent layer for input ", index, " of ",
                         tensor.type);
    }
  }
  for (const TensorId id : node.outputs) {
    if (const DType type = graph.tensors[id].type; type != DType::kFloat32) {
      return unsupported("there is no tuned recurrent layer that gives ", type);
    }
  }
  std::optional<DType> common;
  for (const int index : matrices) {
    if (!is_given(graph, node, index)) continue;
    const Tensor& weights = graph.input_of(node, index);
    if (std::exchange(common, weights.type).value_or(weights.type) != weights.type) {
      return unsupported("there is no tuned recurrent layer with matrices of two types");
    }
    if (!is_float(weights.type) &&
        sums_may_wrap(graph.input_of(node, 0), weights, weights.shape.back(), nullptr)) {
      return unsupported("a gate's sums could overflow 32 bits");
    }
  }
  return check_sequence(graph, node);
}

std::vector<TensorId> outputs_of(const Node& node, const RecurrentPass& pass, int state_count) {
  std::vector<TensorId> outputs = {node.outputs[pass.y]};
  if (pass.final_states < std::ssize(node.outputs)) {
    const auto first = node.outputs.begin() + pass.final_states;
    outputs.insert(outputs.end(), first, first + state_count);
  }
  return outputs;
}

void clear_working_memory(Builder& builder, const Node& node) {
  if (node.op != Op::kLstm) return;
  const int64_t zero = storage_offset(builder.graph().output_of(node).type);
  add_fill(builder, builder.constant(constant_tensor(DType::kInt64, {1}, &zero)), node.outputs[0]);
}

Filter cell_filter(Builder& builder, const Node& node, int matrix, TensorId bias,
                   bool has_asymmetric_inputs) {
  const Tensor& weights = builder.graph().input_of(node, matrix);
  Filter filter{.weights = node.inputs[matrix],
                .encoding = {.type = weights.type},
                .has_asymmetric_inputs = has_asymmetric_inputs,
                .bias = bias};
  if (filter.is_quantized()) use_dynamic_range(builder, filter, weights, weights.shape[0]);
  return filter;
}

CellActivation cell_activation(Activation activation) {
  const RealRange range = activation_range(activation);
  return {activation, range.min, range.max};
}

}  // namespace linnet::cpu
