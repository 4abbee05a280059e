// SPDX-License-Identifier: Apache-2.0

// Tensor lists, as Flex operators and as TFLite's custom ones. A list is one tensor, whose first
// axis counts its items, so that a loop updates it in place; see runtime/arithmetic/lists.cc.
#include "runtime/ops/window_attributes.h"
#include "runtime/tflite/import/custom_options.h"
#include "runtime/tflite/import/foreign.h"
#include "runtime/tflite/import/operators.h"
#include "runtime/tflite/import/params.h"
#include "runtime/tflite/import/tensors.h"

namespace linnet::tflite {
namespace {

// Each letter of `operands` is L for a list or T for a tensor: the inputs, a colon, the outputs.
Status expect_operands(Operation& op, std::string_view operands) {
  const size_t inputs = operands.find(':');
  LINNET_TRY(op.expect(inputs, inputs, operands.size() - inputs - 1));
  for (size_t i = 0; i < operands.size(); ++i) {
    if (i == inputs) continue;
    const TfLiteType type =
        (i < inputs ? op.declared_input(i) : op.declared_output(i - inputs - 1)).type;
    const TensorId id = i < inputs ? op.inputs[i] : op.outputs[i - inputs - 1];
    LINNET_CHECK(id >= 0 && (type == kTfLiteVariant) == (operands[i] == 'L'),
                 "it has a list for a tensor, or a tensor for a list");
  }
  return {};
}

Result<DType> item_type(const Operation& op) {
  const std::span<const uint8_t> options = op.source.custom_options;
  if (!is_flex(op.source.custom_name)) {
    // The converter writes a FlexBuffer map, or just one byte if it supports all of the model's
    // list operators.
    LINNET_CHECK(!options.empty(), "its options lack the items' type");
    const auto code = static_cast<int8_t>(NumberMap(options).integer("element_dtype", options[0]));
    return graph_type(to_c_type(static_cast<fb::TensorType>(code)));
  }
  // By TensorFlow's DataType.
  constexpr std::pair<uint64_t, DType> kTypes[] = {
      {1, DType::kFloat32},  {2, DType::kFloat64}, {3, DType::kInt32},     {4, DType::kUInt8},
      {5, DType::kInt16},    {6, DType::kInt8},    {7, DType::kString},    {8, DType::kComplex64},
      {9, DType::kInt64},    {10, DType::kBool},   {14, DType::kBFloat16}, {17, DType::kUInt16},
      {19, DType::kFloat16}, {22, DType::kUInt32}, {23, DType::kUInt64}};
  const uint64_t code = flex_attribute(options, "element_dtype");
  for (const auto& [known, type] : kTypes) {
    if (known == code) return type;
  }
  return unsupported("its items have TensorFlow's type ", code);
}

TensorId as_vector(Operation& op, TensorId integers) {
  return op.compute(Op::kReshape, {op.cast(integers, DType::kInt32), op.ints({-1})});
}

// Creates a list of zeros. An unknown item dimension becomes 0, which marks the list's item shape
// as not yet known.
Status make_list(Operation& op, TensorId length) {
  LINNET_ASSIGN(const DType type, item_type(op));
  const TensorId item_shape = op.compute(Op::kRelu, {as_vector(op, op.inputs[0])});
  const TensorId shape = op.compute(Op::kConcatenation, {length, item_shape});
  const int64_t zero = 0;
  op.outputs[0] = op.compute(type, Op::kFill, {shape, op.add(constant_tensor(type, {}, &zero))});
  return {};
}

Status reserve(Operation& op) {
  LINNET_TRY(expect_operands(op, "TT:L"));
  return make_list(op, as_vector(op, op.inputs[1]));
}

Status empty_list(Operation& op) {
  LINNET_TRY(expect_operands(op, "TT:L"));
  return make_list(op, op.ints({0}));
}

Status from_tensor(Operation& op) {
  LINNET_TRY(expect_operands(op, "TT:L"));
  op.outputs[0] = op.inputs[0];
  return {};
}

// The input list, reshaped and padded to this item shape and at least this length. It costs nothing
// if the list already fits.
TensorId shaped_list(Operation& op, TensorId item_shape, TensorId least_length) {
  const TensorId shape = op.temporary(DType::kInt32);
  const TensorId paddings = op.temporary(DType::kInt32);
  op.record_failure(
      op.emit(Op::kListLayout,
              {op.shape_of(op.inputs[0]), op.cast(item_shape, DType::kInt32), least_length},
              {shape, paddings}));
  return op.compute(Op::kPad, {op.compute(Op::kReshape, {op.inputs[0], shape}), paddings});
}

TensorId shaped_list(Operation& op, TensorId item_shape) {
  return shaped_list(op, item_shape, op.ints({0}));
}

// The input list's length, as a scalar.
TensorId length_of(Operation& op) {
  return op.compute(Op::kGather, {op.shape_of(op.inputs[0]), op.integer(0)});
}

Status write_item(Operation& op, TensorId index, TensorId item, bool may_grow) {
  index = as_vector(op, index);
  const TensorId shape = op.shape_of(item);
  const TensorId list =
      shaped_list(op, shape, may_grow ? op.compute(Op::kAdd, {index, op.ints({1})}) : op.ints({0}));
  const TensorId zeros = op.compute(Op::kMul, {shape, op.ints({0})});
  const TensorId begin = op.compute(Op::kConcatenation, {index, zeros});
  op.outputs[0] =
      op.compute(Op::kDynamicUpdateSlice, {list, op.compute(Op::kExpandDims, {item}), begin},
                 UpdateSlice{.clamps = false});
  return {};
}

// Where the options do not say whether the list may grow, it may.
Status set_item(Operation& op) {
  LINNET_TRY(expect_operands(op, "LTT:L"));
  constexpr const char* kMayGrow = "resize_if_index_out_of_bounds";
  const std::span<const uint8_t> options = op.source.custom_options;
  const bool may_grow = is_flex(op.source.custom_name)
                            ? flex_attribute(options, kMayGrow) != 0
                            : NumberMap(options).integer(kMayGrow, 1) != 0;
  return write_item(op, op.inputs[1], op.inputs[2], may_grow);
}

// Scatters items into a list, which grows to hold them.
Status set_items(Operation& op) {
  LINNET_TRY(expect_operands(op, "LTT:L"));
  const TensorId indices = as_vector(op, op.inputs[2]);
  const TensorId last = op.compute(Op::kReduceMax, {indices, op.ints({0})});
  const TensorId list = shaped_list(op, op.without_first(op.shape_of(op.inputs[1])),
                                    op.compute(Op::kAdd, {last, op.ints({1})}));
  op.outputs[0] = op.compute(Op::kScatter,
                             {list, op.compute(Op::kExpandDims, {indices}, Axis{1}), op.inputs[1]},
                             Slices{.depth = 1, .dropped_axes = 1});
  return {};
}

Status push_back(Operation& op) {
  LINNET_TRY(expect_operands(op, "LT:L"));
  return write_item(op, length_of(op), op.inputs[1], true);
}

// One index, or a vector of them.
Status get_items(Operation& op) {
  LINNET_TRY(expect_operands(op, "LTT:T"));
  return op.emit(Op::kGather, {shaped_list(op, op.inputs[2]), op.inputs[1]}, op.outputs);
}

Status pop_back(Operation& op) {
  LINNET_TRY(expect_operands(op, "LT:LT"));
  const TensorId list = shaped_list(op, op.inputs[1]);
  const TensorId last = op.ints({-1});
  const TensorId one = op.ints({1});
  op.outputs[0] =
      op.compute(Op::kStridedSlice, {list, last, last, one}, StridedSlice{.begin_mask = 1});
  return op.emit(Op::kStridedSlice, {list, last, op.ints({0}), one}, {op.outputs[1]},
                 StridedSlice{.shrink_axis_mask = 1});
}

Status stack(Operation& op) {
  LINNET_TRY(expect_operands(op, "LT:T"));
  return op.set_output(shaped_list(op, op.inputs[1]));
}

// Concatenates the items along their first axis. The second output is each item's size on that
// axis.
Status concatenate(Operation& op) {
  LINNET_TRY(expect_operands(op, "LTT:TT"));
  const TensorId list = shaped_list(op, op.inputs[1]);
  const TensorId shape = op.shape_of(list);
  const TensorId items = op.compute(Op::kGather, {shape, op.ints({0})});
  const TensorId rows = op.compute(Op::kGather, {shape, op.ints({1})});
  const TensorId joined =
      op.compute(Op::kConcatenation,
                 {op.compute(Op::kMul, {items, rows}), op.without_first(op.without_first(shape))});
  LINNET_TRY(op.emit(Op::kReshape, {list, joined}, {op.outputs[0]}));
  return op.emit(Op::kFill, {items, op.cast(rows, DType::kInt64)}, {op.outputs[1]});
}

Status length(Operation& op) {
  LINNET_TRY(expect_operands(op, "L:T"));
  return op.set_output(length_of(op));
}

constexpr OperatorRow row(const char* name, Op op, Status (*translate)(Operation&)) {
  return {kTfLiteBuiltinCustom, op, translate, true, name};
}

// Each also has a Flex form, whose name starts with "Flex".
constexpr OperatorRow kRows[] = {
    row("EmptyTensorList", Op::kFill, empty_list),
    row("TensorListConcatV2", Op::kReshape, concatenate),
    row("TensorListFromTensor", Op::kCount, from_tensor),
    row("TensorListGather", Op::kGather, get_items),
    row("TensorListGetItem", Op::kGather, get_items),
    row("TensorListLength", Op::kShape, length),
    row("TensorListPopBack", Op::kStridedSlice, pop_back),
    row("TensorListPushBack", Op::kDynamicUpdateSlice, push_back),
    row("TensorListReserve", Op::kFill, reserve),
    row("TensorListScatterIntoExistingList", Op::kScatter, set_items),
    row("TensorListSetItem", Op::kDynamicUpdateSlice, set_item),
    row("TensorListStack", Op::kListLayout, stack),
};

}  // namespace

std::span<const OperatorRow> list_operators() { return kRows; }

}  // namespace linnet::tflite
