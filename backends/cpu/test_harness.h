// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <gtest/gtest.h>

#include "backends/tests/support.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {

// Builds a seeded random graph, and compares linnet-cpu with the reference device on it.
class RandomGraph : public Dice {
 public:
  explicit RandomGraph(uint32_t seed) : Dice(seed), seed_(seed) {}

  // A type, with a random scale and zero point if it has 8 bits.
  Tensor encoding(DType type, float scale = 0.05F);
  // Random contents: floats from -1 to 1, integers up to 1000, bytes often at their extremes.
  Tensor filled(Tensor encoding, const Shape& shape);
  TensorId input(Tensor contents);
  TensorId input(const Tensor& encoding, const Shape& shape) {
    return input(filled(encoding, shape));
  }
  TensorId constant(Tensor contents) { return graph_.add(std::move(contents)); }
  TensorId integers(const std::vector<int32_t>& values) { return constant(int32_vector(values)); }

  TensorId scalar(float value) { return constant(constant_tensor(DType::kFloat32, {}, &value)); }

  // Appends a node and infers its shapes. Returns its first output; the others follow it.
  TensorId add(Op op, std::vector<TensorId> inputs, const Tensor& output_encoding,
               const Attributes& attributes = {}, int output_count = 1) {
    return add_with_outputs(op, std::move(inputs), std::vector(output_count, output_encoding),
                            attributes);
  }
  TensorId add_with_outputs(Op op, std::vector<TensorId> inputs,
                            const std::vector<Tensor>& encodings, const Attributes& attributes);
  // Shorthands for nodes with a float32 output.
  TensorId apply(Op op, std::vector<TensorId> inputs, const Attributes& attributes = {}) {
    return add(op, std::move(inputs), {}, attributes);
  }
  TensorId reshape(TensorId x, const std::vector<int32_t>& shape) {
    return apply(Op::kReshape, {x, integers(shape)});
  }
  TensorId transpose(TensorId x, const std::vector<int32_t>& permutation) {
    return apply(Op::kTranspose, {x, integers(permutation)});
  }
  TensorId silu(TensorId x) { return apply(Op::kMul, {x, apply(Op::kLogistic, {x})}); }
  Tensor tensor(TensorId id) const { return graph_.tensors[id]; }

  // With every instruction set of this processor, on 1 and 3 threads, with each of the caller's
  // buffers ending at a protected page: quantized outputs are within `lsbs`, floats within
  // `tolerance` * (1 + |expected|), and the thread count changes no bit.
  testing::AssertionResult agrees(const std::vector<TensorId>& outputs, int lsbs = 1,
                                  double tolerance = 1e-5);

  // For deep graphs, where one layer's error of an LSB may grow in the next: each node agrees as
  // above given the tuned results before it, and fusing and pipelining change no quantized bit of
  // `output`.
  testing::AssertionResult agrees_layer_by_layer(TensorId output, double tolerance = 1e-5);

  // Exactly `count` of the layers that compute the outputs have that name.
  testing::AssertionResult has_layers(const std::vector<TensorId>& outputs, std::string_view name,
                                      int count = 1);

  // On the reference device, the output's real values are `values`, within 1e-6.
  testing::AssertionResult reference_gives(TensorId output, const std::vector<float>& values);

  // A run fails with a message that contains `cause`.
  testing::AssertionResult fails_at_execution(TensorId output, std::string_view cause);

  bool is_relaxed = false;

 private:
  Graph graph_for(std::vector<TensorId> outputs) const;
  Result<std::vector<Tensor>> run_reference(const Graph& graph) const;
  testing::AssertionResult verdict(const Graph& graph, const Status& status) const;

  uint32_t seed_;
  Graph graph_;
  std::vector<Tensor> inputs_;
  Status status_;
};

}  // namespace linnet::cpu
