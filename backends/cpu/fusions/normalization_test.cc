// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/test_harness.h"

namespace linnet::cpu {
namespace {

constexpr double kVarianceTolerance = 5e-5;

class NormGraph : public RandomGraph {
 public:
  using RandomGraph::RandomGraph;

  TensorId mean(TensorId values) {
    const TensorId axes = integers({axis});
    if (chance(50)) return apply(Op::kMean, {values, axes}, Reduction{.keep_dims = true});
    const TensorId sum = reshape(apply(Op::kReduceSum, {values, axes}, Reduction{}),
                                 {2, axis == 1 ? 1 : rows, axis == 1 ? length : 1});
    return apply(Op::kMul, {sum, scalar(1.F / static_cast<float>(tensor(x).shape[axis]))});
  }
  TensorId square(TensorId values) {
    return chance(50) ? apply(Op::kSquare, {values}) : apply(Op::kMul, {values, values});
  }
  TensorId padded(TensorId variance) { return apply(Op::kAdd, {variance, scalar(1e-3F)}); }
  TensorId inverse(TensorId variance) { return apply(Op::kRsqrt, {padded(variance)}); }
  TensorId per_column() { return constant(filled({}, {length})); }
  TensorId divide(TensorId values, TensorId variance) {
    if (chance(50)) return apply(Op::kMul, {values, inverse(variance)});
    return apply(Op::kDiv, {values, apply(Op::kSqrt, {padded(variance)})});
  }
  TensorId affine(TensorId y) {
    if (chance(70)) y = apply(Op::kMul, {per_column(), y});
    return chance(70) ? apply(Op::kAdd, {y, per_column()}) : y;
  }

  TensorId as_pytorch() {
    const TensorId centred = apply(Op::kSub, {x, mean(x)});
    return affine(divide(centred, mean(square(centred))));
  }
  TensorId as_keras() {
    const TensorId centre = mean(x);
    const TensorId variance = mean(apply(Op::kSquaredDifference, {x, centre}));
    const TensorId factor = apply(Op::kMul, {inverse(variance), per_column()});
    const TensorId shift = apply(Op::kSub, {per_column(), apply(Op::kMul, {centre, factor})});
    return apply(Op::kAdd, {apply(Op::kMul, {x, factor}), shift});
  }
  TensorId as_flax() {
    const TensorId centre = mean(x);
    const TensorId variance =
        apply(Op::kSub, {mean(square(x)), square(centre)}, FusedActivation{Activation::kRelu});
    const TensorId factor = apply(Op::kMul, {inverse(variance), per_column()});
    return apply(Op::kMul, {apply(Op::kSub, {x, centre}), factor});
  }

  int axis = 2;
  int rows = pick({1, 3, 40});
  int length = pick({5, 16, 33, 384});
  TensorId x = input({}, {2, rows, length});
};

TEST(CpuNormalization, LayerNormInEachSpelling) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    NormGraph graph(seed);
    for (const TensorId y : {graph.as_pytorch(), graph.as_keras(), graph.as_flax()}) {
      ASSERT_TRUE(graph.has_layers({y}, "layer norm"));
      ASSERT_TRUE(graph.agrees({y}, 0, kVarianceTolerance));
    }
  }
}

TEST(CpuNormalization, RmsNorm) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    NormGraph graph(seed);
    const TensorId y = graph.affine(graph.divide(graph.x, graph.mean(graph.square(graph.x))));
    ASSERT_TRUE(graph.has_layers({y}, "RMS norm"));
    ASSERT_TRUE(graph.agrees({y}));
  }
}

TEST(CpuNormalization, AVarianceAlongAnyAxisStoresNoSquares) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    NormGraph graph(seed);
    const TensorId x = graph.input({}, {graph.between(2, 70), graph.between(2, 300), 7});
    const TensorId variance = graph.apply(
        Op::kMean, {graph.square(x), graph.integers({graph.between(0, 2)})}, Reduction{});
    const TensorId y = graph.apply(Op::kSqrt, {variance});
    ASSERT_TRUE(graph.has_layers({y}, "element-wise", 1));
    ASSERT_TRUE(graph.agrees({y}));
  }
}

TEST(CpuNormalization, LookalikesKeepTheirMeaning) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    NormGraph graph(seed);
    graph.rows = graph.length = graph.pick({5, 16});
    const TensorId x = graph.x = graph.input({}, {2, graph.rows, graph.length});
    const TensorId centred = graph.apply(Op::kSub, {x, graph.mean(x)});
    const TensorId variance = graph.mean(graph.square(centred));
    std::vector<TensorId> outputs = {
        variance, graph.divide(centred, variance), graph.divide(x, variance),
        graph.divide(centred, graph.mean(graph.square(x))),
        graph.divide(centred, graph.reshape(variance, {2, 1, graph.length}))};
    graph.axis = 1;
    outputs.push_back(graph.as_pytorch());
    ASSERT_TRUE(graph.agrees(outputs, 0, kVarianceTolerance));
  }
}

}  // namespace
}  // namespace linnet::cpu
