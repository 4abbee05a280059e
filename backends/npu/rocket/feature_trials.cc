// SPDX-License-Identifier: Apache-2.0

// The known-answer jobs for the optional features of features.h.
#include "backends/npu/rocket/trials.h"
#include "runtime/ops/op.h"

namespace linnet::rocket {
namespace {

using npu::TrialGraph;

constexpr Convolution kPlain{{Padding::kSame}};

float scale_of(TrialGraph& g, TensorId id) { return g.graph().tensors[id].quantization.scale; }

// The accumulators reach far beyond both ends of the LUT. Its slope is below 1, so that an error of
// one LSB does not grow. Two images make two tasks.
Graph table_graph(Op op, const Shape& weights, Activation activation) {
  TrialGraph g(DType::kInt8);
  const TensorId x = g.filter(op, g.input({2, 9, 11, weights.back()}), weights,
                              Convolution{{Padding::kSame}, activation}, true);
  g.graph().tensors[x].quantization.scale /= 3;
  return g.finish(g.apply(Op::kLeakyRelu, {x}, Alpha{0.25F}, scale_of(g, x) * 1.1F));
}

// The convolution saturates at both ends. Two images make tasks for a part of each surface.
Graph sum_graph(Op op, const Shape& input, int32_t outputs, Activation activation) {
  TrialGraph g(DType::kInt8);
  const TensorId x =
      g.filter(Op::kConv2d, g.input(input), {outputs, 1, 1, input.back()}, kPlain, true);
  const float scale = g.graph().tensors[x].quantization.scale /= 2;
  const TensorId other = g.input({input[0], input[1], input[2], outputs}, scale * 0.7F);
  return g.finish(g.apply(op, {x, other}, FusedActivation{activation}, scale * 1.6F));
}

// Tasks that reuse weights, and one that reads what the task before it wrote.
Graph chain_graph() {
  TrialGraph g(DType::kUInt8);
  const TensorId x = g.filter(Op::kConv2d, g.input({3, 6, 7, 24}), {40, 1, 1, 24}, kPlain);
  return g.finish(g.filter(Op::kDepthwiseConv2d, x, {1, 3, 3, 40}, kPlain));
}

// Just long enough to be split across the cores. The pool then reads on one core what all have
// written.
Graph cores_graph() {
  TrialGraph g(DType::kUInt8);
  const TensorId x =
      g.filter(Op::kDepthwiseConv2d, g.input({1, 80, 72, 17}), {1, 3, 3, 17}, kPlain);
  return g.finish(g.apply(Op::kMaxPool2d, {x}, Pool{{Padding::kValid}, 1, 1}));
}

}  // namespace

const char* to_string(Feature feature) {
  constexpr const char* kNames[] = {"tables in a convolution's task",
                                    "sums in a convolution's task", "chained tasks",
                                    "one layer on several cores"};
  return kNames[static_cast<size_t>(feature)];
}

std::vector<Graph> feature_graphs(Feature feature) {
  switch (feature) {
    case Feature::kFusedTables:
      return {table_graph(Op::kConv2d, {40, 1, 1, 24}, Activation::kNone),
              table_graph(Op::kConv2d, {7, 3, 3, 3}, Activation::kRelu),
              table_graph(Op::kDepthwiseConv2d, {1, 3, 3, 72}, Activation::kNone)};
    case Feature::kFusedSums:
      return {sum_graph(Op::kAdd, {2, 5, 7, 16}, 72, Activation::kNone),
              sum_graph(Op::kSub, {1, 3, 5, 8}, 16, Activation::kRelu),
              sum_graph(Op::kAdd, {1, 4, 4, 24}, 128, Activation::kRelu)};
    case Feature::kChainedTasks:
      return {chain_graph()};
    case Feature::kMultiCore:
      return {cores_graph()};
  }
  return {};
}

}  // namespace linnet::rocket
