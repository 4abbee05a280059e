// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/operations/operands.h"

namespace linnet {
namespace {

constexpr OperandTypes kNumbers = operand::kReals | operand::kInt32;

// The input, then `kLists` lists of integers.
template <OperandTypes kTypes, int kLists, int kRankLimit = kMaxRank>
void read_with_lists(NnapiOperands& operands) {
  operands.output(operands.tensor(kTypes, {.max = kRankLimit}));
  for (int i = 0; i < kLists; ++i) operands.tensor(operand::kInt32);
}

void require_same_quantization(NnapiOperands& operands, size_t input) {
  operands.require(
      operands.input_type(input) == operand::kInt32 ||
          operands.input_tensor(input).quantization == operands.output_tensor(0).quantization,
      "inputs and output must have one scale and zero point");
}

void read_squeeze(NnapiOperands& operands) {
  read_with_lists<operand::kReals, 1, 4>(operands);
  operands.set(ScalarResult{.scalar_as_vector = true});
}

void read_expand_dims(NnapiOperands& operands) {
  operands.output(operands.tensor(kNumbers));
  operands.set(Axis{operands.int32(0)});
}

void read_concatenation(NnapiOperands& operands) {
  const OperandTypes type = operands.output(operands.tensor(operand::kReals, {.max = 4}));
  for (size_t i = 2; i < operands.input_count(); ++i) operands.tensor(type, {.max = 4});
  operands.set(Axis{operands.int32(0)});
}

void read_pack(NnapiOperands& operands) {
  const int32_t axis = operands.int32(0);
  operands.require_value(axis >= 0, "the axis is negative");
  operands.set(Axis{axis});
  const OperandTypes type = operands.output(operands.tensor(kNumbers));
  for (size_t i = 1; i < operands.input_count(); ++i) {
    if (i > 1) operands.tensor(type);
    require_same_quantization(operands, i);
    operands.require(
        operands.input_tensor(i).shape.is_compatible_with(operands.input_tensor(1).shape),
        "the inputs must have one shape");
  }
  const Shape& part = operands.input_tensor(1).shape;
  const Shape& whole = operands.output_tensor(0).shape;
  operands.require(!part.has_rank() || !whole.has_rank() || whole.rank() == part.rank() + 1,
                   "the output must have one more axis than the inputs");
}

void read_split(NnapiOperands& operands) {
  const OperandTypes type = operands.output(operands.tensor(kNumbers));
  for (size_t i = 1; i < operands.output_count(); ++i) operands.output(type);
  operands.set(Axis{operands.int32(0)});
  const auto parts = static_cast<int32_t>(operands.output_count());
  operands.require_value(operands.int32(parts) == parts, "the count is not that of the outputs");
}

void read_strided_slice(NnapiOperands& operands) {
  read_with_lists<operand::kReals, 3, 4>(operands);
  operands.set(StridedSlice{.begin_mask = operands.int32(0),
                            .end_mask = operands.int32(0),
                            .shrink_axis_mask = operands.int32(0),
                            .scalar_as_vector = true,
                            .strict = true});
}

void read_pad_v2(NnapiOperands& operands) {
  read_with_lists<operand::kReals, 1, 4>(operands);
  const OperandTypes type = operands.input_type(0);
  operands.tensor((type & operand::kQuant8) != 0 ? operand::kScalarInt32
                                                 : operand::real_scalar_for(type));
}

// Reads an input and an integer tensor of shape `list`, for MIRROR_PAD and REVERSE. Unlike most
// operations, these have their shapes checked as soon as they are added.
void read_checked_list(NnapiOperands& operands, const Shape& list) {
  read_with_lists<kNumbers, 1>(operands);
  require_same_quantization(operands, 0);
  operands.require(operands.input_tensor(1).shape.is_compatible_with(list),
                   cat("input 1 must have shape ", list));
  const Shape& input = operands.input_tensor(0).shape;
  const Shape& output = operands.output_tensor(0).shape;
  operands.require(!input.has_rank() || !output.has_rank() || input.rank() == output.rank(),
                   "the input and output must have one rank");
}

void read_mirror_pad(NnapiOperands& operands) {
  const Shape& input = operands.input_tensor(0).shape;
  read_checked_list(operands, {input.has_rank() ? input.rank() : Shape::kUnknown, 2});
  const int32_t mode = operands.int32();
  operands.require_value(mode == 0 || mode == 1, "the mode must be 0 or 1");
  operands.set(MirrorPad{.symmetric = mode == 1});
}

void read_reverse(NnapiOperands& operands) { read_checked_list(operands, {1}); }

void read_channel_shuffle(NnapiOperands& operands) {
  read_with_lists<operand::kReals, 0, 4>(operands);
  operands.set(ChannelShuffle{.groups = operands.int32(), .axis = operands.int32(0)});
}

constexpr NnapiDecoder kDecoders[] = {
    {Op::kChannelShuffle, read_channel_shuffle},
    {Op::kConcatenation, read_concatenation},
    {Op::kExpandDims, read_expand_dims},
    {Op::kMirrorPad, read_mirror_pad},
    {Op::kPack, read_pack},
    {Op::kPad, read_with_lists<operand::kReals, 1, 4>},
    {Op::kPadV2, read_pad_v2},
    // Android stops at rank 4, but PyTorch flattens tensors of rank 5.
    {Op::kReshape, read_with_lists<operand::kReals | operand::kInt32, 1>},
    {Op::kReverse, read_reverse},
    {Op::kSlice, read_with_lists<kNumbers, 2>},
    {Op::kSplit, read_split},
    {Op::kSqueeze, read_squeeze},
    {Op::kStridedSlice, read_strided_slice},
    {Op::kTile, read_with_lists<kNumbers, 1>},
    {Op::kTranspose, read_with_lists<operand::kReals, 1, 4>},
};

}  // namespace

std::span<const NnapiDecoder> layout_decoders() { return kDecoders; }

}  // namespace linnet
