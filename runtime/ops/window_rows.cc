// SPDX-License-Identifier: Apache-2.0

#include <bit>

#include "runtime/ops/shape_rule.h"
#include "runtime/ops/window_attributes.h"

// StableHLO's general forms of gathering, scattering and pooling.

namespace linnet {
namespace {

constexpr TypeSet kCombinedTypes = type_bit(DType::kFloat32) | type_bit(DType::kFloat64) |
                                   types::kIndices | type_bit(DType::kUInt64);

// Returns the batch dimensions of the starts.
Result<std::vector<int64_t>> check_starts(const ShapeRule& rule) {
  const auto& slices = rule.get<Slices>();
  const int rank = rule.shape(0).rank();
  const Shape& starts = rule.shape(1);
  LINNET_CHECK(starts.rank() > 0 && starts.back() == slices.depth && slices.depth <= rank &&
                   slices.dropped_axes >> rank == 0,
               "indices of shape ", starts, " do not fit shape ", rule.shape(0));
  uint32_t seen = 0;
  for (const int axis : std::span(slices.indexed_axes, slices.depth)) {
    LINNET_CHECK(axis >= 0 && axis < rank && (seen >> axis & 1) == 0, "axis ", axis,
                 " cannot be indexed");
    seen |= uint32_t{1} << axis;
  }
  return std::vector<int64_t>(starts.begin(), starts.end() - 1);
}

Status gather_slices_shape(ShapeRule& rule) {
  LINNET_ASSIGN(std::vector<int64_t> dimensions, check_starts(rule));
  const Shape& x = rule.shape(0);
  LINNET_TRY(rule.expect_shape(2, {x.rank()}));
  const std::vector<int64_t> sizes = rule.integers(2);
  const bool has_windows = std::count(dimensions.begin(), dimensions.end(), 0) == 0;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool is_dropped = rule.get<Slices>().drops(axis);
    LINNET_CHECK((sizes[axis] <= x[axis] || !has_windows) && (!is_dropped || sizes[axis] == 1),
                 "a slice of ", sizes[axis], " does not fit axis ", axis, " of ", x);
    if (!is_dropped) dimensions.push_back(sizes[axis]);
  }
  return rule.set_output_dimensions(0, dimensions);
}

Status scatter_shape(ShapeRule& rule) {
  const auto& slices = rule.get<Slices>();
  const DType type = rule.output().type;
  if (slices.combiner != Combiner::kReplace && (type_bit(type) & kCombinedTypes) == 0) {
    return unsupported("updates of ", type, " cannot be combined");
  }
  LINNET_ASSIGN(const std::vector<int64_t> batch, check_starts(rule));
  const Shape& updates = rule.shape(2);
  const int window_rank = rule.shape(0).rank() - std::popcount(slices.dropped_axes);
  LINNET_CHECK(updates.rank() == std::ssize(batch) + window_rank &&
                   std::equal(batch.begin(), batch.end(), updates.begin()),
               "updates of shape ", updates, " do not fit indices of shape ", rule.shape(1));
  return same_shape_as_input(rule);
}

Status reduce_window_shape(ShapeRule& rule) {
  auto window = rule.get<WindowReduction>();
  LINNET_ASSIGN(window.axis, resolve_axis(window.axis, rule.shape(0).rank()));
  LINNET_CHECK(window.size > 0 && window.stride > 0 && window.dilation > 0,
               "a window's size, stride or dilation is not positive");
  LINNET_CHECK(window.combiner != Combiner::kReplace, "it has no function");
  rule.set(window);
  std::vector<int64_t> dimensions(rule.shape(0).begin(), rule.shape(0).end());
  int64_t& length = dimensions[window.axis];
  const int64_t room = length + window.pad_before + window.pad_after -
                       (int64_t{window.size - 1} * window.dilation + 1);
  length = room < 0 ? 0 : room / window.stride + 1;
  return rule.set_output_dimensions(0, dimensions);
}

constexpr OpRow kRows[] = {
    {.op = Op::kGatherSlices,
     .name = "GATHER_SLICES",
     .signature = "T I I -> T",
     .attributes = attribute_type<Slices>(),
     .shape_rule = gather_slices_shape,
     .shape_inputs = inputs_at(2)},
    {.op = Op::kReduceWindow,
     .name = "REDUCE_WINDOW",
     .signature = "T -> T",
     .types = kCombinedTypes,
     .attributes = attribute_type<WindowReduction>(),
     .shape_rule = reduce_window_shape},
    {.op = Op::kScatter,
     .name = "SCATTER",
     .signature = "T I T -> T",
     .attributes = attribute_type<Slices>(),
     .shape_rule = scatter_shape},
};

}  // namespace

std::span<const OpRow> window_rows() { return kRows; }

}  // namespace linnet
