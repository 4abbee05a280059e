// SPDX-License-Identifier: Apache-2.0

// Operators that move, select or make elements without arithmetic.
#include <algorithm>

#include "runtime/graph/elements.h"
#include "runtime/ops/recurrent_attributes.h"
#include "runtime/tflite/import/operators.h"

namespace linnet::tflite {
namespace {

Result<std::span<const int32_t>> listed(std::span<const int32_t> room, int count) {
  LINNET_CHECK(static_cast<size_t>(count) <= room.size(), "its options list ", count,
               " dimensions");
  return room.first(count);
}

// The new shape is the second input, or in old files an option.
Status reshape(Operation& op) {
  LINNET_TRY(op.expect(1, 2));
  const TensorId given = op.inputs[1];
  if (given == kNoTensor ||
      (op.tensor(given).is_constant() && op.tensor(given).shape.rank() != 1)) {
    const auto& params = op.params<TfLiteReshapeParams>();
    LINNET_ASSIGN(std::span<const int32_t> shape, listed(params.shape, params.num_dimensions));
    if (shape.size() == 1 && shape[0] == 0) shape = {};  // Old files write a scalar's shape so.
    op.inputs[1] = op.ints(shape);
  }
  return op.emit();
}

Status squeeze(Operation& op) {
  LINNET_TRY(op.expect(1, 1));
  const auto& params = op.params<TfLiteSqueezeParams>();
  LINNET_ASSIGN(const auto axes, listed(params.squeeze_dims, params.num_squeeze_dims));
  if (!axes.empty()) op.inputs.push_back(op.ints(axes));
  return op.emit();
}

Attributes axis_attribute(int32_t axis) { return Axis{axis}; }

Status expand_dims(Operation& op) {
  LINNET_TRY(op.expect(2, 2));
  return op.emit_with_scalar({op.inputs[0]}, op.inputs[1], axis_attribute);
}

Status split(Operation& op) {
  LINNET_TRY(op.expect(2, 2, op.params<TfLiteSplitParams>().num_splits));
  return op.emit_with_scalar({op.inputs[1]}, op.inputs[0], axis_attribute);
}

Status split_v(Operation& op) {
  LINNET_TRY(op.expect(3, 3, op.params<TfLiteSplitVParams>().num_splits));
  return op.emit_with_scalar({op.inputs[0], op.inputs[1]}, op.inputs[2], axis_attribute);
}

Status concatenation(Operation& op) {
  const auto& params = op.params<TfLiteConcatenationParams>();
  if (params.activation != kTfLiteActNone) return unsupported("it has a fused activation");
  return op.emit(Axis{params.axis});
}

Status pack(Operation& op) { return op.emit(Axis{op.params<TfLitePackParams>().axis}); }

Status unpack(Operation& op) { return op.emit(Axis{op.params<TfLiteUnpackParams>().axis}); }

Status one_hot(Operation& op) { return op.emit(Axis{op.params<TfLiteOneHotParams>().axis}); }

Status blocks(Operation& op) {
  return op.emit(BlockSize{op.params<TfLiteSpaceToDepthParams>().block_size});
}

Status gather(Operation& op) {
  const auto& params = op.params<TfLiteGatherParams>();
  return op.emit(Gather{params.axis, params.batch_dims});
}

Status reverse_sequence(Operation& op) {
  const auto& params = op.params<TfLiteReverseSequenceParams>();
  return op.emit(ReverseSequence{params.seq_dim, params.batch_dim});
}

Status strided_slice(Operation& op) {
  const auto& params = op.params<TfLiteStridedSliceParams>();
  return op.emit(StridedSlice{.begin_mask = params.begin_mask,
                              .end_mask = params.end_mask,
                              .shrink_axis_mask = params.shrink_axis_mask,
                              .ellipsis_mask = params.ellipsis_mask,
                              .new_axis_mask = params.new_axis_mask,
                              .end_is_offset = op.source.has_params_of(8) && params.offset});
}

// TFLite runs PAD and PADV2 with one kernel, so either may come with or without a padding value.
Status pad(Operation& op) {
  LINNET_TRY(op.expect(2, 3));
  op.op = op.inputs[2] == kNoTensor ? Op::kPad : Op::kPadV2;
  return op.emit();
}

Status mirror_pad(Operation& op) {
  return op.emit(
      MirrorPad{op.params<TfLiteMirrorPaddingParams>().mode != kTfLiteMirrorPaddingReflect});
}

Status zeros_like(Operation& op) {
  LINNET_TRY(op.expect(1, 1));
  const Tensor& result = op.tensor(op.outputs[0]);
  int64_t bits = 0;
  if (result.is_quantized()) store_integer(result.type, &bits, 0, result.quantization.zero_point);
  Tensor zero = constant_tensor(result.type, {}, &bits);
  zero.quantization = result.quantization;
  const TensorId shape = op.temporary(DType::kInt32);
  LINNET_TRY(op.emit(Op::kShape, op.inputs, {shape}));
  return op.emit(Op::kFill, {shape, op.add(std::move(zero))}, op.outputs);
}

// Sparse constants become dense as they are read.
Status densify(Operation& op) {
  LINNET_TRY(op.expect(1, 1));
  LINNET_CHECK(op.tensor(op.inputs[0]).type == op.tensor(op.outputs[0]).type,
               "its input and output differ in type");
  op.outputs[0] = op.inputs[0];
  return {};
}

Status embedding_lookup(Operation& op) {
  LINNET_TRY(op.expect(2, 2));
  op.mend_hybrid_weights(op.outputs[0]);
  op.inputs.push_back(op.block_scales);
  return op.emit();
}

Status lsh_projection(Operation& op) {
  const TfLiteLSHProjectionType type = op.params<TfLiteLSHProjectionParams>().type;
  LINNET_CHECK(type != kTfLiteLshProjectionUnknown, "it is neither sparse nor dense");
  using Kind = LshProjection::Kind;
  return op.emit(LshProjection{type == kTfLiteLshProjectionDense ? Kind::kDense : Kind::kSparse});
}

constexpr OperatorRow kRows[] = {
    {kTfLiteBuiltinBatchToSpaceNd, Op::kBatchToSpaceNd},
    {kTfLiteBuiltinBroadcastArgs, Op::kBroadcastArgs},
    {kTfLiteBuiltinBroadcastTo, Op::kBroadcastTo},
    {kTfLiteBuiltinConcatenation, Op::kConcatenation, concatenation},
    {kTfLiteBuiltinDensify, Op::kCount, densify},
    {kTfLiteBuiltinDepthToSpace, Op::kDepthToSpace, blocks},
    {kTfLiteBuiltinDilate, Op::kDilate},
    {kTfLiteBuiltinDynamicUpdateSlice, Op::kDynamicUpdateSlice},
    {kTfLiteBuiltinEmbeddingLookup, Op::kEmbeddingLookup, embedding_lookup},
    {kTfLiteBuiltinExpandDims, Op::kExpandDims, expand_dims},
    {kTfLiteBuiltinFill, Op::kFill},
    {kTfLiteBuiltinGather, Op::kGather, gather},
    {kTfLiteBuiltinGatherNd, Op::kGatherNd},
    {kTfLiteBuiltinHashtableLookup, Op::kHashtableLookup},
    {kTfLiteBuiltinLshProjection, Op::kLshProjection, lsh_projection},
    {kTfLiteBuiltinMatrixDiag, Op::kMatrixDiag},
    {kTfLiteBuiltinMatrixSetDiag, Op::kMatrixSetDiag},
    {kTfLiteBuiltinMirrorPad, Op::kMirrorPad, mirror_pad},
    {kTfLiteBuiltinOneHot, Op::kOneHot, one_hot},
    {kTfLiteBuiltinPack, Op::kPack, pack},
    {kTfLiteBuiltinPad, Op::kPad, pad},
    {kTfLiteBuiltinPadv2, Op::kPadV2, pad},
    {kTfLiteBuiltinRange, Op::kRange},
    {kTfLiteBuiltinRank, Op::kRank},
    {kTfLiteBuiltinReshape, Op::kReshape, reshape},
    {kTfLiteBuiltinReverseSequence, Op::kReverseSequence, reverse_sequence},
    {kTfLiteBuiltinReverseV2, Op::kReverse},
    {kTfLiteBuiltinScatterNd, Op::kScatterNd},
    {kTfLiteBuiltinShape, Op::kShape},
    {kTfLiteBuiltinSlice, Op::kSlice},
    {kTfLiteBuiltinSpaceToBatchNd, Op::kSpaceToBatchNd},
    {kTfLiteBuiltinSpaceToDepth, Op::kSpaceToDepth, blocks},
    {kTfLiteBuiltinSparseToDense, Op::kSparseToDense},
    {kTfLiteBuiltinSplit, Op::kSplit, split},
    {kTfLiteBuiltinSplitV, Op::kSplit, split_v},
    {kTfLiteBuiltinSqueeze, Op::kSqueeze, squeeze},
    {kTfLiteBuiltinStridedSlice, Op::kStridedSlice, strided_slice},
    {kTfLiteBuiltinTile, Op::kTile},
    {kTfLiteBuiltinTranspose, Op::kTranspose},
    {kTfLiteBuiltinUnique, Op::kUnique},
    {kTfLiteBuiltinUnpack, Op::kUnpack, unpack},
    {kTfLiteBuiltinWhere, Op::kWhere},
    {kTfLiteBuiltinZerosLike, Op::kFill, zeros_like},
};

}  // namespace

std::span<const OperatorRow> layout_operators() { return kRows; }

}  // namespace linnet::tflite
