// SPDX-License-Identifier: Apache-2.0

#include <cmath>

#include "runtime/ops/shape_rule.h"

// Operations that take indices as data, or that make tensors of shapes and indices.

namespace linnet {
namespace {

// Builds a shape from ranges of other shapes' dimensions.
class Dimensions {
 public:
  Dimensions& add(int64_t size) {
    sizes_.push_back(size);
    return *this;
  }
  Dimensions& add(const Shape& shape, int first, int last) {
    sizes_.insert(sizes_.end(), shape.begin() + first, shape.begin() + last);
    return *this;
  }
  Dimensions& add(const Shape& shape, int first = 0) { return add(shape, first, shape.rank()); }
  operator std::span<const int64_t>() const { return sizes_; }

 private:
  std::vector<int64_t> sizes_;
};

Status expect_one_element(const ShapeRule& rule, std::initializer_list<size_t> inputs) {
  for (const size_t index : inputs) {
    LINNET_CHECK(rule.shape(index).elements() == 1, "input ", index, " has shape ",
                 rule.shape(index), ", but must be one element");
  }
  return {};
}

Status expect_integers(const ShapeRule& rule, size_t index) {
  LINNET_CHECK(!is_float(rule.input(index).type), "input ", index, " must hold integers");
  return {};
}

Status gather_shape(ShapeRule& rule) {
  LINNET_TRY(expect_integers(rule, 1));
  const Shape& shape = rule.shape(0);
  const Shape& indices = rule.shape(1);
  Gather gather = rule.get<Gather>();
  LINNET_ASSIGN(gather.axis, resolve_axis(gather.axis, shape.rank()));
  if (gather.batch_dims < 0) gather.batch_dims += indices.rank();
  const int batch = gather.batch_dims;
  LINNET_CHECK(batch >= 0 && batch <= gather.axis && batch <= indices.rank() &&
                   std::equal(shape.begin(), shape.begin() + batch, indices.begin()),
               "shapes ", shape, " and ", indices, " do not share ", batch,
               " batch dimensions before axis ", gather.axis);
  rule.set(gather);
  return rule.set_output_dimensions(
      0, Dimensions().add(shape, 0, gather.axis).add(indices, batch).add(shape, gather.axis + 1));
}

// The shape of the slices of `whole` that the rows of `indices` address.
Result<Shape> addressed_slices(const Shape& whole, const Shape& indices) {
  LINNET_CHECK(indices.rank() > 0 && indices.back() <= whole.rank(), "indices of shape ", indices,
               " do not fit shape ", whole);
  return Shape::checked(
      Dimensions().add(indices, 0, indices.rank() - 1).add(whole, indices.back()));
}

Status gather_nd_shape(ShapeRule& rule) {
  LINNET_TRY(expect_integers(rule, 1));
  LINNET_ASSIGN(const Shape shape, addressed_slices(rule.shape(0), rule.shape(1)));
  return rule.set_output(0, shape);
}

Status scatter_nd_shape(ShapeRule& rule) {
  LINNET_ASSIGN(const Shape shape, Shape::checked(rule.integers(2)));
  LINNET_ASSIGN(const Shape updates, addressed_slices(shape, rule.shape(0)));
  LINNET_TRY(rule.expect_shape(1, updates));
  return rule.set_output(0, shape);
}

// The indices are a matrix with a row per value, or a vector or scalar for a dense vector.
Status sparse_to_dense_shape(ShapeRule& rule) {
  LINNET_ASSIGN(const Shape shape, Shape::checked(rule.integers(1)));
  const Shape& indices = rule.shape(0);
  LINNET_CHECK(indices.rank() <= 2 && shape.rank() == (indices.rank() == 2 ? indices[1] : 1) &&
                   shape.rank() > 0,
               "indices of shape ", indices, " do not fit shape ", shape);
  if (rule.shape(2).rank() > 0) {
    LINNET_TRY(rule.expect_shape(2, {indices.rank() > 0 ? indices[0] : 1}));
  }
  LINNET_TRY(expect_one_element(rule, {3}));
  return rule.set_output(0, shape);
}

Status dynamic_update_slice_shape(ShapeRule& rule) {
  const Shape& shape = rule.shape(0);
  const Shape& update = rule.shape(1);
  LINNET_CHECK(
      std::equal(update.begin(), update.end(), shape.begin(), shape.end(), std::less_equal<>()),
      "an update of shape ", update, " does not fit shape ", shape);
  LINNET_TRY(rule.expect_shape(2, {shape.rank()}));
  return same_shape_as_input(rule);
}

Status reverse_sequence_shape(ShapeRule& rule) {
  const Shape& shape = rule.shape(0);
  ReverseSequence axes = rule.get<ReverseSequence>();
  LINNET_ASSIGN(axes.sequence_axis, resolve_axis(axes.sequence_axis, shape.rank()));
  LINNET_ASSIGN(axes.batch_axis, resolve_axis(axes.batch_axis, shape.rank()));
  LINNET_CHECK(axes.sequence_axis != axes.batch_axis, "the sequence and batch axes are the same");
  LINNET_TRY(rule.expect_shape(1, {shape[axes.batch_axis]}));
  rule.set(axes);
  return same_shape_as_input(rule);
}

Status one_hot_shape(ShapeRule& rule) {
  LINNET_TRY(expect_one_element(rule, {1, 2, 3}));
  const Shape& shape = rule.shape(0);
  LINNET_ASSIGN(const int axis, resolve_axis(rule.get<Axis>().axis, shape.rank() + 1));
  rule.set(Axis{axis});
  return rule.set_output_dimensions(
      0, Dimensions().add(shape, 0, axis).add(rule.integers(1)[0]).add(shape, axis));
}

Status matrix_diag_shape(ShapeRule& rule) {
  LINNET_CHECK(rule.shape(0).rank() > 0, "the diagonal is a scalar");
  return rule.set_output_dimensions(0, Dimensions().add(rule.shape(0)).add(rule.shape(0).back()));
}

Status matrix_set_diag_shape(ShapeRule& rule) {
  const Shape& shape = rule.shape(0);
  LINNET_CHECK(shape.rank() >= 2, "shape ", shape, " holds no matrix");
  const int32_t length = std::min(shape[shape.rank() - 2], shape.back());
  Shape diagonal(shape.begin(), shape.end() - 2);
  diagonal.push_back(length);
  LINNET_TRY(rule.expect_shape(1, diagonal));
  return same_shape_as_input(rule);
}

Status bucketize_shape(ShapeRule& rule) {
  const DType type = rule.input(0).type;
  if (type != DType::kFloat32 && type != DType::kFloat64 && type != DType::kInt32 &&
      type != DType::kInt64) {
    return unsupported("it cannot sort ", type, " into buckets");
  }
  LINNET_CHECK(rule.input(1).type == DType::kFloat32, "the boundaries must be float32");
  LINNET_TRY(rule.expect_rank(1, 1));
  return same_shape_as_input(rule);
}

Status unique_shape(ShapeRule& rule) {
  LINNET_TRY(rule.expect_rank(0, 1));
  LINNET_TRY(same_shape_as_input(rule));
  return rule.set_output(1, rule.shape(0));
}

Status where_shape(ShapeRule& rule) {
  return rule.set_output_dimensions(
      0, Dimensions().add(rule.shape(0).elements()).add(rule.shape(0).rank()));
}

Status fill_shape(ShapeRule& rule) {
  LINNET_TRY(rule.expect_rank(0, 1));
  LINNET_TRY(expect_one_element(rule, {1}));
  return rule.set_output_dimensions(0, rule.integers(0));
}

Status range_shape(ShapeRule& rule) {
  LINNET_TRY(expect_one_element(rule, {0, 1, 2}));
  const auto real = [&](size_t i) { return load_real(rule.input(i), rule.input(i).data.get(), 0); };
  const DType type = rule.output().type;
  LINNET_CHECK(real(2) > 0 ? real(0) <= real(1) : real(2) < 0 && real(0) >= real(1), "steps of ",
               real(2), " do not lead from ", real(0), " to ", real(1));
  double steps = (real(1) - real(0)) / real(2);
  if (type == DType::kFloat32) {
    // The rounding of float32 decides whether a last step just short of the limit counts.
    steps = static_cast<float>(real(1) - real(0)) / static_cast<float>(real(2));
  } else if (!is_float(type)) {
    __extension__ using Wide = __int128;
    steps = static_cast<double>(Wide{rule.integers(1)[0]} - rule.integers(0)[0]) / real(2);
  }
  return rule.set_output_dimensions(0,
                                    Dimensions().add(saturate(std::ceil(steps), {0, INT64_MAX})));
}

Status list_layout_shapes(ShapeRule& rule) {
  LINNET_TRY(rule.expect_rank(0, 1));
  LINNET_TRY(expect_one_element(rule, {2}));
  const Shape& item = rule.shape(1);
  const int32_t list_rank = rule.shape(0)[0];
  LINNET_CHECK(list_rank > 0 && list_rank <= kMaxRank && item.rank() <= 1 && item.back() < kMaxRank,
               "a list or its item has too many dimensions, or the list has none");
  const int32_t rank = item.rank() == 0 ? list_rank : item[0] + 1;
  LINNET_TRY(rule.set_output(0, {rank}));
  return rule.set_output(1, {rank, 2});
}

Status rank_shape(ShapeRule& rule) { return rule.set_output(0, {}); }

Status shape_shape(ShapeRule& rule) { return rule.set_output(0, {rule.shape(0).rank()}); }

Status broadcast_args_shape(ShapeRule& rule) {
  LINNET_TRY(rule.expect_rank(0, 1));
  LINNET_TRY(rule.expect_rank(1, 1));
  return rule.set_output(0, {std::max(rule.shape(0)[0], rule.shape(1)[0])});
}

constexpr OpRow kRows[] = {
    {.op = Op::kBroadcastArgs,
     .name = "BROADCAST_ARGS",
     .signature = "I I -> I",
     .shape_rule = broadcast_args_shape},
    {.op = Op::kBucketize,
     .name = "BUCKETIZE",
     .signature = "N N -> I",
     .shape_rule = bucketize_shape},
    {.op = Op::kDynamicUpdateSlice,
     .name = "DYNAMIC_UPDATE_SLICE",
     .signature = "T T I -> T",
     .attributes = attribute_type<UpdateSlice>(),
     .shape_rule = dynamic_update_slice_shape},
    {.op = Op::kFill,
     .name = "FILL",
     .signature = "I T -> T",
     .shape_rule = fill_shape,
     .shape_inputs = inputs_at(0)},
    {.op = Op::kGather,
     .name = "GATHER",
     .signature = "T N -> T",
     .attributes = attribute_type<Gather>(),
     .shape_rule = gather_shape},
    {.op = Op::kGatherNd,
     .name = "GATHER_ND",
     .signature = "T N -> T",
     .shape_rule = gather_nd_shape},
    {.op = Op::kListLayout,
     .name = "LIST_LAYOUT",
     .signature = "T T T -> T T",
     .types = type_bit(DType::kInt32),
     .shape_rule = list_layout_shapes},
    {.op = Op::kMatrixDiag,
     .name = "MATRIX_DIAG",
     .signature = "T -> T",
     .shape_rule = matrix_diag_shape},
    {.op = Op::kMatrixSetDiag,
     .name = "MATRIX_SET_DIAG",
     .signature = "T T -> T",
     .shape_rule = matrix_set_diag_shape},
    {.op = Op::kOneHot,
     .name = "ONE_HOT",
     .signature = "I I T T -> T",
     .attributes = attribute_type<Axis>(),
     .shape_rule = one_hot_shape,
     .shape_inputs = inputs_at(1)},
    {.op = Op::kRange,
     .name = "RANGE",
     .signature = "T T T -> T",
     .types = types::kFloats | types::kIndices,
     .shape_rule = range_shape,
     .shape_inputs = inputs_at(0, 1, 2)},
    {.op = Op::kRank,
     .name = "RANK",
     .signature = "T -> I",
     .shape_rule = rank_shape,
     .traits = kReadsOnlyShape},
    {.op = Op::kReverseSequence,
     .name = "REVERSE_SEQUENCE",
     .signature = "T I -> T",
     .attributes = attribute_type<ReverseSequence>(),
     .shape_rule = reverse_sequence_shape},
    {.op = Op::kScatterNd,
     .name = "SCATTER_ND",
     .signature = "I T I -> T",
     .types = types::kNumbers | types::kBool,
     .shape_rule = scatter_nd_shape,
     .shape_inputs = inputs_at(2)},
    {.op = Op::kShape,
     .name = "SHAPE",
     .signature = "T -> I",
     .shape_rule = shape_shape,
     .traits = kReadsOnlyShape},
    {.op = Op::kSparseToDense,
     .name = "SPARSE_TO_DENSE",
     .signature = "I I T T -> T",
     .shape_rule = sparse_to_dense_shape,
     .shape_inputs = inputs_at(1)},
    {.op = Op::kUnique,
     .name = "UNIQUE",
     .signature = "T -> T I",
     .types = types::kNumbers | types::kBool,
     .shape_rule = unique_shape,
     .traits = kDataDependentShape},
    {.op = Op::kWhere,
     .name = "WHERE",
     .signature = "T -> I",
     .types = types::kNumbers | types::kBool,
     .shape_rule = where_shape,
     .traits = kDataDependentShape},
};

}  // namespace

std::span<const OpRow> indexing_rows() { return kRows; }

}  // namespace linnet
