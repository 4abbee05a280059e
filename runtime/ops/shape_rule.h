// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <vector>

#include "runtime/graph/elements.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/table.h"

namespace linnet {

// A node as its shape rule (OpRow::shape_rule) sees it. Every input has a static shape and a type
// that fits the signature. Whatever the rule accepts, kernels must be able to run without further
// checks.
class ShapeRule {
 public:
  ShapeRule(Graph& graph, Node& node) : graph_(graph), node_(node) {}

  const Graph& graph() const { return graph_; }
  const Node& node() const { return node_; }
  Op op() const { return node_.op; }
  size_t input_count() const { return node_.inputs.size(); }
  size_t output_count() const { return node_.outputs.size(); }
  bool has_input(size_t index) const { return node_.has_input(index); }
  const Tensor& input(size_t index) const { return graph_.input_of(node_, index); }
  const Shape& shape(size_t index) const { return input(index).shape; }
  // Its type and quantization; the shape is the declared one until it is set.
  const Tensor& output(size_t index = 0) const { return graph_.output_of(node_, index); }
  // The values of one of the row's `shape_inputs`.
  std::vector<int64_t> integers(size_t index) const { return integer_values(input(index)); }

  template <typename T>
  const T& get() const {
    return node_.get<T>();
  }
  // Replaces the attributes with their canonical form: explicit padding, axes counted from the
  // front.
  void set(const Attributes& attributes) { node_.attributes = attributes; }

  Status expect_rank(size_t index, int rank) const;
  Status expect_shape(size_t index, const Shape& shape) const;

  // Both refuse a shape that is past the limits, or at odds with the declared one.
  Status set_output(size_t index, const Shape& shape);
  Status set_output_dimensions(size_t index, std::span<const int64_t> dimensions);

 private:
  Graph& graph_;
  Node& node_;
};

// Runs a node's rule. Its inputs must have static shapes, and its shape inputs be constants.
Status infer_shapes(Graph& graph, Node& node);

// The rule of most unary operations.
Status same_shape_as_input(ShapeRule& rule);

// Counts a negative axis from the back.
Result<int> resolve_axis(int64_t axis, int rank);

// NumPy's broadcasting.
Result<Shape> broadcast(const Shape& a, const Shape& b);

}  // namespace linnet
