// SPDX-License-Identifier: Apache-2.0

#include "backends/delegate/operators.h"

#include "backends/delegate/draft.h"
#include "runtime/ops/axes.h"
#include "runtime/ops/op.h"
#include "runtime/ops/slicing.h"

namespace linnet::delegate {
namespace {

int from_front(int axis, const Shape& shape) { return axis < 0 ? axis + shape.rank() : axis; }

Status expect_last_axis(const Draft& draft, int axis) {
  const Shape& shape = draft.input().shape;
  if (from_front(axis, shape) == shape.rank() - 1) return {};
  return unsupported("TFLite does it only along the last axis");
}

// The options of ADD, SUB, MUL and DIV all start with the activation.
Status arithmetic(Draft& draft) {
  return draft.set(TfLiteAddParams{fused(draft.node.get<FusedActivation>().activation)});
}

Status divide(Draft& draft) {
  const Division& division = draft.node.get<Division>();
  if (division.floors_integers && !is_float(draft.output().type)) {
    return unsupported("TFLite rounds an integer quotient otherwise");
  }
  return draft.set(TfLiteDivParams{fused(division.activation)});
}

Status elu(Draft& draft) {
  return draft.node.get<Alpha>().alpha == 1 ? Status() : unsupported("TFLite's has no alpha");
}

Status leaky_relu(Draft& draft) {
  return draft.set(TfLiteLeakyReluParams{draft.node.get<Alpha>().alpha});
}

Status gelu(Draft& draft) {
  return draft.set(TfLiteGeluParams{draft.node.get<Gelu>().approximate});
}

Status cast(Draft& draft) {
  if (draft.node.get<Cast>().saturates_integers && !is_float(draft.output().type)) {
    return unsupported("TFLite's does not saturate");
  }
  return draft.set(
      TfLiteCastParams{tflite_type(draft.input().type), tflite_type(draft.output().type)});
}

Status softmax(Draft& draft) {
  const Softmax& softmax = draft.node.get<Softmax>();
  LINNET_TRY(expect_last_axis(draft, softmax.axis));
  if (draft.node.op == Op::kSoftmax) return draft.set(TfLiteSoftmaxParams{softmax.beta});
  return softmax.beta == 1 ? Status() : unsupported("TFLite's has no beta");
}

Status l2_normalization(Draft& draft) {
  LINNET_TRY(expect_last_axis(draft, draft.node.get<Axis>().axis));
  return draft.set(TfLiteL2NormParams{});
}

Status local_response(Draft& draft) {
  const LocalResponse& norm = draft.node.get<LocalResponse>();
  LINNET_TRY(expect_last_axis(draft, norm.axis));
  return draft.set(TfLiteLocalResponseNormParams{norm.radius, norm.bias, norm.alpha, norm.beta});
}

Status resize(Draft& draft) {
  const Resize& resize = draft.node.get<Resize>();
  const int32_t size[] = {draft.output().shape[1], draft.output().shape[2]};
  draft.op.inputs = {draft.node.inputs[0], draft.add_list(size)};
  const bool needs_version_3 =
      resize.half_pixel_centers ||
      (resize.align_corners && draft.node.op == Op::kResizeNearestNeighbor);
  return draft.set(TfLiteResizeBilinearParams{resize.align_corners, resize.half_pixel_centers},
                   needs_version_3 ? 3 : 1);
}

Status reduce(Draft& draft) {
  LINNET_ASSIGN(const AxisSet set, axes_of(draft.graph, draft.node));
  const int rank = draft.input().shape.rank();
  std::vector<int32_t> axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (set.contains(axis)) axes.push_back(axis);
  }
  if (axes.empty()) return unsupported("it reduces no axis");
  draft.op.inputs[1] = draft.add_list(axes);
  const bool keep_dims = draft.node.get<Reduction>().keep_dims;
  if (!keep_dims && std::ssize(axes) == rank) draft.yields({});
  return draft.set(TfLiteReducerParams{keep_dims});
}

Status arg_reduce(Draft& draft) {
  const int axis = from_front(draft.node.get<ArgReduction>().axis, draft.input().shape);
  draft.op.inputs.push_back(draft.add_scalar(axis));
  if (draft.input().shape.rank() == 1) draft.yields({});
  return draft.set(TfLiteArgMaxParams{tflite_type(draft.output().type)});
}

Status reshape(Draft& draft) {
  draft.op = draft.reshape(draft.node.inputs[0], draft.node.outputs[0]);
  return {};
}

Status transpose(Draft& draft) {
  LINNET_ASSIGN(const Permutation order, permutation_of(draft.graph, draft.node));
  draft.op.inputs = {draft.node.inputs[0],
                     draft.add_list(std::span(order).first(draft.input().shape.rank()))};
  return {};
}

Status pad(Draft& draft) {
  LINNET_ASSIGN(const PadAmounts amounts, pad_amounts_of(draft.graph, draft.node));
  const int rank = draft.input().shape.rank();
  std::vector<int32_t> pairs;
  for (const PadAmount& amount : std::span(amounts).first(rank)) {
    pairs.insert(pairs.end(), {amount.before, amount.after});
  }
  draft.op.inputs = {draft.node.inputs[0], draft.add_ints(pairs, {rank, 2})};
  if (draft.node.op != Op::kMirrorPad) return {};
  return draft.set(TfLiteMirrorPaddingParams{draft.node.get<MirrorPad>().symmetric
                                                 ? kTfLiteMirrorPaddingSymmetric
                                                 : kTfLiteMirrorPaddingReflect});
}

// TFLite wants the value in the encoding of the data.
Status pad_with_value(Draft& draft) {
  LINNET_TRY(pad(draft));
  const Tensor& given = draft.input(2);
  if (!given.is_constant()) return unsupported("its value arrives at execution");
  const DType type = draft.input().type;
  if (is_float(type) && given.type != type) return unsupported("its value has another type");
  int64_t bits = 0;
  if (!is_float(type)) store_integer(type, &bits, 0, load_integer(given.type, given.data.get(), 0));
  Tensor value = constant_tensor(type, {}, is_float(type) ? given.data.get() : &bits);
  value.quantization = draft.input().quantization;
  draft.op.inputs.push_back(draft.graph.add(std::move(value)));
  return {};
}

// Gives every axis a plain range, since delegates understand few of the masks.
Status slice(Draft& draft) {
  LINNET_ASSIGN(const Slicing slicing, slicing_of(draft.graph, draft.node));
  Shape begin, end, steps, counts;
  TfLiteStridedSliceParams params{};
  for (int axis = 0; axis < draft.input().shape.rank(); ++axis) {
    const auto [start, step, count] = slicing.axes[axis];
    begin.push_back(start);
    end.push_back(start + (count - 1) * step + (step > 0 ? 1 : -1));
    steps.push_back(step);
    counts.push_back(count);
    if (end[axis] < 0) params.end_mask |= 1 << axis;
  }
  draft.yields(counts);
  const TensorId data = draft.node.inputs[0];
  if (draft.node.op == Op::kSlice) {
    draft.op.inputs = {data, draft.add_list(begin), draft.add_list(counts)};
    return {};
  }
  draft.op.inputs = {data, draft.add_list(begin), draft.add_list(end), draft.add_list(steps)};
  return draft.set(params);
}

Status split(Draft& draft) {
  const int axis = from_front(draft.node.get<Axis>().axis, draft.input().shape);
  std::vector<int32_t> sizes;
  for (const TensorId id : draft.node.outputs) sizes.push_back(draft.graph.tensors[id].shape[axis]);
  const TensorId data = draft.node.inputs[0];
  if (std::equal(sizes.begin() + 1, sizes.end(), sizes.begin())) {
    draft.op.inputs = {draft.add_scalar(axis), data};
  } else {
    draft.op.code = kTfLiteBuiltinSplitV;
    draft.op.inputs = {data, draft.add_list(sizes), draft.add_scalar(axis)};
  }
  return draft.set(TfLiteSplitParams{static_cast<int>(sizes.size())});
}

Status concatenation(Draft& draft) {
  return draft.set(
      TfLiteConcatenationParams{from_front(draft.node.get<Axis>().axis, draft.output().shape)});
}

Status pack(Draft& draft) {
  return draft.set(TfLitePackParams{static_cast<int>(draft.node.inputs.size()),
                                    from_front(draft.node.get<Axis>().axis, draft.output().shape)});
}

Status unpack(Draft& draft) {
  return draft.set(
      TfLiteUnpackParams{static_cast<int>(draft.node.outputs.size()),
                         from_front(draft.node.get<Axis>().axis, draft.input().shape)});
}

Status gather(Draft& draft) {
  const Gather& gather = draft.node.get<Gather>();
  return draft.set(TfLiteGatherParams{gather.axis, gather.batch_dims}, gather.batch_dims ? 5 : 1);
}

Status blocks(Draft& draft) {
  return draft.set(TfLiteSpaceToDepthParams{draft.node.get<BlockSize>().size});
}

Status batch_to_space(Draft& draft) {
  if (draft.node.has_input(2)) return {};
  draft.op.inputs.resize(3);
  draft.op.inputs[2] = draft.add_zeros(DType::kInt32, {draft.input(1).shape[0], 2});
  return {};
}

// Whether TFLite's kernel requantizes between inputs and outputs (kOwn), or assumes one scale for
// all.
enum Scales { kOwn, kSame, kSameUnlessUnsigned };

struct Row {
  Op op;
  TfLiteBuiltinOperator code;
  Status (*translate)(Draft& draft) = nullptr;
  Scales scales = kOwn;
};

constexpr Row kRows[] = {
    {Op::kAbs, kTfLiteBuiltinAbs},
    {Op::kAdd, kTfLiteBuiltinAdd, arithmetic},
    {Op::kArgMax, kTfLiteBuiltinArgMax, arg_reduce},
    {Op::kArgMin, kTfLiteBuiltinArgMin, arg_reduce},
    {Op::kAveragePool2d, kTfLiteBuiltinAveragePool2d, pool, kSame},
    {Op::kBatchMatmul, kTfLiteBuiltinBatchMatmul, batch_matmul},
    {Op::kBatchToSpaceNd, kTfLiteBuiltinBatchToSpaceNd, batch_to_space, kSame},
    {Op::kCast, kTfLiteBuiltinCast, cast},
    {Op::kCeil, kTfLiteBuiltinCeil},
    {Op::kConcatenation, kTfLiteBuiltinConcatenation, concatenation, kSameUnlessUnsigned},
    {Op::kConv2d, kTfLiteBuiltinConv2d, convolution},
    {Op::kCos, kTfLiteBuiltinCos},
    {Op::kDepthToSpace, kTfLiteBuiltinDepthToSpace, blocks, kSame},
    {Op::kDepthwiseConv2d, kTfLiteBuiltinDepthwiseConv2d, depthwise_convolution},
    {Op::kDequantize, kTfLiteBuiltinDequantize},
    {Op::kDiv, kTfLiteBuiltinDiv, divide},
    {Op::kElu, kTfLiteBuiltinElu, elu},
    {Op::kEqual, kTfLiteBuiltinEqual},
    {Op::kExp, kTfLiteBuiltinExp},
    {Op::kExpandDims, kTfLiteBuiltinReshape, reshape, kSame},
    {Op::kFloor, kTfLiteBuiltinFloor},
    {Op::kFullyConnected, kTfLiteBuiltinFullyConnected, fully_connected},
    {Op::kGather, kTfLiteBuiltinGather, gather, kSame},
    {Op::kGelu, kTfLiteBuiltinGelu, gelu},
    {Op::kGreater, kTfLiteBuiltinGreater},
    {Op::kGreaterEqual, kTfLiteBuiltinGreaterEqual},
    {Op::kGroupedConv2d, kTfLiteBuiltinConv2d, convolution},
    {Op::kHardSwish, kTfLiteBuiltinHardSwish},
    {Op::kL2Normalization, kTfLiteBuiltinL2Normalization, l2_normalization},
    {Op::kL2Pool2d, kTfLiteBuiltinL2Pool2d, pool},
    {Op::kLeakyRelu, kTfLiteBuiltinLeakyRelu, leaky_relu},
    {Op::kLess, kTfLiteBuiltinLess},
    {Op::kLessEqual, kTfLiteBuiltinLessEqual},
    {Op::kLocalResponseNormalization, kTfLiteBuiltinLocalResponseNormalization, local_response},
    {Op::kLog, kTfLiteBuiltinLog},
    {Op::kLogicalAnd, kTfLiteBuiltinLogicalAnd},
    {Op::kLogicalNot, kTfLiteBuiltinLogicalNot},
    {Op::kLogicalOr, kTfLiteBuiltinLogicalOr},
    {Op::kLogistic, kTfLiteBuiltinLogistic},
    {Op::kLogSoftmax, kTfLiteBuiltinLogSoftmax, softmax},
    {Op::kMaximum, kTfLiteBuiltinMaximum, nullptr, kSame},
    {Op::kMaxPool2d, kTfLiteBuiltinMaxPool2d, pool, kSame},
    {Op::kMean, kTfLiteBuiltinMean, reduce},
    {Op::kMinimum, kTfLiteBuiltinMinimum, nullptr, kSame},
    {Op::kMirrorPad, kTfLiteBuiltinMirrorPad, pad, kSame},
    {Op::kMul, kTfLiteBuiltinMul, arithmetic},
    {Op::kNeg, kTfLiteBuiltinNeg},
    {Op::kNotEqual, kTfLiteBuiltinNotEqual},
    {Op::kPack, kTfLiteBuiltinPack, pack, kSame},
    {Op::kPad, kTfLiteBuiltinPad, pad, kSame},
    {Op::kPadV2, kTfLiteBuiltinPadv2, pad_with_value, kSame},
    {Op::kPow, kTfLiteBuiltinPow},
    {Op::kPrelu, kTfLiteBuiltinPrelu},
    {Op::kQuantize, kTfLiteBuiltinQuantize},
    {Op::kReduceMax, kTfLiteBuiltinReduceMax, reduce, kSame},
    {Op::kReduceMin, kTfLiteBuiltinReduceMin, reduce, kSame},
    {Op::kReduceProd, kTfLiteBuiltinReduceProd, reduce},
    {Op::kReduceSum, kTfLiteBuiltinSum, reduce},
    {Op::kRelu, kTfLiteBuiltinRelu},
    {Op::kRelu0To1, kTfLiteBuiltinRelu0To1},
    {Op::kRelu1, kTfLiteBuiltinReluN1To1},
    {Op::kRelu6, kTfLiteBuiltinRelu6},
    {Op::kReshape, kTfLiteBuiltinReshape, reshape, kSame},
    {Op::kResizeBilinear, kTfLiteBuiltinResizeBilinear, resize, kSame},
    {Op::kResizeNearestNeighbor, kTfLiteBuiltinResizeNearestNeighbor, resize, kSame},
    {Op::kRound, kTfLiteBuiltinRound},
    {Op::kRsqrt, kTfLiteBuiltinRsqrt},
    {Op::kSelect, kTfLiteBuiltinSelectV2, nullptr, kSame},
    {Op::kSin, kTfLiteBuiltinSin},
    {Op::kSlice, kTfLiteBuiltinSlice, slice, kSame},
    {Op::kSoftmax, kTfLiteBuiltinSoftmax, softmax},
    {Op::kSpaceToBatchNd, kTfLiteBuiltinSpaceToBatchNd, nullptr, kSame},
    {Op::kSpaceToDepth, kTfLiteBuiltinSpaceToDepth, blocks, kSame},
    {Op::kSplit, kTfLiteBuiltinSplit, split, kSame},
    {Op::kSqrt, kTfLiteBuiltinSqrt},
    {Op::kSquare, kTfLiteBuiltinSquare},
    {Op::kSquaredDifference, kTfLiteBuiltinSquaredDifference},
    {Op::kSqueeze, kTfLiteBuiltinReshape, reshape, kSame},
    {Op::kStridedSlice, kTfLiteBuiltinStridedSlice, slice, kSame},
    {Op::kSub, kTfLiteBuiltinSub, arithmetic},
    {Op::kTanh, kTfLiteBuiltinTanh},
    {Op::kTile, kTfLiteBuiltinTile, nullptr, kSame},
    {Op::kTranspose, kTfLiteBuiltinTranspose, transpose, kSame},
    {Op::kTransposeConv2d, kTfLiteBuiltinTransposeConv, transposed_convolution},
    {Op::kUnpack, kTfLiteBuiltinUnpack, unpack, kSame},
};

Status check_operands(const Graph& graph, const Node& node, Scales scales) {
  const Tensor& result = graph.output_of(node);
  const bool shares_scale =
      scales == kSame || (scales == kSameUnlessUnsigned && result.type != DType::kUInt8);
  for (const std::vector<TensorId>* ids : {&node.inputs, &node.outputs}) {
    for (const TensorId id : *ids) {
      if (id == kNoTensor) continue;
      const Tensor& tensor = graph.tensors[id];
      if (tflite_type(tensor.type) == kTfLiteNoType) {
        return unsupported("delegates are not shown ", tensor.type, " tensors");
      }
      if (tensor.shape.elements() == 0) return unsupported("one of its tensors is empty");
      if (shares_scale && tensor.type == result.type && tensor.is_quantized() &&
          !same_encoding(tensor, result)) {
        return unsupported("TFLite's does not change the scale");
      }
    }
  }
  return {};
}

}  // namespace

