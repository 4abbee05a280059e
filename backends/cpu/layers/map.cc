// SPDX-License-Identifier: Apache-2.0

// The element-wise operations whose results are exact: integer arithmetic, comparisons, logic,
// selection and casts. They make up counters, shapes and attention masks.

#include <optional>

#include "backends/cpu/layers/copy.h"
#include "backends/cpu/layers/map_layer.h"
#include "backends/cpu/lowerings.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/activation.h"
#include "runtime/ops/attributes.h"

namespace linnet::cpu {
namespace {

bool has_only_plain_integers(const Graph& graph, const Node& node) {
  return is_on_plain_integers(graph, node) && is_plain_integer(graph.tensors[node.inputs.back()]);
}

void lower_unary(Builder& builder, const Node& node) {
  const TensorId x = builder.stored(node.inputs[0]);
  if (node.op == Op::kRound) return add_alias(builder, x, node.outputs[0]);
  const MapKernel kernel = builder.kernels().map.arithmetic(node.op, builder.tensor(x).type);
  add_map(builder, "integer", kernel, {x}, node.outputs[0]);
}

DomainCheck domain_of(const MapKernels& kernels, const Node& node, const Tensor& right) {
  const bool divides = node.op == Op::kFloorDiv || node.op == Op::kFloorMod ||
                       (node.op == Op::kDiv && !node.get<Division>().floors_integers);
  if (!divides && node.op != Op::kPow) return {};
  if (right.is_constant() && right.shape.elements() == 1 &&
      load_integer(right.type, right.data.get(), 0) > 0) {
    return {};
  }
  if (divides) return {kernels.any_zero(right.type), "an integer is divided by zero"};
  return {kernels.any_negative(right.type), "an integer is raised to a negative power"};
}

std::optional<Op> fused_relu_of(const Node& node) {
  const Activation activation = fused_activation(node);
  if (activation == Activation::kRelu) return Op::kRelu;
  if (activation == Activation::kRelu1) return Op::kRelu1;
  if (activation == Activation::kRelu6) return Op::kRelu6;
  return std::nullopt;
}

void lower_binary(Builder& builder, const Node& node) {
  const MapKernels& kernels = builder.kernels().map;
  const Tensor& y = builder.graph().output_of(node);
  const bool floors = node.op == Op::kDiv && node.get<Division>().floors_integers;
  const std::optional<Op> relu = fused_relu_of(node);
  const TensorId result = relu ? builder.temporary(y.type, y.shape) : node.outputs[0];
  add_map(builder, "integer", kernels.arithmetic(floors ? Op::kFloorDiv : node.op, y.type),
          {builder.stored(node.inputs[0]), builder.stored(node.inputs[1])}, result,
          domain_of(kernels, node, builder.graph().input_of(node, 1)));
  if (relu)
    add_map(builder, "integer", kernels.arithmetic(*relu, y.type), {result}, node.outputs[0]);
}

bool is_scaled(const Tensor& tensor) { return tensor.is_quantized() && !is_plain_integer(tensor); }

Status check_comparison(const Graph& graph, const Node& node) {
  for (const TensorId id : node.inputs) {
    if (graph.tensors[id].quantization.is_per_channel()) {
      return unsupported("there is no tuned comparison of ", graph.tensors[id]);
    }
  }
  return {};
}

// Quantized values compare as the float32 numbers that they dequantize to. With a common encoding
// those have the same order as the stored integers, unless the scale makes several of them overflow
// or underflow.
bool compares_as_stored(const Tensor& a, const Tensor& b) {
  if (!is_scaled(a) && !is_scaled(b)) return a.type != DType::kFloat16;
  return same_encoding(a, b) && a.quantization.scale > 0x1p-100F && a.quantization.scale < 0x1p100F;
}

TensorId as_float32(Builder& builder, TensorId id) {
  const Tensor& x = builder.graph().tensors[id];
  if (!is_scaled(x)) return cast_to(builder, builder.stored(id), DType::kFloat32);
  const auto scalar = [&](float value) {
    return builder.constant(constant_tensor(DType::kFloat32, {}, &value));
  };
  const TensorId y = builder.temporary(DType::kFloat32, x.shape);
  add_map(builder, "dequantize", builder.kernels().map.dequantize(x.type),
          {builder.stored(id), scalar(static_cast<float>(x.quantization.zero_point)),
           scalar(x.quantization.scale)},
          y);
  return y;
}

void lower_comparison(Builder& builder, const Node& node) {
  const Graph& graph = builder.graph();
  const bool as_stored = compares_as_stored(graph.input_of(node, 0), graph.input_of(node, 1));
  const auto operand = [&](TensorId id) {
    return as_stored ? builder.stored(id) : as_float32(builder, id);
  };
  TensorId a = operand(node.inputs[0]);
  TensorId b = operand(node.inputs[1]);
  Op op = node.op;
  if (op == Op::kGreater || op == Op::kGreaterEqual) {
    op = op == Op::kGreater ? Op::kLess : Op::kLessEqual;
    std::swap(a, b);
  }
  add_map(builder, "compare", builder.kernels().map.comparison(op, builder.tensor(a).type), {a, b},
          node.outputs[0]);
}

void lower_logic(Builder& builder, const Node& node) {
  add_map(builder, "logic", builder.kernels().map.logic(node.op),
          {node.inputs.front(), node.inputs.back()}, node.outputs[0]);
}

Status check_select(const Graph& graph, const Node& node) {
  const Tensor& y = graph.output_of(node);
  if (is_scaled(y) &&
      (!same_encoding(graph.input_of(node, 1), y) || !same_encoding(graph.input_of(node, 2), y))) {
    return unsupported("there is no tuned kernel that requantizes as it selects");
  }
  return {};
}

void lower_select(Builder& builder, const Node& node) {
  const size_t element_bytes = element_size(builder.graph().output_of(node).type);
  add_map(builder, "select", builder.kernels().map.select(element_bytes),
          {node.inputs[0], builder.stored(node.inputs[1]), builder.stored(node.inputs[2])},
          node.outputs[0]);
}

// A cast from 8 bits to float32 instead starts an element-wise program (elementwise.cc).
bool is_not_from_bytes_to_float32(const Graph& graph, const Node& node) {
  return !is_8_bit(graph.input_of(node, 0).type) || graph.output_of(node).type != DType::kFloat32;
}

Status check_cast(const Graph& graph, const Node& node) {
  const DType from = graph.input_of(node, 0).type;
  const DType to = graph.output_of(node).type;
  const TypeSet others = type_bit(DType::kUInt64) | type_bit(DType::kString);
  if (from == to || ((type_bit(from) | type_bit(to)) & others) == 0) return {};
  return unsupported("there is no tuned cast from ", from, " to ", to);
}

void lower_cast(Builder& builder, const Node& node) {
  const Tensor from{.type = builder.graph().input_of(node, 0).type};
  const Tensor to{.type = builder.graph().output_of(node).type};
  TensorId x = builder.stored(node.inputs[0]);
  if (from.type == to.type) return add_alias(builder, x, node.outputs[0]);
  if (node.get<Cast>().saturates_integers && is_plain_integer(from) && is_plain_integer(to)) {
    x = cast_to(builder, x, DType::kFloat64);
  }
  add_cast(builder, x, node.outputs[0]);
}

constexpr Lowering unary(Op op) { return {op, check_any_type, lower_unary, is_on_plain_integers}; }
constexpr Lowering binary(Op op) {
  return {op, check_any_type, lower_binary, has_only_plain_integers};
}
constexpr Lowering comparison(Op op) { return {op, check_comparison, lower_comparison}; }
constexpr Lowering logic(Op op) { return {op, check_any_type, lower_logic}; }

constexpr Lowering kLowerings[] = {
    unary(Op::kAbs),
    unary(Op::kNeg),
    unary(Op::kRelu),
    unary(Op::kRelu0To1),
    unary(Op::kRelu1),
    unary(Op::kRelu6),
    unary(Op::kRound),
    unary(Op::kSign),
    unary(Op::kSquare),
    binary(Op::kAdd),
    binary(Op::kBitwiseAnd),
    binary(Op::kBitwiseXor),
    binary(Op::kDiv),
    binary(Op::kFloorDiv),
    binary(Op::kFloorMod),
    binary(Op::kLeftShift),
    binary(Op::kMaximum),
    binary(Op::kMinimum),
    binary(Op::kMul),
    binary(Op::kPow),
    binary(Op::kRightShift),
    binary(Op::kSquaredDifference),
    binary(Op::kSub),
    comparison(Op::kEqual),
    comparison(Op::kGreater),
    comparison(Op::kGreaterEqual),
    comparison(Op::kLess),
    comparison(Op::kLessEqual),
    comparison(Op::kNotEqual),
    logic(Op::kLogicalAnd),
    logic(Op::kLogicalNot),
    logic(Op::kLogicalOr),
    {Op::kSelect, check_select, lower_select},
    {Op::kCast, check_cast, lower_cast, is_not_from_bytes_to_float32},
};

}  // namespace

std::span<const Lowering> map_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
