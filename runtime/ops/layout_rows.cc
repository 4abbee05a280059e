// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/axes.h"
#include "runtime/ops/shape_rule.h"
#include "runtime/ops/slicing.h"

// Operations that move elements to places that the shapes and constants decide.

namespace linnet {
namespace {

std::vector<int64_t> dimensions_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

Result<int> normalise_axis(ShapeRule& rule, int rank) {
  LINNET_ASSIGN(const int axis, resolve_axis(rule.get<Axis>().axis, rank));
  rule.set(Axis{axis});
  return axis;
}

// The values of input 1, which has one for each axis of input 0. None may be below `least`.
Result<std::vector<int64_t>> factors_per_axis(const ShapeRule& rule, int64_t least) {
  LINNET_TRY(rule.expect_shape(1, {rule.shape(0).rank()}));
  std::vector<int64_t> factors = rule.integers(1);
  for (const int64_t factor : factors) {
    LINNET_CHECK(factor >= least && factor <= kMaxElements, "factor ", factor, " is out of range");
  }
  return factors;
}

Status reshape_shape(ShapeRule& rule) {
  std::vector<int64_t> dimensions = rule.integers(1);
  const int64_t elements = rule.shape(0).elements();
  const auto open = std::find(dimensions.begin(), dimensions.end(), -1);
  if (open != dimensions.end()) {
    *open = 1;
    LINNET_ASSIGN(const Shape known, Shape::checked(dimensions));
    // If another dimension is 0, any size would fit the -1. TensorFlow then divides the products of
    // the nonzero dimensions.
    const auto without_zeros = [](const Shape& shape) {
      int64_t product = 1;
      for (const int32_t size : shape) product *= std::max(size, 1);
      return product;
    };
    *open = known.elements() > 0 ? elements / known.elements()
                                 : without_zeros(rule.shape(0)) / without_zeros(known);
  }
  LINNET_ASSIGN(const Shape shape, Shape::checked(dimensions));
  LINNET_CHECK(shape.elements() == elements, "shape ", rule.shape(0), " cannot become ", shape);
  return rule.set_output(0, shape);
}

Status squeeze_shape(ShapeRule& rule) {
  const Shape& input = rule.shape(0);
  AxisSet axes;
  if (rule.has_input(1)) {
    LINNET_ASSIGN(axes, axes_of(rule.graph(), rule.node()));
  }
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (axes.contains(axis)) {
      LINNET_CHECK(input[axis] == 1, "axis ", axis, " of ", input, " cannot be squeezed");
    } else if (axes.bits != 0 || input[axis] != 1) {
      shape.push_back(input[axis]);
    }
  }
  if (shape.rank() == 0 && rule.get<ScalarResult>().scalar_as_vector) shape.push_back(1);
  return rule.set_output(0, shape);
}

// EXPAND_DIMS is a PACK of one.
Status pack_shape(ShapeRule& rule) {
  for (size_t i = 1; i < rule.input_count(); ++i) LINNET_TRY(rule.expect_shape(i, rule.shape(0)));
  LINNET_ASSIGN(const int axis, normalise_axis(rule, rule.shape(0).rank() + 1));
  std::vector<int64_t> dimensions = dimensions_of(rule.shape(0));
  dimensions.insert(dimensions.begin() + axis, static_cast<int64_t>(rule.input_count()));
  return rule.set_output_dimensions(0, dimensions);
}

Status unpack_shape(ShapeRule& rule) {
  LINNET_ASSIGN(const int axis, normalise_axis(rule, rule.shape(0).rank()));
  std::vector<int64_t> dimensions = dimensions_of(rule.shape(0));
  LINNET_CHECK(std::cmp_equal(dimensions[axis], rule.output_count()), "axis ", axis, " of ",
               rule.shape(0), " does not give ", rule.output_count(), " outputs");
  dimensions.erase(dimensions.begin() + axis);
  for (size_t i = 0; i < rule.output_count(); ++i) {
    LINNET_TRY(rule.set_output_dimensions(i, dimensions));
  }
  return {};
}

// A last axis appears when elements are cut into smaller ones, and goes when they are joined.
Status bitcast_shape(ShapeRule& rule) {
  LINNET_CHECK(rule.output().type != DType::kBool, "the output cannot be bool");
  const auto from = static_cast<int64_t>(element_size(rule.input(0).type));
  const auto to = static_cast<int64_t>(element_size(rule.output().type));
  std::vector<int64_t> dimensions = dimensions_of(rule.shape(0));
  if (from > to) dimensions.push_back(from / to);
  if (from < to) {
    LINNET_CHECK(rule.shape(0).back() == to / from, "the last axis of ", rule.shape(0), " must be ",
                 to / from);
    dimensions.pop_back();
  }
  return rule.set_output_dimensions(0, dimensions);
}

Status transpose_shape(ShapeRule& rule) {
  LINNET_ASSIGN(const Permutation permutation, permutation_of(rule.graph(), rule.node()));
  return rule.set_output(0, permuted(rule.shape(0), permutation));
}

Status concatenation_shape(ShapeRule& rule) {
  LINNET_ASSIGN(const int axis, normalise_axis(rule, rule.shape(0).rank()));
  std::vector<int64_t> dimensions = dimensions_of(rule.shape(0));
  Shape pattern = rule.shape(0);
  pattern[axis] = Shape::kUnknown;
  for (size_t i = 1; i < rule.input_count(); ++i) {
    LINNET_CHECK(rule.shape(i).is_compatible_with(pattern), "input ", i, " has shape ",
                 rule.shape(i), ", not ", pattern);
    dimensions[axis] += rule.shape(i)[axis];
  }
  return rule.set_output_dimensions(0, dimensions);
}

// One of the sizes may be -1, for the rest.
Status split_shape(ShapeRule& rule) {
  Shape shape = rule.shape(0);
  LINNET_ASSIGN(const int axis, normalise_axis(rule, shape.rank()));
  const auto parts = static_cast<int32_t>(rule.output_count());
  std::vector<int64_t> sizes(parts, shape[axis] / parts);
  if (rule.has_input(1)) {
    LINNET_TRY(rule.expect_shape(1, {parts}));
    sizes = rule.integers(1);
  }
  const auto open = std::find(sizes.begin(), sizes.end(), -1);
  if (open != sizes.end()) *open = 0;
  int64_t rest = shape[axis];
  for (const int64_t size : sizes) {
    LINNET_CHECK(size >= 0 && size <= rest, "a part of ", size, " does not fit axis ", axis, " of ",
                 shape);
    rest -= size;
  }
  if (open != sizes.end()) *open = std::exchange(rest, 0);
  LINNET_CHECK(rest == 0, parts, " parts leave ", rest, " of axis ", axis, " of ", shape);
  for (int32_t i = 0; i < parts; ++i) {
    shape[axis] = static_cast<int32_t>(sizes[i]);
    LINNET_TRY(rule.set_output(i, shape));
  }
  return {};
}

Status slice_shape(ShapeRule& rule) {
  LINNET_ASSIGN(const Slicing slicing, slicing_of(rule.graph(), rule.node()));
  return rule.set_output(0, slicing.output);
}

Status expect_filler(const ShapeRule& rule) {
  LINNET_CHECK(rule.shape(2).elements() == 1, "the value must be one element");
  const DType type = rule.input(2).type;
  LINNET_CHECK(
      type == rule.input(0).type || (type == DType::kInt32 && rule.input(0).is_quantized()),
      "the value cannot be ", type);
  return {};
}

Status pad_shape(ShapeRule& rule) {
  if (rule.op() == Op::kPadV2) LINNET_TRY(expect_filler(rule));
  LINNET_ASSIGN(const PadAmounts amounts, pad_amounts_of(rule.graph(), rule.node()));
  std::vector<int64_t> dimensions = dimensions_of(rule.shape(0));
  for (size_t axis = 0; axis < dimensions.size(); ++axis) {
    const int64_t widest = std::max(amounts[axis].before, amounts[axis].after);
    LINNET_CHECK(rule.op() != Op::kMirrorPad || widest == 0 ||
                     widest <= dimensions[axis] - (rule.get<MirrorPad>().symmetric ? 0 : 1),
                 "axis ", axis, " of ", rule.shape(0), " is too short to mirror ", widest);
    dimensions[axis] += int64_t{amounts[axis].before} + amounts[axis].after;
  }
  return rule.set_output_dimensions(0, dimensions);
}

Status dilate_shape(ShapeRule& rule) {
  LINNET_TRY(expect_filler(rule));
  LINNET_ASSIGN(std::vector<int64_t> dimensions, factors_per_axis(rule, 1));
  for (int axis = 0; axis < rule.shape(0).rank(); ++axis) {
    dimensions[axis] = std::max<int64_t>((rule.shape(0)[axis] - 1) * dimensions[axis] + 1, 0);
  }
  return rule.set_output_dimensions(0, dimensions);
}

Status tile_shape(ShapeRule& rule) {
  LINNET_ASSIGN(std::vector<int64_t> dimensions, factors_per_axis(rule, 0));
  for (int axis = 0; axis < rule.shape(0).rank(); ++axis) dimensions[axis] *= rule.shape(0)[axis];
  return rule.set_output_dimensions(0, dimensions);
}

Status broadcast_to_shape(ShapeRule& rule) {
  LINNET_ASSIGN(const Shape target, Shape::checked(rule.integers(1)));
  LINNET_ASSIGN(const Shape shape, broadcast(rule.shape(0), target));
  LINNET_CHECK(shape == target, "shape ", rule.shape(0), " does not broadcast to ", target);
  return rule.set_output(0, shape);
}

Status reverse_shape(ShapeRule& rule) {
  LINNET_TRY(axes_of(rule.graph(), rule.node()).status());
  return same_shape_as_input(rule);
}

Status channel_shuffle_shape(ShapeRule& rule) {
  ChannelShuffle shuffle = rule.get<ChannelShuffle>();
  LINNET_ASSIGN(shuffle.axis, resolve_axis(shuffle.axis, rule.shape(0).rank()));
  const int32_t channels = rule.shape(0)[shuffle.axis];
  LINNET_CHECK(shuffle.groups > 0 && channels % shuffle.groups == 0, channels,
               " channels do not form ", shuffle.groups, " groups");
  rule.set(shuffle);
  return same_shape_as_input(rule);
}

constexpr OpRow kRows[] = {
    {.op = Op::kBitcast,
     .name = "BITCAST",
     .signature = "T -> *",
     .types = types::kNumbers | types::kStorageOnly,
     .shape_rule = bitcast_shape},
    {.op = Op::kBroadcastTo,
     .name = "BROADCAST_TO",
     .signature = "T I -> T",
     .shape_rule = broadcast_to_shape,
     .shape_inputs = inputs_at(1)},
    {.op = Op::kChannelShuffle,
     .name = "CHANNEL_SHUFFLE",
     .signature = "T -> T",
     .attributes = attribute_type<ChannelShuffle>(),
     .shape_rule = channel_shuffle_shape},
    {.op = Op::kConcatenation,
     .name = "CONCATENATION",
     .signature = "T+ -> T",
     .attributes = attribute_type<Axis>(),
     .shape_rule = concatenation_shape},
    {.op = Op::kDilate,
     .name = "DILATE",
     .signature = "T I T -> T",
     .shape_rule = dilate_shape,
     .shape_inputs = inputs_at(1)},
    {.op = Op::kExpandDims,
     .name = "EXPAND_DIMS",
     .signature = "T -> T",
     .attributes = attribute_type<Axis>(),
     .shape_rule = pack_shape,
     .traits = kKeepsBytes},
    {.op = Op::kMirrorPad,
     .name = "MIRROR_PAD",
     .signature = "T I -> T",
     .attributes = attribute_type<MirrorPad>(),
     .shape_rule = pad_shape,
     .shape_inputs = inputs_at(1)},
    {.op = Op::kPack,
     .name = "PACK",
     .signature = "T+ -> T",
     .attributes = attribute_type<Axis>(),
     .shape_rule = pack_shape},
    {.op = Op::kPad,
     .name = "PAD",
     .signature = "T I -> T",
     .shape_rule = pad_shape,
     .shape_inputs = inputs_at(1)},
    {.op = Op::kPadV2,
     .name = "PAD_V2",
     .signature = "T I * -> T",
     .shape_rule = pad_shape,
     .shape_inputs = inputs_at(1)},
    {.op = Op::kReshape,
     .name = "RESHAPE",
     .signature = "T I -> T",
     .shape_rule = reshape_shape,
     .shape_inputs = inputs_at(1),
     .traits = kKeepsBytes},
    {.op = Op::kReverse,
     .name = "REVERSE",
     .signature = "T I -> T",
     .shape_rule = reverse_shape,
     .shape_inputs = inputs_at(1)},
    {.op = Op::kSlice,
     .name = "SLICE",
     .signature = "T I I -> T",
     .shape_rule = slice_shape,
     .shape_inputs = inputs_at(1, 2)},
    {.op = Op::kSplit,
     .name = "SPLIT",
     .signature = "T I? -> T+",
     .attributes = attribute_type<Axis>(),
     .shape_rule = split_shape,
     .shape_inputs = inputs_at(1)},
    {.op = Op::kSqueeze,
     .name = "SQUEEZE",
     .signature = "T I? -> T",
     .attributes = attribute_type<ScalarResult>(),
     .shape_rule = squeeze_shape,
     .shape_inputs = inputs_at(1),
     .traits = kKeepsBytes},
    {.op = Op::kStridedSlice,
     .name = "STRIDED_SLICE",
     .signature = "T I I I -> T",
     .attributes = attribute_type<StridedSlice>(),
     .shape_rule = slice_shape,
     .shape_inputs = inputs_at(1, 2, 3)},
    {.op = Op::kTile,
     .name = "TILE",
     .signature = "T I -> T",
     .shape_rule = tile_shape,
     .shape_inputs = inputs_at(1)},
    {.op = Op::kTranspose,
     .name = "TRANSPOSE",
     .signature = "T I? -> T",
     .shape_rule = transpose_shape,
     .shape_inputs = inputs_at(1)},
    {.op = Op::kUnpack,
     .name = "UNPACK",
     .signature = "T -> T+",
     .attributes = attribute_type<Axis>(),
     .shape_rule = unpack_shape},
};

}  // namespace

std::span<const OpRow> layout_rows() { return kRows; }

}  // namespace linnet
