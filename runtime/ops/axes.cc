// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/axes.h"

#include <numeric>

#include "runtime/ops/shape_rule.h"

namespace linnet {
namespace {

int64_t element(const Tensor& constant, int64_t index) {
  return load_integer(constant.type, constant.data.get(), index);
}

}  // namespace

Permutation identity_permutation() {
  Permutation permutation;
  std::iota(permutation.begin(), permutation.end(), 0);
  return permutation;
}

Shape permuted(const Shape& shape, const Permutation& permutation) {
  Shape result;
  for (int axis = 0; axis < shape.rank(); ++axis) result.push_back(shape[permutation[axis]]);
  return result;
}

Result<Permutation> permutation_of(const Graph& graph, const Node& node) {
  const int rank = graph.input_of(node, 0).shape.rank();
  Permutation permutation = identity_permutation();
  if (!node.has_input(1)) {
    std::reverse(permutation.begin(), permutation.begin() + rank);
    return permutation;
  }
  const Tensor& order = graph.input_of(node, 1);
  LINNET_CHECK(order.shape == Shape{rank}, "the permutation has shape ", order.shape,
               ", but the input has rank ", rank);
  AxisSet seen;
  for (int axis = 0; axis < rank; ++axis) {
    LINNET_ASSIGN(permutation[axis], resolve_axis(element(order, axis), rank));
    LINNET_CHECK(!seen.contains(permutation[axis]), "the permutation repeats axis ",
                 permutation[axis]);
    seen.insert(permutation[axis]);
  }
  return permutation;
}

Result<PadAmounts> pad_amounts_of(const Graph& graph, const Node& node) {
  const int rank = graph.input_of(node, 0).shape.rank();
  const Tensor& paddings = graph.input_of(node, 1);
  LINNET_CHECK((paddings.shape == Shape{rank, 2}), "the paddings have shape ", paddings.shape,
               ", but the input has rank ", rank);
  PadAmounts amounts;
  for (int i = 0; i < 2 * rank; ++i) {
    const int64_t amount = element(paddings, i);
    LINNET_CHECK(amount >= 0 && amount <= kMaxElements, "padding ", amount, " is out of range");
    (i % 2 == 0 ? amounts[i / 2].before : amounts[i / 2].after) = static_cast<int32_t>(amount);
  }
  return amounts;
}

Result<AxisSet> axes_of(const Graph& graph, const Node& node) {
  const int rank = graph.input_of(node, 0).shape.rank();
  const Tensor& list = graph.input_of(node, 1);
  AxisSet axes;
  if (rank == 0) return axes;  // TFLite ignores the axes of a scalar.
  for (int64_t i = 0; i < list.shape.elements(); ++i) {
    LINNET_ASSIGN(const int axis, resolve_axis(element(list, i), rank));
    axes.insert(axis);
  }
  return axes;
}

}  // namespace linnet
