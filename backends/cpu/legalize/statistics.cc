// SPDX-License-Identifier: Apache-2.0

// Decomposes instance normalization, local response normalization and L2 pooling into reductions
// and element-wise operations.

#include "backends/cpu/legalize/rewriter.h"
#include "runtime/ops/window_attributes.h"

namespace linnet::cpu {

Status rewrite_instance_normalization(Rewriter& rewriter, const Node& node) {
  const auto& attributes = node.get<InstanceNormalization>();
  const Shape shape = rewriter.shape_of(node.inputs[0]);
  const Shape per_channel{shape[0], 1, 1, shape[3]};
  const auto mean_of = [&](TensorId id) {
    return rewriter.apply(Op::kMean, {id, rewriter.integers({1, 2})}, per_channel,
                          Reduction{.keep_dims = true});
  };
  const auto binary = [&](Op op, TensorId a, TensorId b) {
    return rewriter.apply(op, {a, b}, rewriter.shape_of(a), FusedActivation());
  };
  const TensorId centred = binary(Op::kSub, node.inputs[0], mean_of(node.inputs[0]));
  const TensorId variance = mean_of(rewriter.apply(Op::kSquare, {centred}, shape));
  const TensorId inverse_deviation = rewriter.apply(
      Op::kRsqrt, {binary(Op::kAdd, variance, rewriter.scalar(attributes.epsilon))}, per_channel);
  const TensorId factor = binary(Op::kMul, inverse_deviation, rewriter.scalar(attributes.gamma));
  rewriter.add({Op::kAdd,
                {binary(Op::kMul, centred, factor), rewriter.scalar(attributes.beta)},
                node.outputs,
                FusedActivation(),
                node.origin});
  return {};
}

Status rewrite_local_response(Rewriter& rewriter, const Node& node) {
  const auto& attributes = node.get<LocalResponse>();
  const Shape shape = rewriter.shape_of(node.inputs[0]);
  const auto with = [&](Op op, TensorId x, float value) {
    return rewriter.apply(op, {x, rewriter.scalar(value)}, shape,
                          op == Op::kPow ? Attributes() : FusedActivation());
  };
  const int32_t radius = std::min(attributes.radius, shape[attributes.axis] - 1);
  if (radius >= INT32_MAX / 4) return unsupported("the radius is too large");
  const TensorId sums = rewriter.apply(
      Op::kReduceWindow, {rewriter.apply(Op::kSquare, {node.inputs[0]}, shape)}, shape,
      WindowReduction{.axis = attributes.axis,
                      .size = 2 * radius + 1,
                      .pad_before = radius,
                      .pad_after = radius});
  const TensorId base = with(Op::kAdd, with(Op::kMul, sums, attributes.alpha), attributes.bias);
  rewriter.add({Op::kMul,
                {with(Op::kPow, base, -attributes.beta), node.inputs[0]},
                node.outputs,
                FusedActivation(),
                node.origin});
  return {};
}

Status rewrite_l2_pool(Rewriter& rewriter, const Node& node) {
  Pool pool = node.get<Pool>();
  const Activation activation = std::exchange(pool.activation, Activation::kNone);
  const Shape shape = rewriter.shape_of(node.outputs[0]);
  const TensorId squares =
      rewriter.apply(Op::kSquare, {node.inputs[0]}, rewriter.shape_of(node.inputs[0]));
  const TensorId root = rewriter.apply(
      Op::kSqrt, {rewriter.apply(Op::kAveragePool2d, {squares}, shape, pool)}, shape);
  // A root is never negative, so RELU also serves where there is no activation.
  const Op clamp = activation == Activation::kRelu1   ? Op::kRelu1
                   : activation == Activation::kRelu6 ? Op::kRelu6
                                                      : Op::kRelu;
  rewriter.add({clamp, {root}, node.outputs, {}, node.origin});
  return {};
}

}  // namespace linnet::cpu
