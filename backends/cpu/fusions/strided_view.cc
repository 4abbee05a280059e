// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/fusions/strided_view.h"

#include "backends/cpu/fusions/fusion.h"
#include "runtime/ops/op.h"
#include "runtime/ops/slicing.h"

namespace linnet::cpu {
namespace {

using ViewAxis = StridedView::Axis;

// A view's axes, cut where the dimensions of a shape end.
class Dimensions {
 public:
  static std::optional<Dimensions> of(const StridedView& view, const Shape& shape) {
    Dimensions cut;
    auto next = view.axes.begin();
    ViewAxis rest{1, 0};
    for (int dimension = 0; dimension < shape.rank(); ++dimension) {
      for (int64_t left = shape[dimension]; left > 1;) {
        while (rest.count == 1) rest = *next++;
        const int64_t count = std::min(left, rest.count);
        if (left % count != 0 || rest.count % count != 0 || cut.size_ == kMostAxes) return {};
        rest.count /= count;
        left /= count;
        cut.axes_[cut.size_++] = {count, rest.stride * rest.count};
      }
      cut.ends_[dimension + 1] = cut.size_;
    }
    return cut;
  }

  std::span<const ViewAxis> operator[](int dimension) const {
    return {axes_.data() + ends_[dimension], axes_.data() + ends_[dimension + 1]};
  }
  void append_to(StridedView& view, int dimension) const {
    for (const ViewAxis axis : (*this)[dimension]) view.push_back(axis);
  }

