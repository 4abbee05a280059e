// SPDX-License-Identifier: Apache-2.0

// Element-wise operators, conversions and reductions.
#include <cmath>

#include "runtime/tflite/import/operators.h"

namespace linnet::tflite {
namespace {

// The options of ADD, SUB, MUL and DIV all start with the activation.
Status arithmetic(Operation& op) {
  LINNET_ASSIGN(const Activation activation, activation_of(op.params<TfLiteFusedActivation>()));
  return op.op == Op::kDiv ? op.emit(Division{activation}) : op.emit(FusedActivation{activation});
}

Status add_n(Operation& op) {
  LINNET_CHECK(op.inputs.size() >= 2, "it needs at least two inputs");
  LINNET_TRY(op.expect(op.inputs.size(), op.inputs.size()));
  TensorId sum = op.inputs[0];
  for (size_t i = 1; i < op.inputs.size(); ++i) {
    const TensorId next =
        i + 1 < op.inputs.size() ? op.temporary_like(op.outputs[0]) : op.outputs[0];
    LINNET_TRY(op.emit(Op::kAdd, {std::exchange(sum, next), op.inputs[i]}, {next}));
  }
  return {};
}

Status bitwise_and(Operation& op) {
  LINNET_TRY(op.expect(2, 2));
  if (op.tensor(op.inputs[0]).type == DType::kBool) op.op = Op::kLogicalAnd;
  return op.emit();
}

Status leaky_relu(Operation& op) {
  return op.emit(Alpha{op.params<TfLiteLeakyReluParams>().alpha});
}

Status gelu(Operation& op) { return op.emit(Gelu{op.params<TfLiteGeluParams>().approximate}); }

// SELECT, unlike SELECT_V2, lays a vector of conditions along the first axis.
Status select(Operation& op) {
  LINNET_TRY(op.expect(3, 3));
  const size_t rank = op.declared_input(1).shape.size();
  if (op.declared_input(0).shape.size() == 1 && rank > 1) {
    std::vector<int32_t> column(rank, 1);
    column[0] = -1;
    const TensorId rows = op.temporary(DType::kBool);
    LINNET_TRY(op.emit(Op::kReshape, {std::exchange(op.inputs[0], rows), op.ints(column)}, {rows}));
  }
  return op.emit();
}

Status dequantize(Operation& op) {
  LINNET_TRY(op.expect(1, 1));
  // `to_constant` has already dequantized a constant whose quantization the graph cannot express.
  const Tensor& input = op.tensor(op.inputs[0]);
  if (input.type != DType::kFloat32 || !same_encoding(input, op.tensor(op.outputs[0])))
    return op.emit();
  op.outputs[0] = op.inputs[0];
  return {};
}

// Rounds to a grid of 2^bits points, which is shifted so that 0 lies on it.
Status fake_quant(Operation& op) {
  LINNET_TRY(op.expect(1, 1));
  const auto& params = op.params<TfLiteFakeQuantParams>();
  LINNET_CHECK(params.num_bits >= 2 && params.num_bits <= 16 && params.min < params.max,
               "its range or number of bits is wrong");
  const float first = params.narrow_range ? 1 : 0;
  const auto last = static_cast<float>((1 << params.num_bits) - 1);
  const float scale = (params.max - params.min) / (last - first);
  const float zero = std::round(std::clamp(first - params.min / scale, first, last));
  const float low = (first - zero) * scale;
  const std::pair<Op, float> chain[] = {{Op::kMaximum, low}, {Op::kMinimum, (last - zero) * scale},
                                        {Op::kSub, low},     {Op::kMul, 1 / scale},
                                        {Op::kAdd, 0.5F},    {Op::kFloorDiv, 1},
                                        {Op::kMul, scale},   {Op::kAdd, low}};
  TensorId value = op.inputs[0];
  for (const auto& link : chain) {
    const TensorId operand = op.add(constant_tensor(DType::kFloat32, {}, &link.second));
    const TensorId next =
        &link == std::end(chain) - 1 ? op.outputs[0] : op.temporary(DType::kFloat32);
    LINNET_TRY(op.emit(link.first, {std::exchange(value, next), operand}, {next}));
  }
  return {};
}

Status bucketize(Operation& op) {
  LINNET_TRY(op.expect(1, 1));
  const auto& params = op.params<TfLiteBucketizeParams>();
  op.inputs.push_back(
      op.add(constant_tensor(DType::kFloat32, {params.num_boundaries}, params.boundaries)));
  return op.emit();
}

Status reduce(Operation& op) {
  return op.emit(Reduction{op.params<TfLiteReducerParams>().keep_dims});
}

Status arg_reduce(Operation& op) {
  LINNET_TRY(op.expect(2, 2));
  return op.emit_with_scalar({op.inputs[0]}, op.inputs[1],
                             [](int32_t axis) { return ArgReduction{axis}; });
}

Status cumsum(Operation& op) {
  LINNET_TRY(op.expect(2, 2));
  const TfLiteCumsumParams params = op.params<TfLiteCumsumParams>();
  return op.emit_with_scalar({op.inputs[0]}, op.inputs[1], [params](int32_t axis) {
    return Cumsum{axis, params.exclusive, params.reverse};
  });
}

template <SegmentReduce::Kind kKind>
Status unsorted_segments(Operation& op) {
  LINNET_TRY(op.expect(3, 3));
  return op.emit(SegmentReduce{kKind});
}

using Kind = SegmentReduce::Kind;

constexpr OperatorRow kRows[] = {
    {kTfLiteBuiltinAbs, Op::kAbs},
    {kTfLiteBuiltinAdd, Op::kAdd, arithmetic},
    {kTfLiteBuiltinAddN, Op::kAdd, add_n},
    {kTfLiteBuiltinArgMax, Op::kArgMax, arg_reduce},
    {kTfLiteBuiltinArgMin, Op::kArgMin, arg_reduce},
    {kTfLiteBuiltinAtan2, Op::kAtan2},
    {kTfLiteBuiltinBitcast, Op::kBitcast},
    {kTfLiteBuiltinBitwiseXor, Op::kBitwiseXor},
    {kTfLiteBuiltinBucketize, Op::kBucketize, bucketize},
    {kTfLiteBuiltinCast, Op::kCast},
    {kTfLiteBuiltinCeil, Op::kCeil},
    {kTfLiteBuiltinComplexAbs, Op::kComplexAbs},
    {kTfLiteBuiltinCos, Op::kCos},
    {kTfLiteBuiltinCumsum, Op::kCumsum, cumsum},
    {kTfLiteBuiltinDequantize, Op::kDequantize, dequantize},
    {kTfLiteBuiltinDiv, Op::kDiv, arithmetic},
    {kTfLiteBuiltinElu, Op::kElu},
    {kTfLiteBuiltinEqual, Op::kEqual},
    {kTfLiteBuiltinExp, Op::kExp},
    {kTfLiteBuiltinFakeQuant, Op::kFloorDiv, fake_quant},
    {kTfLiteBuiltinFloor, Op::kFloor},
    {kTfLiteBuiltinFloorDiv, Op::kFloorDiv},
    {kTfLiteBuiltinFloorMod, Op::kFloorMod},
    {kTfLiteBuiltinGelu, Op::kGelu, gelu},
    {kTfLiteBuiltinGreater, Op::kGreater},
    {kTfLiteBuiltinGreaterEqual, Op::kGreaterEqual},
    {kTfLiteBuiltinHardSwish, Op::kHardSwish},
    {kTfLiteBuiltinImag, Op::kImag},
    {kTfLiteBuiltinLeakyRelu, Op::kLeakyRelu, leaky_relu},
    {kTfLiteBuiltinLess, Op::kLess},
    {kTfLiteBuiltinLessEqual, Op::kLessEqual},
    {kTfLiteBuiltinLog, Op::kLog},
    {kTfLiteBuiltinLogicalAnd, Op::kLogicalAnd},
    {kTfLiteBuiltinLogicalNot, Op::kLogicalNot},
    {kTfLiteBuiltinLogicalOr, Op::kLogicalOr},
    {kTfLiteBuiltinLogistic, Op::kLogistic},
    {kTfLiteBuiltinMaximum, Op::kMaximum},
    {kTfLiteBuiltinMean, Op::kMean, reduce},
    {kTfLiteBuiltinMinimum, Op::kMinimum},
    {kTfLiteBuiltinMul, Op::kMul, arithmetic},
    {kTfLiteBuiltinNeg, Op::kNeg},
    {kTfLiteBuiltinNotEqual, Op::kNotEqual},
    {kTfLiteBuiltinPow, Op::kPow},
    {kTfLiteBuiltinPrelu, Op::kPrelu},
    {kTfLiteBuiltinQuantize, Op::kQuantize},
    {kTfLiteBuiltinReal, Op::kReal},
    {kTfLiteBuiltinReduceAll, Op::kReduceAll, reduce},
    {kTfLiteBuiltinReduceAny, Op::kReduceAny, reduce},
    {kTfLiteBuiltinReduceMax, Op::kReduceMax, reduce},
    {kTfLiteBuiltinReduceMin, Op::kReduceMin, reduce},
    {kTfLiteBuiltinReduceProd, Op::kReduceProd, reduce},
    {kTfLiteBuiltinRelu, Op::kRelu},
    {kTfLiteBuiltinRelu0To1, Op::kRelu0To1},
    {kTfLiteBuiltinRelu6, Op::kRelu6},
    {kTfLiteBuiltinReluN1To1, Op::kRelu1},
    {kTfLiteBuiltinRfft2d, Op::kRfft2d},
    {kTfLiteBuiltinRightShift, Op::kRightShift},
    {kTfLiteBuiltinRound, Op::kRound},
    {kTfLiteBuiltinRsqrt, Op::kRsqrt},
    {kTfLiteBuiltinSegmentSum, Op::kSegmentReduce},
    {kTfLiteBuiltinSelect, Op::kSelect, select},
    {kTfLiteBuiltinSelectV2, Op::kSelect},
    {kTfLiteBuiltinSign, Op::kSign},
    {kTfLiteBuiltinSin, Op::kSin},
    {kTfLiteBuiltinSqrt, Op::kSqrt},
    {kTfLiteBuiltinSquare, Op::kSquare},
    {kTfLiteBuiltinSquaredDifference, Op::kSquaredDifference},
    {kTfLiteBuiltinStablehloAdd, Op::kAdd},
    {kTfLiteBuiltinStablehloAnd, Op::kBitwiseAnd, bitwise_and},
    {kTfLiteBuiltinStablehloMaximum, Op::kMaximum},
    {kTfLiteBuiltinStablehloMinimum, Op::kMinimum},
    {kTfLiteBuiltinStablehloMultiply, Op::kMul},
    {kTfLiteBuiltinStablehloShiftLeft, Op::kLeftShift},
    {kTfLiteBuiltinSub, Op::kSub, arithmetic},
    {kTfLiteBuiltinSum, Op::kReduceSum, reduce},
    {kTfLiteBuiltinTanh, Op::kTanh},
    {kTfLiteBuiltinTopkV2, Op::kTopKV2},
    {kTfLiteBuiltinUnsortedSegmentMax, Op::kSegmentReduce, unsorted_segments<Kind::kMax>},
    {kTfLiteBuiltinUnsortedSegmentMin, Op::kSegmentReduce, unsorted_segments<Kind::kMin>},
    {kTfLiteBuiltinUnsortedSegmentProd, Op::kSegmentReduce, unsorted_segments<Kind::kProduct>},
    {kTfLiteBuiltinUnsortedSegmentSum, Op::kSegmentReduce, unsorted_segments<Kind::kSum>},
};

}  // namespace

std::span<const OperatorRow> math_operators() { return kRows; }

}  // namespace linnet::tflite
