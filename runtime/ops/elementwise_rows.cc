// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/shape_rule.h"

namespace linnet {
namespace {

Status broadcast_inputs(ShapeRule& rule) {
  Shape shape = rule.shape(0);
  for (size_t i = 1; i < rule.input_count(); ++i) {
    LINNET_ASSIGN(shape, broadcast(shape, rule.shape(i)));
  }
  return rule.set_output(0, shape);
}

Status quantize_shape(ShapeRule& rule) {
  LINNET_CHECK(rule.output().is_quantized(), "the output has no scale");
  return same_shape_as_input(rule);
}

Status dequantize_shape(ShapeRule& rule) {
  LINNET_CHECK(rule.input(0).is_quantized() || is_float(rule.input(0).type),
               "the input has no scale");
  return same_shape_as_input(rule);
}

constexpr OpRow row(Op op, const char* name, const char* signature, TypeSet types,
                    AttributeType attributes = nullptr,
                    Status (*shape_rule)(ShapeRule&) = broadcast_inputs) {
  return {.op = op,
          .name = name,
          .signature = signature,
          .types = types,
          .attributes = attributes,
          .shape_rule = shape_rule,
          .traits = kElementwise};
}

constexpr OpRow unary(Op op, const char* name, TypeSet types, AttributeType attributes = nullptr) {
  return row(op, name, "T -> T", types, attributes);
}

constexpr OpRow binary(Op op, const char* name, TypeSet types, AttributeType attributes = nullptr) {
  return row(op, name, "T T -> T", types, attributes);
}

constexpr OpRow comparison(Op op, const char* name) {
  return row(op, name, "T T -> B", types::kNumbers | types::kBool);
}

constexpr TypeSet kRealTypes = types::kFloats | types::kQuantized;
constexpr TypeSet kNumbers = types::kNumbers;

constexpr OpRow kRows[] = {
    unary(Op::kAbs, "ABS", kNumbers),
    unary(Op::kCeil, "CEIL", kRealTypes),
    unary(Op::kCos, "COS", kRealTypes),
    unary(Op::kElu, "ELU", kRealTypes, attribute_type<Alpha>()),
    unary(Op::kExp, "EXP", kRealTypes),
    unary(Op::kFloor, "FLOOR", kRealTypes),
    unary(Op::kGelu, "GELU", kRealTypes, attribute_type<Gelu>()),
    unary(Op::kHardSwish, "HARD_SWISH", kRealTypes),
    unary(Op::kLeakyRelu, "LEAKY_RELU", kRealTypes, attribute_type<Alpha>()),
    unary(Op::kLog, "LOG", kRealTypes),
    unary(Op::kLogicalNot, "LOGICAL_NOT", types::kBool),
    unary(Op::kLogistic, "LOGISTIC", kRealTypes),
    unary(Op::kNeg, "NEG", kNumbers),
    unary(Op::kRelu, "RELU", kNumbers),
    unary(Op::kRelu0To1, "RELU_0_TO_1", kNumbers),
    unary(Op::kRelu1, "RELU1", kNumbers),
    unary(Op::kRelu6, "RELU6", kNumbers),
    unary(Op::kRound, "ROUND", kNumbers),
    unary(Op::kRsqrt, "RSQRT", kRealTypes),
    unary(Op::kSign, "SIGN", kNumbers),
    unary(Op::kSin, "SIN", kRealTypes),
    unary(Op::kSqrt, "SQRT", kRealTypes),
    unary(Op::kSquare, "SQUARE", kNumbers),
    unary(Op::kTanh, "TANH", kRealTypes),

    binary(Op::kAdd, "ADD", kNumbers | types::kComplex, attribute_type<FusedActivation>()),
    binary(Op::kAtan2, "ATAN2", types::kFloats),
    binary(Op::kBitwiseAnd, "BITWISE_AND", types::kIntegers),
    binary(Op::kBitwiseXor, "BITWISE_XOR", types::kIntegers),
    binary(Op::kDiv, "DIV", kNumbers, attribute_type<Division>()),
    binary(Op::kFloorDiv, "FLOOR_DIV", kNumbers),
    binary(Op::kFloorMod, "FLOOR_MOD", kNumbers),
    binary(Op::kLeftShift, "LEFT_SHIFT", types::kIntegers),
    binary(Op::kLogicalAnd, "LOGICAL_AND", types::kBool),
    binary(Op::kLogicalOr, "LOGICAL_OR", types::kBool),
    binary(Op::kMaximum, "MAXIMUM", kNumbers),
    binary(Op::kMinimum, "MINIMUM", kNumbers),
    binary(Op::kMul, "MUL", kNumbers | types::kComplex, attribute_type<FusedActivation>()),
    binary(Op::kPow, "POW", kNumbers),
    row(Op::kPrelu, "PRELU", "T N -> T", kRealTypes),
    binary(Op::kRightShift, "RIGHT_SHIFT", types::kIntegers),
    binary(Op::kSquaredDifference, "SQUARED_DIFFERENCE", kNumbers),
    binary(Op::kSub, "SUB", kNumbers | types::kComplex, attribute_type<FusedActivation>()),

    comparison(Op::kEqual, "EQUAL"),
    comparison(Op::kGreater, "GREATER"),
    comparison(Op::kGreaterEqual, "GREATER_EQUAL"),
    comparison(Op::kLess, "LESS"),
    comparison(Op::kLessEqual, "LESS_EQUAL"),
    comparison(Op::kNotEqual, "NOT_EQUAL"),
    row(Op::kSelect, "SELECT", "B T T -> T", types::kAny),

    row(Op::kCast, "CAST", "T -> *", types::kAny, attribute_type<Cast>()),
    row(Op::kDequantize, "DEQUANTIZE", "T -> F", kNumbers, nullptr, dequantize_shape),
    row(Op::kQuantize, "QUANTIZE", "N -> T", types::kIntegers, nullptr, quantize_shape),
};

}  // namespace

std::span<const OpRow> elementwise_rows() { return kRows; }

}  // namespace linnet
