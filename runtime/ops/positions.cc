// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/positions.h"

#include "runtime/ops/attributes.h"
#include "runtime/ops/op.h"

namespace linnet {

Position::Position(const Graph& graph, const Node& node)
    : indices_(node.inputs[node.op == Op::kDynamicSlice ? 1 : 2]),
      is_wide_(graph.tensors[indices_].type == DType::kInt64),
      clamps_(node.op == Op::kDynamicUpdateSlice && node.get<UpdateSlice>().clamps) {
  const Shape& whole = graph.input_of(node, 0).shape;
  const auto value = [&](size_t input, int index) {
    const Tensor& list = graph.input_of(node, input);
    return load_integer(list.type, list.data.get(), index);
  };
  // `reach` is from the first index to the last, and negative for a backward slice.
  const auto add_axis = [&](int axis, int64_t reach) {
    axes_[count_++] = {std::max<int64_t>(-reach, 0), whole[axis] - 1 - std::max<int64_t>(reach, 0),
                       whole.product(axis + 1, whole.rank())};
  };
  const auto add_run = [&](int axis, int64_t length) {
    add_axis(axis, 0);
    axes_[count_ - 1].most += 1 - std::max<int64_t>(length, 0);
  };
  if (node.op == Op::kSplice) {
    add_run(node.get<Axis>().axis, value(3, 0));
    return;
  }
  for (int axis = 0; axis < whole.rank(); ++axis) {
    if (node.op == Op::kDynamicSlice) {
      add_axis(axis, (value(2, axis) - 1) * value(3, axis));
    } else {
      add_run(axis, graph.input_of(node, 1).shape[axis]);
    }
  }
}

Status Position::check(const void* indices) const {
  for (int i = 0; i < count_ && !clamps_; ++i) {
    const int64_t index = load(indices, i);
    LINNET_CHECK(index >= axes_[i].least && index <= axes_[i].most, "position ", index,
                 " is outside ", axes_[i].least, " to ", axes_[i].most);
  }
  return {};
}

}  // namespace linnet
