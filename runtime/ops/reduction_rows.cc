// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/axes.h"
#include "runtime/ops/shape_rule.h"

namespace linnet {
namespace {

Status set_reduced_output(ShapeRule& rule, AxisSet axes, Reduction reduction) {
  Shape shape;
  for (int axis = 0; axis < rule.shape(0).rank(); ++axis) {
    if (!axes.contains(axis)) {
      shape.push_back(rule.shape(0)[axis]);
    } else if (reduction.keep_dims) {
      shape.push_back(1);
    }
  }
  if (shape.rank() == 0 && reduction.scalar_as_vector) shape.push_back(1);
  return rule.set_output(0, shape);
}

Status reduction_shape(ShapeRule& rule) {
  LINNET_ASSIGN(const AxisSet axes, axes_of(rule.graph(), rule.node()));
  return set_reduced_output(rule, axes, rule.get<Reduction>());
}

Status arg_reduction_shape(ShapeRule& rule) {
  ArgReduction arg = rule.get<ArgReduction>();
  LINNET_ASSIGN(arg.axis, resolve_axis(arg.axis, rule.shape(0).rank()));
  LINNET_CHECK(rule.shape(0)[arg.axis] > 0, "axis ", arg.axis, " is empty");
  rule.set(arg);
  AxisSet axes;
  axes.insert(arg.axis);
  return set_reduced_output(rule, axes, {.scalar_as_vector = arg.scalar_as_vector});
}

Status top_k_shape(ShapeRule& rule) {
  Shape shape = rule.shape(0);
  LINNET_CHECK(shape.rank() > 0, "the input is a scalar");
  LINNET_CHECK(rule.shape(1).elements() == 1 && !is_float(rule.input(1).type),
               "k must be one integer");
  const DType index_type = rule.output(1).type;
  LINNET_CHECK(!is_float(index_type) && shape.back() - 1 <= range_of(index_type).max, index_type,
               " cannot hold the indices");
  const int64_t k = rule.integers(1)[0];
  LINNET_CHECK(k >= 0 && k <= shape.back(), "k is ", k, ", outside 0 to ", shape.back());
  shape[shape.rank() - 1] = static_cast<int32_t>(k);
  LINNET_TRY(rule.set_output(0, shape));
  return rule.set_output(1, shape);
}

Status cumsum_shape(ShapeRule& rule) {
  Cumsum cumsum = rule.get<Cumsum>();
  LINNET_ASSIGN(cumsum.axis, resolve_axis(cumsum.axis, rule.shape(0).rank()));
  rule.set(cumsum);
  return same_shape_as_input(rule);
}

// Elements with a negative id belong to no segment.
Status segment_shape(ShapeRule& rule) {
  const Shape& shape = rule.shape(0);
  const Shape& ids = rule.shape(1);
  LINNET_CHECK(ids.rank() <= shape.rank() && std::equal(ids.begin(), ids.end(), shape.begin()),
               "segment ids of shape ", ids, " do not fit shape ", shape);
  int64_t last = -1;
  for (const int64_t id : rule.integers(1)) last = std::max(last, id);
  std::vector<int64_t> dimensions = {std::min(last, kMaxElements) + 1};
  if (rule.has_input(2)) {
    LINNET_CHECK(rule.shape(2).elements() == 1, "the segment count must be one integer");
    dimensions[0] = rule.integers(2)[0];
    LINNET_CHECK(last < dimensions[0], "segment ", last, " is not below ", dimensions[0]);
  }
  dimensions.insert(dimensions.end(), shape.begin() + ids.rank(), shape.end());
  return rule.set_output_dimensions(0, dimensions);
}

constexpr OpRow reduction(Op op, const char* name, TypeSet types) {
  return {.op = op,
          .name = name,
          .signature = "T I -> T",
          .types = types,
          .attributes = attribute_type<Reduction>(),
          .shape_rule = reduction_shape,
          .shape_inputs = inputs_at(1)};
}

constexpr OpRow arg_reduction(Op op, const char* name) {
  return {.op = op,
          .name = name,
          .signature = "T -> I",
          .types = types::kNumbers | types::kBool,
          .attributes = attribute_type<ArgReduction>(),
          .shape_rule = arg_reduction_shape};
}

constexpr OpRow kRows[] = {
    reduction(Op::kMean, "MEAN", types::kNumbers),
    reduction(Op::kReduceAll, "REDUCE_ALL", types::kBool),
    reduction(Op::kReduceAny, "REDUCE_ANY", types::kBool),
    reduction(Op::kReduceMax, "REDUCE_MAX", types::kNumbers),
    reduction(Op::kReduceMin, "REDUCE_MIN", types::kNumbers),
    reduction(Op::kReduceProd, "REDUCE_PROD", types::kNumbers),
    reduction(Op::kReduceSum, "REDUCE_SUM", types::kNumbers),
    arg_reduction(Op::kArgMax, "ARGMAX"),
    arg_reduction(Op::kArgMin, "ARGMIN"),
    {.op = Op::kTopKV2,
     .name = "TOPK_V2",
     .signature = "T N -> T N",
     .types = types::kNumbers,
     .attributes = attribute_type<TopK>(),
     .shape_rule = top_k_shape,
     .shape_inputs = inputs_at(1)},
    {.op = Op::kCumsum,
     .name = "CUMSUM",
     .signature = "T -> T",
     .types = types::kNumbers,
     .attributes = attribute_type<Cumsum>(),
     .shape_rule = cumsum_shape},
    {.op = Op::kSegmentReduce,
     .name = "SEGMENT_REDUCE",
     .signature = "T I I? -> T",
     .types = types::kNumbers,
     .attributes = attribute_type<SegmentReduce>(),
     .shape_rule = segment_shape,
     .shape_inputs = inputs_at(1, 2)},
};

}  // namespace

std::span<const OpRow> reduction_rows() { return kRows; }

}  // namespace linnet
