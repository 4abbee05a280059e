// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/slicing.h"

#include <bit>

#include "runtime/graph/elements.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/op.h"

namespace linnet {
namespace {

using List = SliceBounds::List;
using Lists = SliceBounds::Lists;

// Bounds are clamped to well past any axis, so that sums of them cannot overflow.
int64_t bound(const List& list, int index) {
  constexpr int64_t kFar = int64_t{1} << 40;
  return std::clamp(load_integer(list.type, list.data, index), -kFar, kFar);
}

Result<Slicing> plain_slicing(const Shape& shape, const List& begin, const List& size) {
  LINNET_CHECK(begin.shape == Shape{shape.rank()} && size.shape == begin.shape, "begin",
               begin.shape, " and size", size.shape, " do not fit rank ", shape.rank());
  Slicing slicing;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const int64_t start = bound(begin, axis);
    const int64_t count = bound(size, axis) == -1 ? shape[axis] - start : bound(size, axis);
    LINNET_CHECK(start >= 0 && count >= 0 && start + count <= shape[axis], count, " elements from ",
                 start, " are outside axis ", axis, " of ", shape);
    slicing.axes[axis] = {static_cast<int32_t>(start), 1, static_cast<int32_t>(count)};
    slicing.output.push_back(static_cast<int32_t>(count));
  }
  return slicing;
}

// Entry `entry` of a STRIDED_SLICE's lists, applied to an axis of `size` elements.
Result<AxisSlice> strided_range(const Lists& lists, const StridedSlice& masks, int entry,
                                int64_t size) {
  const int64_t step = bound(lists[2], entry);
  LINNET_CHECK(step != 0, "stride ", entry, " is 0");
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = lowest + size;
  const auto place = [&](int64_t index) {
    return std::clamp(index < 0 ? index + size : index, lowest, highest);
  };
  int64_t start = place(bound(lists[0], entry));
  if (has_bit(masks.begin_mask, entry)) start = step > 0 ? lowest : highest;
  int64_t stop = place(bound(lists[1], entry) + (masks.end_is_offset ? start : 0));
  if (has_bit(masks.end_mask, entry)) stop = step > 0 ? highest : lowest;

  const int64_t distance = std::max<int64_t>(step > 0 ? stop - start : start - stop, 0);
  int64_t count = (distance + std::abs(step) - 1) / std::abs(step);
  if (has_bit(masks.shrink_axis_mask, entry)) {
    // Converters write x[-1] as a range from -1 to 0, and x[i] with an end of i + 1.
    const bool is_one_index = count == 1 || bound(lists[1], entry) == bound(lists[0], entry) + 1;
    LINNET_CHECK(start >= 0 && start < size && (!masks.strict || (step > 0 && is_one_index)),
                 "range ", entry, " is to be shrunk, but does not select one element");
    count = 1;
  }
  return AxisSlice{static_cast<int32_t>(count > 0 ? start : 0),
                   static_cast<int32_t>(count > 1 ? step : 1), static_cast<int32_t>(count)};
}

// Applies a STRIDED_SLICE's lists and masks to a shape, with its ellipsis, new axes and shrunk
// axes.
Result<Slicing> strided_slicing(const Shape& shape, const Lists& lists, const StridedSlice& masks) {
  const Shape& list = lists[0].shape;
  LINNET_CHECK(list.rank() == 1 && lists[1].shape == list && lists[2].shape == list,
               "begin, end and strides must be vectors of one length");
  const int entries = list[0];
  LINNET_CHECK(masks.strict ? entries == shape.rank() : entries <= 2 * kMaxRank, entries,
               " ranges do not fit shape ", shape);
  const uint32_t listed = (uint32_t{1} << entries) - 1;
  const uint32_t ellipses = masks.ellipsis_mask & listed;
  const uint32_t new_axes = masks.new_axis_mask & listed & ~ellipses;
  LINNET_CHECK(std::popcount(ellipses) <= 1, "there is more than one ellipsis");
  const int unlisted = shape.rank() - (entries - std::popcount(ellipses | new_axes));
  LINNET_CHECK(unlisted >= 0, entries, " ranges do not fit shape ", shape);

  Slicing slicing;
  std::array<int64_t, 3 * kMaxRank> dimensions;
  size_t rank = 0;
  int axis = 0;
  const auto take_whole_axes = [&](int count) {
    for (; count > 0; --count, ++axis) dimensions[rank++] = slicing.axes[axis].count = shape[axis];
  };
  for (int entry = 0; entry < entries; ++entry) {
    if (has_bit(masks.ellipsis_mask, entry)) {
      take_whole_axes(unlisted);
    } else if (has_bit(masks.new_axis_mask, entry)) {
      dimensions[rank++] = 1;
    } else {
      LINNET_ASSIGN(slicing.axes[axis], strided_range(lists, masks, entry, shape[axis]));
      if (!has_bit(masks.shrink_axis_mask, entry)) dimensions[rank++] = slicing.axes[axis].count;
      ++axis;
    }
  }
  take_whole_axes(shape.rank() - axis);
  if (rank == 0 && masks.scalar_as_vector) dimensions[rank++] = 1;
  LINNET_ASSIGN(slicing.output, Shape::checked({dimensions.data(), rank}));
  return slicing;
}

}  // namespace

