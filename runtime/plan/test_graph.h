// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <random>
#include <stdexcept>

#include "runtime/device/device.h"
#include "runtime/graph/topology.h"
#include "runtime/ops/shape_rule.h"

// For tests: building graphs, and running them on the reference device. Errors throw, which fails
// the test with their message.

namespace linnet {

inline void must(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <typename T>
T must(Result<T> result) {
  must(result.status());
  return std::move(*result);
}

// A constant with the type, shape and quantization of `form`: floats from -4 to 4, or integers from
// their whole range.
inline Tensor random_constant(Tensor form, std::mt19937& random) {
  const std::shared_ptr<void> data = allocate_constant(form.bytes());
  for (int64_t i = 0; i < form.shape.elements(); ++i) {
    if (is_float(form.type)) {
      store_real(form, data.get(), i, std::uniform_real_distribution<double>(-4, 4)(random));
    } else {
      const IntegerRange range = range_of(form.type);
      store_integer(form.type, data.get(), i,
                    std::uniform_int_distribution<int64_t>(range.min, range.max)(random));
    }
  }
  form.data = data;
  return form;
}

// Nodes are numbered in the order in which they are added.
class TestGraph : public Graph {
 public:
  TensorId input(const Shape& shape, DType type = DType::kFloat32, Quantization quantization = {}) {
    return inputs.emplace_back(add({type, shape, std::move(quantization)}));
  }
  TensorId integers(const std::vector<int32_t>& values) { return add(int32_vector(values)); }
  TensorId floats(const Shape& shape, const std::vector<float>& values) {
    return add(constant_tensor(DType::kFloat32, shape, values.data()));
  }

  // Adds a node whose outputs are copies of `forms`, without running its shape rule.
  std::vector<TensorId> declare(Op op, std::vector<TensorId> operands,
                                const std::vector<Tensor>& forms,
                                const Attributes& attributes = {}) {
    Node node{op, std::move(operands), {}, attributes, static_cast<int32_t>(nodes.size())};
    for (const Tensor& form : forms) node.outputs.push_back(add(form));
    return nodes.emplace_back(std::move(node)).outputs;
  }

  // The encoding of a tensor, without its shape.
  Tensor like(TensorId id) const {
    return {.type = tensors[id].type, .quantization = tensors[id].quantization};
  }

  // Adds a node with one output, encoded like its first input, and no shape yet.
  TensorId declare_one(Op op, const std::vector<TensorId>& operands,
                       const Attributes& attributes = {}) {
    return declare(op, operands, {like(operands[0])}, attributes)[0];
  }

  // The same two, running the shape rule. The inputs must have static shapes.
  std::vector<TensorId> apply(Op op, std::vector<TensorId> operands,
                              const std::vector<Tensor>& forms, const Attributes& attributes = {}) {
    declare(op, std::move(operands), forms, attributes);
    must(check_signature(*this, nodes.back()));
    must(infer_shapes(*this, nodes.back()));
    return nodes.back().outputs;
  }
  TensorId apply_one(Op op, const std::vector<TensorId>& operands,
                     const Attributes& attributes = {}) {
    return apply(op, operands, {like(operands[0])}, attributes)[0];
  }
};

// The outputs of a resolved graph, as constants, given constants for its inputs.
inline std::vector<Tensor> run_on_reference(Graph graph, const std::vector<Tensor>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) graph.tensors[graph.inputs[i]].data = inputs[i].data;
  graph.inputs.clear();
  // Devices write each output once, but a graph may list one twice, or list an input.
  for (TensorId& id : graph.outputs) {
    Tensor form = graph.tensors[id];
    form.data = nullptr;
    const TensorId copy = graph.add(std::move(form));
    graph.nodes.push_back({Op::kCast, {std::exchange(id, copy)}, {copy}});
  }
  return must(evaluate(reference_device(), graph, {}, {}));
}

}  // namespace linnet
