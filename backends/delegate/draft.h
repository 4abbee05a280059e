// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <algorithm>

#include "backends/delegate/operators.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/attributes.h"
#include "tensorflow/lite/builtin_ops.h"
#include "tensorflow/lite/c/builtin_op_data.h"

namespace linnet::delegate {

// A node that is being translated into a TFLite operator. `op` starts with the node's own operands.
// `before` and `after` take any further operators that it needs.
struct Draft {
  Graph& graph;
  const Node& node;
  Operator op;
  std::vector<Operator> before = {};
  std::vector<Operator> after = {};

  // Invalid once another tensor is added.
  const Tensor& input(size_t index = 0) const { return graph.input_of(node, index); }
  const Tensor& output() const { return graph.output_of(node); }

  template <typename Params>
  Status set(const Params& params, int version = 1) {
    op.params = std::make_shared<Params>(params);
    op.version = version;
    return {};
  }

  TensorId add_zeros(DType type, const Shape& shape) const {
    Tensor tensor{.type = type, .shape = shape};
    // Some delegates read a list of dimensions as if the rank were always 4.
    const size_t bytes = std::max(tensor.bytes(), 8 * sizeof(int32_t));
    const std::shared_ptr<void> data = allocate_constant(bytes);
    std::memset(data.get(), 0, bytes);
    tensor.data = data;
    return graph.add(std::move(tensor));
  }
  TensorId add_ints(std::span<const int32_t> values, const Shape& shape) const {
    const TensorId id = add_zeros(DType::kInt32, shape);
    std::copy(values.begin(), values.end(),
              const_cast<int32_t*>(graph.tensors[id].values<int32_t>()));
    return id;
  }
  TensorId add_list(std::span<const int32_t> values) const {
    return add_ints(values, {static_cast<int32_t>(values.size())});
  }
  TensorId add_scalar(int32_t value) const { return add_ints({&value, 1}, {}); }
  TensorId add_like(TensorId id, const Shape& shape) const {
    const Tensor& model = graph.tensors[id];
    return graph.add({.type = model.type, .shape = shape, .quantization = model.quantization});
  }

  Operator reshape(TensorId from, TensorId to) const {
    const Shape shape = graph.tensors[to].shape;
    auto params = std::make_shared<TfLiteReshapeParams>();
    if (shape.rank() <= std::ssize(params->shape)) {
      std::copy(shape.begin(), shape.end(), params->shape);
      params->num_dimensions = shape.rank();
    }
    return {.code = kTfLiteBuiltinReshape,
            .inputs = {from, add_list(shape)},
            .outputs = {to},
            .params = std::move(params)};
  }
  // Declares the shape that TFLite gives the result. If the node's output has another, a RESHAPE
  // follows.
  void yields(const Shape& shape) {
    if (shape == output().shape) return;
    op.outputs[0] = add_like(node.outputs[0], shape);
    after.push_back(reshape(op.outputs[0], node.outputs[0]));
    after.back().description = "the RESHAPE of its result";
  }
};

// The translations of convolutions, GEMMs and pools, in layers.cc.
Status convolution(Draft& draft);
Status depthwise_convolution(Draft& draft);
Status transposed_convolution(Draft& draft);
Status fully_connected(Draft& draft);
Status batch_matmul(Draft& draft);
Status pool(Draft& draft);

// The first four activations have the same values in TFLite.
inline TfLiteFusedActivation fused(Activation activation) {
  return static_cast<TfLiteFusedActivation>(activation);
}

}  // namespace linnet::delegate