int32_t sliced_rank(int32_t rank, int32_t entries, const StridedSlice& masks) {
  const uint32_t listed = (uint32_t{1} << std::min(entries, 2 * kMaxRank)) - 1;
  const uint32_t ranges = listed & ~masks.ellipsis_mask;
  const int added = std::popcount(ranges & masks.new_axis_mask);
  const int shrunk = std::popcount(ranges & ~masks.new_axis_mask & masks.shrink_axis_mask);
  return std::max(rank + added - shrunk, masks.scalar_as_vector ? 1 : 0);
}

SliceBounds::SliceBounds(const Graph& graph, const Node& node)
    : is_strided_(node.has_input(3)),
      masks_(is_strided_ ? node.get<StridedSlice>() : StridedSlice()),
      rank_(graph.input_of(node, 0).shape.back()) {
  for (size_t i = 0; i < lists_.size() && node.has_input(i + 1); ++i) {
    lists_[i] = {graph.input_of(node, i + 1).type, graph.input_of(node, i + 1).shape};
  }
}

Result<Slicing> SliceBounds::apply(const Shape& shape, std::span<const void* const, 3> data) const {
  Lists lists = lists_;
  for (size_t i = 0; i < lists.size(); ++i) lists[i].data = data[i];
  return is_strided_ ? strided_slicing(shape, lists, masks_)
                     : plain_slicing(shape, lists[0], lists[1]);
}

Status SliceBounds::compute(std::span<const void* const, 4> inputs,
                            std::span<int32_t* const, 4> outputs) const {
  const auto* dimensions = static_cast<const int32_t*>(inputs[0]);
  LINNET_ASSIGN(const Slicing slicing, apply({dimensions, dimensions + rank_}, inputs.last<3>()));
  for (int axis = 0; axis < rank_; ++axis) {
    outputs[0][axis] = slicing.axes[axis].start;
    outputs[1][axis] = slicing.axes[axis].count;
    outputs[2][axis] = slicing.axes[axis].step;
  }
  std::copy(slicing.output.begin(), slicing.output.end(), outputs[3]);
  return {};
}

Result<Slicing> slicing_of(const Graph& graph, const Node& node) {
  std::array<const void*, 3> lists = {};
  for (size_t i = 0; i < lists.size() && node.has_input(i + 1); ++i) {
    lists[i] = graph.input_of(node, i + 1).data.get();
  }
  return SliceBounds(graph, node).apply(graph.input_of(node, 0).shape, lists);
}

}  // namespace linnet
