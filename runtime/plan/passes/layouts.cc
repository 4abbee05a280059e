// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/passes/layouts.h"

#include "runtime/ops/attributes.h"
#include "runtime/ops/slicing.h"
#include "runtime/ops/table.h"

namespace linnet {
namespace {

enum class Kind { kFixed, kElementwise, kAlongAxis, kPad, kSlice, kReduction, kReshape };

Kind kind_of(const Node& node) {
  switch (node.op) {
    case Op::kConcatenation:
    case Op::kSplit:
      return Kind::kAlongAxis;
    case Op::kMirrorPad:
    case Op::kPad:
    case Op::kPadV2:
      return Kind::kPad;
    case Op::kSlice:
    case Op::kStridedSlice:
      return Kind::kSlice;
    case Op::kMean:
    case Op::kReduceAll:
    case Op::kReduceAny:
    case Op::kReduceMax:
    case Op::kReduceMin:
    case Op::kReduceProd:
    case Op::kReduceSum:
      return Kind::kReduction;
    default:
      if (has_trait(node, kKeepsBytes)) return Kind::kReshape;
      return has_trait(node, kElementwise) ? Kind::kElementwise : Kind::kFixed;
  }
}

// The layout that stores axes in the order of their keys. Axes with equal keys keep their order.
Layout layout_by_keys(std::span<const int32_t> keys) {
  Permutation order = identity_permutation();
  std::sort(order.begin(), order.begin() + keys.size(),
            [&](int32_t a, int32_t b) { return std::pair(keys[a], a) < std::pair(keys[b], b); });
  return inverse(order);
}

// Each axis's place in storage, counting only those longer than 1. The others get -1.
Layout places_of_long_axes(const Shape& shape, const Layout& layout) {
  Layout places;
  places.fill(-1);
  int32_t next = 0;
  for (const int32_t axis : inverse(layout)) {
    if (axis < shape.rank() && shape[axis] > 1) places[axis] = next++;
  }
  return places;
}

// The layout of a reshape's output that has the same bytes as its input in `layout`. A reshape maps
// groups of adjacent axes to groups of equal size, so there is such a layout if each group is
// stored contiguously and in order. Neither shape may be empty.
std::optional<Layout> layout_across_reshape(const Shape& from, const Layout& layout,
                                            const Shape& to) {
  const Layout places = places_of_long_axes(from, layout);
  std::vector<int32_t> keys;
  int axis = 0;
  int32_t run_start = 0;
  int32_t previous = 0;
  int64_t taken = 1;
  int64_t given = 1;
  for (const int32_t size : to) {
    bool starts_run = taken == given;
    for (given *= size; taken < given; taken *= from[axis++]) {
      if (from[axis] == 1) continue;
      if (starts_run) run_start = places[axis];
      if (!std::exchange(starts_run, false) && places[axis] != previous + 1) return std::nullopt;
      previous = places[axis];
    }
    keys.push_back(run_start);
  }
  return layout_by_keys(keys);
}

// The reduced axes must keep their order, or float sums would round differently.
std::optional<Layout> layout_after_reduction(const Graph& graph, const Node& node,
                                             const Layout& layout) {
  const AxisSet reduced = *axes_of(graph, node);
  std::vector<int32_t> kept;
  int32_t previous = -1;
  for (int axis = 0; axis < graph.input_of(node, 0).shape.rank(); ++axis) {
    if (!reduced.contains(axis)) {
      kept.push_back(layout[axis]);
    } else if (std::exchange(previous, layout[axis]) > layout[axis]) {
      return std::nullopt;
    }
  }
  return node.get<Reduction>().keep_dims ? layout : layout_by_keys(kept);
}

bool slice_keeps_axes(const Graph& graph, const Node& node) {
  if (node.op == Op::kSlice) return true;
  const auto& masks = node.get<StridedSlice>();
  return masks.new_axis_mask == 0 && masks.shrink_axis_mask == 0 &&
         graph.input_of(node, 0).shape.rank() == graph.output_of(node).shape.rank();
}

void adapt_pad(Graph& graph, Node& node, const Layout& layout) {
  const int rank = graph.input_of(node, 0).shape.rank();
  const PadAmounts plain = *pad_amounts_of(graph, node);
  PadAmounts amounts;
  for (int axis = 0; axis < rank; ++axis) amounts[layout[axis]] = plain[axis];
  node.inputs[1] = graph.add(constant_tensor(DType::kInt32, {rank, 2}, amounts.data()));
}

void adapt_slice(Graph& graph, Node& node, const Layout& layout) {
  const int rank = graph.input_of(node, 0).shape.rank();
  const Slicing slicing = *slicing_of(graph, node);
  std::vector<int32_t> begin(rank);
  std::vector<int32_t> end_or_size(rank);
  std::vector<int32_t> strides(rank);
  StridedSlice masks;
  for (int axis = 0; axis < rank; ++axis) {
    const AxisSlice& slice = slicing.axes[axis];
    const int32_t end = slice.start + (slice.count - 1) * slice.step + (slice.step > 0 ? 1 : -1);
    if (end < 0) masks.end_mask |= 1 << layout[axis];
    begin[layout[axis]] = slice.start;
    end_or_size[layout[axis]] = node.op == Op::kSlice ? slice.count : end;
    strides[layout[axis]] = slice.step;
  }
  node.inputs[1] = graph.add(int32_vector(begin));
  node.inputs[2] = graph.add(int32_vector(end_or_size));
  if (node.op == Op::kSlice) return;
  node.inputs[3] = graph.add(int32_vector(strides));
  node.attributes = masks;
}

void adapt_reduction(Graph& graph, Node& node, const Layout& layout) {
  const AxisSet reduced = *axes_of(graph, node);
  std::vector<int32_t> axes;
  for (int axis = 0; axis < kMaxRank; ++axis) {
    if (reduced.contains(axis)) axes.push_back(layout[axis]);
  }
  node.inputs[1] = graph.add(int32_vector(axes));
}

void adapt_reshape(Graph& graph, Node& node, const Layout& layout) {
  const Shape shape = stored_shape(graph.output_of(node).shape, *layout_after(graph, node, layout));
  node.op = Op::kReshape;
  node.inputs = {node.inputs[0], graph.add(int32_vector({shape.begin(), shape.end()}))};
  node.attributes = {};
}

}  // namespace

Permutation inverse(const Permutation& permutation) {
  Permutation result;
  for (int axis = 0; axis < kMaxRank; ++axis) result[permutation[axis]] = axis;
  return result;
}

Permutation compose(const Permutation& outer, const Permutation& inner) {
  Permutation result;
  for (int axis = 0; axis < kMaxRank; ++axis) result[axis] = outer[inner[axis]];
  return result;
}

bool same_order(const Shape& shape, const Layout& a, const Layout& b) {
  return a == b || shape.elements() == 0 ||
         places_of_long_axes(shape, a) == places_of_long_axes(shape, b);
}

size_t count_movable_inputs(const Graph& graph, const Node& node) {
  const Kind kind = kind_of(node);
  if (kind == Kind::kFixed || (kind == Kind::kSlice && !slice_keeps_axes(graph, node))) return 0;
  const auto is_per_channel = [&](TensorId id) {
    return id != kNoTensor && graph.tensors[id].quantization.is_per_channel();
  };
  if (std::any_of(node.inputs.begin(), node.inputs.end(), is_per_channel) ||
      std::any_of(node.outputs.begin(), node.outputs.end(), is_per_channel)) {
    return 0;
  }
  return kind == Kind::kElementwise || node.op == Op::kConcatenation ? node.inputs.size() : 1;
}

int movable_rank(const Graph& graph, const Node& node) {
  const bool broadcasts = kind_of(node) == Kind::kElementwise;
  return (broadcasts ? graph.output_of(node) : graph.input_of(node, 0)).shape.rank();
}

std::optional<Layout> layout_after(const Graph& graph, const Node& node, const Layout& inputs) {
  if (kind_of(node) == Kind::kReduction) return layout_after_reduction(graph, node, inputs);
  if (kind_of(node) != Kind::kReshape) return inputs;
  return layout_across_reshape(graph.input_of(node, 0).shape, inputs, graph.output_of(node).shape);
}

std::optional<Layout> layout_before(const Graph& graph, const Node& node, const Layout& outputs) {
  if (kind_of(node) == Kind::kReduction) return std::nullopt;
  if (kind_of(node) != Kind::kReshape) return outputs;
  return layout_across_reshape(graph.output_of(node).shape, outputs, graph.input_of(node, 0).shape);
}

void adapt_parameters(Graph& graph, Node& node, const Layout& inputs) {
  switch (kind_of(node)) {
    case Kind::kAlongAxis:
      node.attributes = Axis{inputs[node.get<Axis>().axis]};
      return;
    case Kind::kPad:
      return adapt_pad(graph, node, inputs);
    case Kind::kSlice:
      return adapt_slice(graph, node, inputs);
    case Kind::kReduction:
      return adapt_reduction(graph, node, inputs);
    case Kind::kReshape:
      return adapt_reshape(graph, node, inputs);
    default:
      return;
  }
}

}  // namespace linnet