TfLiteType tflite_type(DType type) {
  constexpr std::pair<DType, TfLiteType> kTypes[] = {
      {DType::kFloat32, kTfLiteFloat32}, {DType::kInt8, kTfLiteInt8},
      {DType::kUInt8, kTfLiteUInt8},     {DType::kInt16, kTfLiteInt16},
      {DType::kInt32, kTfLiteInt32},     {DType::kInt64, kTfLiteInt64},
      {DType::kBool, kTfLiteBool}};
  for (const auto& [ours, theirs] : kTypes) {
    if (ours == type) return theirs;
  }
  return kTfLiteNoType;
}

Result<TfLiteGraph> to_tflite(Graph graph) {
  std::vector<Operator> operators;
  for (const Node& node : graph.nodes) {
    const Row* row = std::find_if(std::begin(kRows), std::end(kRows),
                                  [&](const Row& each) { return each.op == node.op; });
    if (row == std::end(kRows)) return unsupported("delegates are not shown ", node.op);
    LINNET_TRY(check_operands(graph, node, row->scales));
    Draft draft{graph, node, {row->code, node.inputs, node.outputs}};
    if (row->translate != nullptr) LINNET_TRY(row->translate(draft));
    operators.insert(operators.end(), draft.before.begin(), draft.before.end());
    operators.push_back(std::move(draft.op));
    operators.insert(operators.end(), draft.after.begin(), draft.after.end());
  }
  return TfLiteGraph{std::move(graph.tensors), std::move(operators), std::move(graph.inputs),
                     std::move(graph.outputs)};
}

}  // namespace linnet::delegate
