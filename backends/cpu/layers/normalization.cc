// SPDX-License-Identifier: Apache-2.0

// SOFTMAX, LOG_SOFTMAX and L2_NORMALIZATION.
#include <cmath>

#include "backends/cpu/kernels/normalize.h"
#include "backends/cpu/layers/copy.h"
#include "backends/cpu/layers/reduction.h"
#include "backends/cpu/lowerings.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

class NormalizeLayer final : public LineLayer {
 public:
  NormalizeLayer(const Kernels& kernels, Op op, TensorId from, TensorId to, const Shape& shape,
                 const LineNormalization& normalization)
      : LineLayer(from, to, shape, shape.elements() / normalization.length),
        kernel_(op == Op::kSoftmax      ? kernels.normalize.softmax
                : op == Op::kLogSoftmax ? kernels.normalize.log_softmax
                                        : kernels.normalize.l2),
        normalization_(normalization) {
    name = op == Op::kL2Normalization ? "l2 normalization" : "softmax";
    const auto elements = static_cast<double>(shape.elements());
    ns = elements * 2 / kernels.lanes + 4 * elements / static_cast<double>(normalization.length);
    scratch_bytes = 2 * (normalization.length + kSoftmaxBlock) * sizeof(float);
  }

 private:
  void run_lines(const Memory& memory, Range lines) const override {
    const int64_t first = lines.begin * normalization_.length * (normalization_.from_bytes ? 1 : 4);
    kernel_(normalization_, memory.at<std::byte>(inputs[0], first),
            memory.at<std::byte>(outputs[0], first), lines.size(),
            reinterpret_cast<float*>(memory.scratch()));
  }

  LineNormalizer kernel_;
  LineNormalization normalization_;
};

// The factor from differences of stored values to a softmax's exponents.
float softmax_scale(const Tensor& x, const Node& node) {
  return node.get<Softmax>().beta * (is_8_bit(x.type) ? x.quantization.scale : 1);
}

Status check_softmax(const Graph& graph, const Node& node) {
  const float scale = softmax_scale(graph.input_of(node, 0), node);
  LINNET_TRY(check_float32_or_8_bit(graph, node));
  if (!std::isnormal(scale) || scale < 0) return unsupported("beta is not a usual positive number");
  return {};
}

// The kernels work along the last axis, so any other is moved there and back.
void lower_normalization(Builder& builder, const Node& node) {
  const Tensor& x = builder.graph().input_of(node, 0);
  const bool is_l2 = node.op == Op::kL2Normalization;
  const int axis = is_l2 ? node.get<Axis>().axis : node.get<Softmax>().axis;
  const int64_t length = x.shape[axis];
  const int64_t inner = x.shape.product(axis + 1, x.shape.rank());
  const bool from_bytes = is_8_bit(x.type);
  const LineNormalization normalization{
      .from_bytes = from_bytes,
      .zero_point = static_cast<float>(from_bytes ? stored_zero_point(x) : 0),
      .scale = is_l2 ? 1 : softmax_scale(x, node),
      .length = length,
      .rescale = rescale_for(builder.graph().output_of(node)),
      .has_many_lines = x.shape.elements() >= length * builder.kernels().lanes};
  const auto normalize = [&](TensorId from, TensorId to) {
    builder.add(std::make_unique<NormalizeLayer>(builder.kernels(), node.op, from, to, x.shape,
                                                 normalization));
  };
  if (inner == 1) return normalize(builder.stored(node.inputs[0]), node.outputs[0]);
  const TensorId before = builder.temporary(x.type, x.shape);
  const TensorId after = builder.temporary(x.type, x.shape);
  add_transposition(builder, builder.stored(node.inputs[0]), before, length, inner);
  normalize(before, after);
  add_transposition(builder, after, node.outputs[0], inner, length);
}

constexpr Lowering kLowerings[] = {
    {Op::kL2Normalization, check_float32_or_8_bit, lower_normalization},
    {Op::kLogSoftmax, check_softmax, lower_normalization},
    {Op::kSoftmax, check_softmax, lower_normalization},
};

}  // namespace

std::span<const Lowering> normalization_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
