// SPDX-License-Identifier: Apache-2.0

// float16 and quantized int16 nodes are computed in float32, between two conversions. The
// conversions fuse into neighbouring element-wise programs, so a tensor between two such nodes is
// only rounded, and never stored in 16 bits.

#include <cfloat>
#include <cmath>

#include "backends/cpu/legalize/rewriter.h"
#include "backends/cpu/lowerings.h"
#include "runtime/arithmetic/layer_arithmetic.h"
#include "runtime/arithmetic/quantization.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/cost.h"

namespace linnet::cpu {
namespace {

constexpr size_t kWeights = 1;
constexpr size_t kBias = 2;

bool is_gemm_like(Op op) {
  return op == Op::kBatchMatmul || op == Op::kConv2d || op == Op::kDepthwiseConv2d ||
         op == Op::kFullyConnected || op == Op::kGroupedConv2d || op == Op::kTransposeConv2d;
}

// Adds `wide` with float32 in place of each output of `type`, and then converts those.
void add_and_narrow(Rewriter& rewriter, Node wide, DType type, float correction = 1) {
  std::vector<std::pair<TensorId, TensorId>> results;
  for (TensorId& id : wide.outputs) {
    if (rewriter.graph().tensors[id].type != type) continue;
    results.emplace_back(rewriter.graph().add({.shape = rewriter.shape_of(id)}), id);
    id = results.back().first;
  }
  rewriter.add(std::move(wide));
  for (auto [from, to] : results) {
    if (correction != 1) {
      from = rewriter.apply(Op::kMul, {from, rewriter.scalar(correction)}, rewriter.shape_of(to),
                            FusedActivation());
    }
    if (rewriter.shape_of(to).elements() != 0) rewriter.add({Op::kQuantize, {from}, {to}});
  }
}

// The requantization multiplier for each scale of the weights. For 64-bit sums TFLite keeps only 16
// bits of a multiplier, which moves a large result by an LSB, so this rounds them likewise.
std::vector<double> multipliers_of(const Graph& graph, const Node& node) {
  const Tensor& x = graph.input_of(node, 0);
  const Tensor& weights = graph.input_of(node, kWeights);
  const bool is_wide =
      has_wide_sums(x, node.has_input(kBias) ? &graph.input_of(node, kBias) : nullptr);
  std::vector<double> multipliers(std::max<size_t>(weights.quantization.channel_scales.size(), 1));
  for (size_t channel = 0; channel < multipliers.size(); ++channel) {
    const double exact = requantization_scale(node.op, x, weights, graph.output_of(node), channel);
    const Multiplier fixed_point = Multiplier::from(exact);
    multipliers[channel] =
        is_wide && fixed_point.mantissa != 0
            ? std::ldexp(multiply_wide(1, {fixed_point.mantissa, 15}), fixed_point.shift - 15)
            : exact;
  }
  return multipliers;
}

// A copy of a constant with the same integers, whose scales are the multipliers times `factor`.
TensorId rescaled(Graph& graph, TensorId id, std::span<const double> multipliers, double factor) {
  Tensor tensor = graph.tensors[id];
  Quantization& quantization = tensor.quantization;
  quantization.channel_scales = Scales::generate(multipliers.size(), [&](size_t channel) {
    // A scale of 0 would mean none.
    return std::max(static_cast<float>(multipliers[channel] * factor), FLT_MIN);
  });
  quantization.scale = 0;
  if (multipliers.size() == 1) {
    quantization.scale = std::exchange(quantization.channel_scales, {})[0];
  }
  return graph.add(std::move(tensor));
}

// Refuses a layer whose sums or biases float32 cannot compute within an LSB of the output.
Status check_gemm_gain(const Graph& graph, const Node& node, std::span<const double> multipliers) {
  const Tensor& weights = graph.input_of(node, kWeights);
  const int64_t results = std::max<int64_t>(graph.output_of(node).shape.elements(), 1);
  const double terms =
      std::max(static_cast<double>(count_macs(graph, node)) / static_cast<double>(results), 1.0);
  // A typical weight is a quarter of the largest, or less.
  const double typical_weight = static_cast<double>(range_of(weights.type).max) / 4;
  // Each addition rounds, so a long sum also loses bits of its own.
  const double roundings = std::sqrt(std::max(terms / 64, 1.0));
  LINNET_TRY(check_int16_gain(std::ranges::max(multipliers) * typical_weight * std::sqrt(terms) *
                              roundings));
  if (!node.has_input(kBias)) return {};
  const Tensor& bias = graph.input_of(node, kBias);
  for (int64_t i = 0; i < bias.shape.elements(); ++i) {
    const auto value = static_cast<double>(load_integer(bias.type, bias.data.get(), i));
    LINNET_TRY(check_int16_gain(std::abs(value) * multipliers[i % multipliers.size()] / INT16_MAX));
  }
  return {};
}

Status widen_int16_gemm(Rewriter& rewriter, Node node) {
  Graph& graph = rewriter.graph();
  const Tensor& weights = graph.input_of(node, kWeights);
  const bool has_constant_weights = weights.is_constant();
  const bool is_plain_matmul = node.op == Op::kBatchMatmul && is_quantized_int16(weights);
  if (!weights.is_quantized() || !(has_constant_weights || is_plain_matmul) ||
      (node.has_input(kBias) && !graph.input_of(node, kBias).is_constant())) {
    return unsupported("int16 layers are tuned for constant weights and biases only");
  }
  const std::vector<double> multipliers = multipliers_of(graph, node);
  LINNET_TRY(check_gemm_gain(graph, node, multipliers));
  const double y_scale = graph.output_of(node).quantization.scale;
  const double to_weight_scale = y_scale / graph.input_of(node, 0).quantization.scale;
  float correction = 1;
  if (has_constant_weights) {
    node.inputs[kWeights] = rescaled(graph, node.inputs[kWeights], multipliers, to_weight_scale);
  } else {
    correction = static_cast<float>(multipliers[0] * to_weight_scale / weights.quantization.scale);
  }
  if (node.has_input(kBias)) {
    node.inputs[kBias] = rescaled(graph, node.inputs[kBias], multipliers, y_scale);
    graph.tensors.back().quantization.zero_point = 0;
    graph.tensors.back().quantization.channel_axis = 0;
  }
  for (size_t i = 0; i <= kBias; ++i) {
    if (node.has_input(i)) node.inputs[i] = rewriter.widened(node.inputs[i]);
  }
  add_and_narrow(rewriter, std::move(node), DType::kInt16, correction);
  return {};
}

bool is_reduction(Op op) {
  return op == Op::kMean || op == Op::kReduceMax || op == Op::kReduceMin || op == Op::kReduceSum;
}

// These operations work on stored values, whatever the scales.
bool ignores_scales(Op op) { return op == Op::kAveragePool2d || op == Op::kMaxPool2d; }

}  // namespace

bool has_float16(const Graph& graph, const Node& node) {
  // The first three are the conversions, and each element of a RANGE is rounded before the next.
  if (node.op == Op::kCast || node.op == Op::kDequantize || node.op == Op::kQuantize ||
      node.op == Op::kBitcast || node.op == Op::kRange) {
    return false;
  }
  const auto is_float16 = [&](TensorId id) {
    return id != kNoTensor && graph.tensors[id].type == DType::kFloat16;
  };
  return std::ranges::any_of(node.inputs, is_float16) ||
         std::ranges::any_of(node.outputs, is_float16);
}

Status widen_float16(Rewriter& rewriter, const Node& node) {
  Node wide = node;
  // A GEMM takes float16 weights as they are. So if x is float16, widening x alone may be enough.
  const bool keeps_weights =
      is_gemm_like(node.op) && rewriter.graph().input_of(node, 0).type == DType::kFloat16;
  for (size_t i = 0; i < (keeps_weights ? 1 : node.inputs.size()); ++i) {
    if (node.has_input(i) && rewriter.graph().input_of(node, i).type == DType::kFloat16) {
      wide.inputs[i] = rewriter.widened(node.inputs[i]);
    }
  }
  add_and_narrow(rewriter, std::move(wide), DType::kFloat16);
  return {};
}

bool is_int16_layer(const Graph& graph, const Node& node) {
  return (is_gemm_like(node.op) || is_reduction(node.op) || ignores_scales(node.op)) &&
         is_quantized_int16(graph.input_of(node, 0)) && is_quantized_int16(graph.output_of(node));
}

Status widen_int16(Rewriter& rewriter, const Node& node) {
  if (is_gemm_like(node.op)) return widen_int16_gemm(rewriter, node);
  const Tensor& x = rewriter.graph().input_of(node, 0);
  const Tensor& y = rewriter.graph().output_of(node);
  if (ignores_scales(node.op) && !same_encoding(x, y)) {
    return unsupported("there is no tuned kernel from ", x, " to ", y);
  }
  const bool sums = node.op == Op::kReduceSum && is_resolved(rewriter.graph(), node);
  const int64_t terms = sums ? x.shape.elements() / std::max<int64_t>(y.shape.elements(), 1) : 1;
  LINNET_TRY(check_int16_gain(x.quantization.scale / y.quantization.scale *
                              std::sqrt(static_cast<double>(terms))));
  Node wide = node;
  if (!is_reduction(node.op)) wide.inputs[0] = rewriter.widened(node.inputs[0]);
  add_and_narrow(rewriter, std::move(wide), DType::kInt16);
  return {};
}

}  // namespace linnet::cpu
