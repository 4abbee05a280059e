// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/shape_rule.h"

namespace linnet {

Status ShapeRule::expect_rank(size_t index, int rank) const {
  LINNET_CHECK(shape(index).rank() == rank, "input ", index, " has shape ", shape(index),
               ", but needs rank ", rank);
  return {};
}

Status ShapeRule::expect_shape(size_t index, const Shape& expected) const {
  LINNET_CHECK(shape(index) == expected, "input ", index, " has shape ", shape(index), ", not ",
               expected);
  return {};
}

Status ShapeRule::set_output(size_t index, const Shape& shape) {
  Tensor& tensor = graph_.tensors[node_.outputs[index]];
  LINNET_CHECK(shape.is_static(), "output ", index, " would have a negative dimension");
  LINNET_CHECK(has_trait(node_, kDataDependentShape) || tensor.shape.is_compatible_with(shape),
               "output ", index, " has shape ", shape, ", but is declared as ", tensor.shape);
  tensor.shape = shape;
  return validate(tensor);
}

Status ShapeRule::set_output_dimensions(size_t index, std::span<const int64_t> dimensions) {
  LINNET_ASSIGN(const Shape shape, Shape::checked(dimensions));
  return set_output(index, shape);
}

Status infer_shapes(Graph& graph, Node& node) {
  const OpRow& row = row_of(node.op);
  if (row.shape_rule == nullptr) return unsupported(describe(node), " has no shape rule");
  ShapeRule rule(graph, node);
  const Status status = row.shape_rule(rule);
  return status.ok() ? status : status.within(describe(node));
}

Status same_shape_as_input(ShapeRule& rule) { return rule.set_output(0, rule.shape(0)); }

Result<int> resolve_axis(int64_t axis, int rank) {
  LINNET_CHECK(axis >= -rank && axis < rank, "axis ", axis, " is outside rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Result<Shape> broadcast(const Shape& a, const Shape& b) {
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  Shape result = a.rank() < b.rank() ? b : a;
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    int32_t& size = result[result.rank() - shorter.rank() + axis];
    LINNET_CHECK(size == shorter[axis] || size == 1 || shorter[axis] == 1, "shapes ", a, " and ", b,
                 " do not broadcast");
    if (size == 1) size = shorter[axis];
  }
  return result;
}

}  // namespace linnet
