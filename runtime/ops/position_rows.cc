// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/shape_rule.h"
#include "runtime/ops/slicing.h"

// Slices and updates whose start position is an ordinary run-time input, so that a new position
// needs no new plan. Only the pass `make_positions_data` creates them.

namespace linnet {
namespace {

Status slice_bounds_shapes(ShapeRule& rule) {
  const int32_t rank = rule.shape(0)[0];
  for (size_t i = 0; i < 3; ++i) LINNET_TRY(rule.set_output(i, {rank}));
  if (!rule.has_input(3)) return rule.set_output(3, {rank});
  return rule.set_output(3, {sliced_rank(rank, rule.shape(1).back(), rule.get<StridedSlice>())});
}

Status dynamic_slice_shape(ShapeRule& rule) {
  LINNET_TRY(rule.expect_shape(1, {rule.shape(0).rank()}));
  return rule.set_output_dimensions(0, rule.integers(4));
}

Status splice_shape(ShapeRule& rule) {
  const Shape& whole = rule.shape(0);
  LINNET_ASSIGN(const int axis, resolve_axis(rule.get<Axis>().axis, whole.rank()));
  rule.set(Axis{axis});
  Shape pattern = whole;
  pattern[axis] = Shape::kUnknown;
  LINNET_CHECK(rule.shape(1).is_compatible_with(pattern), "input 1 has shape ", rule.shape(1),
               ", not ", pattern);
  LINNET_CHECK(rule.shape(2).elements() == 1, "the position has shape ", rule.shape(2));
  std::vector<int64_t> dimensions(whole.begin(), whole.end());
  dimensions[axis] += rule.shape(1)[axis] - rule.integers(3)[0];
  return rule.set_output_dimensions(0, dimensions);
}

constexpr OpRow kRows[] = {
    {.op = Op::kDynamicSlice,
     .name = "DYNAMIC_SLICE",
     .signature = "T I I I I -> T",
     .shape_rule = dynamic_slice_shape,
     .shape_inputs = inputs_at(2, 3, 4)},
    {.op = Op::kSliceBounds,
     .name = "SLICE_BOUNDS",
     .signature = "I I I I? -> I I I I",
     .attributes = attribute_type<StridedSlice>(),
     .shape_rule = slice_bounds_shapes},
    {.op = Op::kSplice,
     .name = "SPLICE",
     .signature = "T T I I -> T",
     .attributes = attribute_type<Axis>(),
     .shape_rule = splice_shape,
     .shape_inputs = inputs_at(3)},
};

}  // namespace

std::span<const OpRow> position_rows() { return kRows; }

}  // namespace linnet