 private:
  // Each has a count of 2 or more, and a tensor has fewer than 2^32 elements.
  static constexpr int kMostAxes = 32;
  std::array<ViewAxis, kMostAxes> axes_;
  std::array<int, kMaxRank + 1> ends_ = {};
  int size_ = 0;
};

std::optional<StridedView> sliced(const StridedView& view, const Shape& shape,
                                  const Slicing& slicing) {
  const std::optional<Dimensions> cut = Dimensions::of(view, shape);
  if (!cut) return {};
  StridedView result{view.source, view.offset, {}};
  for (int dimension = 0; dimension < shape.rank(); ++dimension) {
    const auto [start, step, count] = slicing.axes[dimension];
    const std::span<const ViewAxis> axes = (*cut)[dimension];
    if (count == shape[dimension] && (step == 1 || count == 1)) {
      cut->append_to(result, dimension);
      continue;
    }
    if (axes.size() != 1 || step < 0) return {};
    result.offset += start * axes[0].stride;
    result.push_back({count, step * axes[0].stride});
  }
  return result;
}

// One output of a SPLIT or UNPACK.
Slicing part_of(const Graph& graph, const Node& node, TensorId part) {
  const Shape& shape = graph.input_of(node, 0).shape;
  const int axis = node.get<linnet::Axis>().axis;
  const auto length_of = [&](TensorId id) {
    return node.op == Op::kUnpack ? 1 : graph.tensors[id].shape[axis];
  };
  Slicing slicing;
  for (int i = 0; i < shape.rank(); ++i) slicing.axes[i].count = shape[i];
  slicing.axes[axis].count = length_of(part);
  for (size_t i = 0; node.outputs[i] != part; ++i)
    slicing.axes[axis].start += length_of(node.outputs[i]);
  return slicing;
}

bool only_moves_elements(const Node& node) {
  constexpr size_t kMostParts = 16;
  switch (node.op) {
    case Op::kConcatenation:
      return std::ranges::count(node.inputs, node.inputs[0]) == std::ssize(node.inputs);
    case Op::kSplit:
    case Op::kUnpack:
      return node.outputs.size() <= kMostParts;
    case Op::kBroadcastTo:
    case Op::kSlice:
    case Op::kStridedSlice:
    case Op::kTile:
    case Op::kTranspose:
      return true;
    default:
      return has_trait(node, kKeepsBytes);
  }
}

// The view of a node's output, given `view` of its first input.
std::optional<StridedView> moved(const Graph& graph, const Node& node, TensorId output,
                                 const StridedView& view) {
  const Shape& x = graph.input_of(node, 0).shape;
  const Shape& y = graph.tensors[output].shape;
  switch (node.op) {
    case Op::kTranspose:
      return view.transposed(x, *permutation_of(graph, node));
    case Op::kBroadcastTo:
    case Op::kConcatenation:
    case Op::kTile:
      return view.broadcast(x, y);
    case Op::kSlice:
    case Op::kStridedSlice:
      return sliced(view, x, *slicing_of(graph, node));
    case Op::kSplit:
    case Op::kUnpack:
      return sliced(view, x, part_of(graph, node, output));
    default:
      return view;
  }
}

StridedView trace(const Graph& graph, const Topology& topology, TensorId id, float* scale,
                  int depth) {
  constexpr int kDeepest = 12;
  const Tensor& tensor = graph.tensors[id];
  if (topology.producer(id) != kNoNode && depth < kDeepest) {
    const Node& node = graph.nodes[topology.producer(id)];
    if (const auto scaling = scale != nullptr ? scaling_of(graph, node) : std::nullopt) {
      *scale *= scaling->factor;
      return trace(graph, topology, scaling->input, scale, depth + 1);
    }
    if (only_moves_elements(node) && same_encoding(graph.input_of(node, 0), tensor)) {
      float factor = 1;
      const StridedView before =
          trace(graph, topology, node.inputs[0], scale != nullptr ? &factor : nullptr, depth + 1);
      if (std::optional<StridedView> after = moved(graph, node, id, before)) {
        if (scale != nullptr) *scale *= factor;
        return std::move(*after);
      }
    }
  }
  return StridedView::dense(id, tensor.shape.elements());
}

}  // namespace

void StridedView::push_back(Axis axis) {
  if (axis.count == 1) return;
  if (!axes.empty() && (axes.back().count == 1 || axes.back().stride == axis.stride * axis.count)) {
    axes.back() = {axes.back().count * axis.count, axis.stride};
  } else {
    axes.push_back(axis);
  }
}

std::optional<StridedView> StridedView::transposed(const Shape& shape,
                                                   const Permutation& permutation) const {
  const std::optional<Dimensions> cut = Dimensions::of(*this, shape);
  if (!cut) return {};
  StridedView result{source, offset, {}};
  for (int i = 0; i < shape.rank(); ++i) cut->append_to(result, permutation[i]);
  return result;
}

std::optional<StridedView> StridedView::broadcast(const Shape& shape, const Shape& target) const {
  if (shape.elements() == target.elements()) return *this;
  const std::optional<Dimensions> cut = Dimensions::of(*this, shape);
  if (!cut) return {};
  const int added = target.rank() - shape.rank();
  StridedView result{source, offset, {}};
  result.push_back({target.product(0, added), 0});
  for (int i = 0; i < shape.rank(); ++i) {
    result.push_back({target[added + i] / shape[i], 0});
    cut->append_to(result, i);
  }
  return result;
}

std::optional<int64_t> StridedView::take_last(int64_t length) {
  if (length == 1) return 1;
  if (axes.back().count % length != 0) return std::nullopt;
  const int64_t stride = axes.back().stride;
  const Axis rest{axes.back().count / length, stride * length};
  axes.pop_back();
  push_back(rest);
  return stride;
}

void StridedView::find_offsets(int64_t first, std::span<int64_t> offsets) const {
  const Axis last = axes.empty() ? Axis{1, 0} : axes.back();
  for (auto next = offsets.begin(); next != offsets.end();) {
    int64_t place = offset;
    int64_t index = first;
    for (auto axis = axes.rbegin(); axis != axes.rend(); index /= axis++->count) {
      place += index % axis->count * axis->stride;
    }
    const int64_t run = std::min<int64_t>(last.count - first % last.count, offsets.end() - next);
    for (int64_t i = 0; i < run; ++i) *next++ = place + i * last.stride;
    first += run;
  }
}

StridedView trace_view(const Graph& graph, const Topology& topology, TensorId id, float* scale) {
  return trace(graph, topology, id, scale, 0);
}

}  // namespace linnet::cpu
