// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/operations/operands.h"

namespace linnet {
namespace {

using operand::kFloats;
using operand::kInt32;
using operand::kReals;

template <OperandTypes kTypes, int kRankLimit = kMaxRank>
void read_unary(NnapiOperands& operands) {
  operands.output(operands.tensor(kTypes, {.max = kRankLimit}));
}

template <OperandTypes kTypes>
void read_binary(NnapiOperands& operands) {
  operands.output(operands.tensor(operands.tensor(kTypes)));
}

void read_comparison(NnapiOperands& operands) {
  operands.tensor(operands.tensor(kReals | kInt32 | operand::kBool));
  operands.output(operand::kBool);
}

Activation read_arithmetic(NnapiOperands& operands, OperandTypes allowed) {
  const OperandTypes type = operands.tensor(allowed, {.max = 4});
  operands.tensor(type, {.max = 4});
  operands.output(type);
  return operands.activation();
}

void read_fused_arithmetic(NnapiOperands& operands) {
  operands.set(FusedActivation{read_arithmetic(operands, kReals | kInt32)});
}

void read_mul(NnapiOperands& operands) {
  read_fused_arithmetic(operands);
  const float product_scale =
      operands.input_tensor(0).quantization.scale * operands.input_tensor(1).quantization.scale;
  operands.require(operands.input_type(0) != operand::kQuant8Unsigned ||
                       operands.output_tensor(0).quantization.scale > product_scale,
                   "the output's scale must exceed the product of the inputs' scales");
}

void read_division(NnapiOperands& operands) {
  operands.set(
      Division{.activation = read_arithmetic(operands, kFloats | kInt32), .floors_integers = true});
}

void read_elu(NnapiOperands& operands) {
  const OperandTypes type = operands.output(operands.tensor(kFloats));
  operands.set(Alpha{operands.real(operand::real_scalar_for(type))});
}

void read_select(NnapiOperands& operands) {
  operands.tensor(operand::kBool);
  read_binary<kReals | kInt32>(operands);
  const Shape& condition = operands.input_tensor(0).shape;
  operands.require_value(condition.is_compatible_with(operands.input_tensor(1).shape) &&
                             condition.is_compatible_with(operands.input_tensor(2).shape),
                         "the inputs must have one shape");
}

void read_cast(NnapiOperands& operands) {
  constexpr OperandTypes kConvertible = kFloats | kInt32 | operand::kQuant8Unsigned;
  const OperandTypes from = operands.tensor(operand::kTensors & ~operand::kQuant8PerChannel);
  operands.output((from & kConvertible) != 0 ? kConvertible : from);
  operands.require(
      operands.input_tensor(0).shape.is_compatible_with(operands.output_tensor(0).shape),
      "the input and output must have one shape");
  operands.set(Cast{.saturates_integers = true});
}

void read_quantize(NnapiOperands& operands) {
  operands.tensor(kFloats);
  operands.output(operand::kQuant8);
}

void read_dequantize(NnapiOperands& operands) {
  operands.tensor(operand::kQuant8 | operand::kQuant8Symmetric | operand::kQuant8PerChannel,
                  {.max = 4});
  operands.output(kFloats);
}

constexpr NnapiDecoder kDecoders[] = {
    {Op::kAbs, read_unary<kFloats | kInt32>},
    {Op::kAdd, read_fused_arithmetic},
    {Op::kCast, read_cast},
    {Op::kDequantize, read_dequantize},
    {Op::kDiv, read_division},
    {Op::kElu, read_elu},
    {Op::kEqual, read_comparison},
    {Op::kExp, read_unary<kFloats>},
    {Op::kFloor, read_unary<kFloats, 4>},
    {Op::kGreater, read_comparison},
    {Op::kGreaterEqual, read_comparison},
    {Op::kHardSwish, read_unary<kReals>},
    {Op::kLess, read_comparison},
    {Op::kLessEqual, read_comparison},
    {Op::kLog, read_unary<kFloats>},
    {Op::kLogicalAnd, read_binary<operand::kBool>},
    {Op::kLogicalNot, read_unary<operand::kBool>},
    {Op::kLogicalOr, read_binary<operand::kBool>},
    {Op::kLogistic, read_unary<kReals, 4>},
    {Op::kMaximum, read_binary<kReals | kInt32>},
    {Op::kMinimum, read_binary<kReals | kInt32>},
    {Op::kMul, read_mul},
    {Op::kNeg, read_unary<kFloats | kInt32>},
    {Op::kNotEqual, read_comparison},
    {Op::kPow, read_binary<kFloats>},
    {Op::kPrelu, read_binary<kReals>},
    {Op::kQuantize, read_quantize},
    {Op::kRelu, read_unary<kReals, 4>},
    {Op::kRelu1, read_unary<kReals, 4>},
    {Op::kRelu6, read_unary<kReals, 4>},
    {Op::kRsqrt, read_unary<kReals>},
    {Op::kSelect, read_select},
    {Op::kSin, read_unary<kFloats>},
    {Op::kSqrt, read_unary<kFloats>},
    {Op::kSub, read_fused_arithmetic},
    {Op::kTanh, read_unary<kReals, 4>},
};

}  // namespace

std::span<const NnapiDecoder> elementwise_decoders() { return kDecoders; }

}  // namespace linnet
