// SPDX-License-Identifier: Apache-2.0

#include <cmath>

#include "backends/cpu/test_harness.h"

namespace linnet::cpu {
namespace {

constexpr double kSoftmaxTolerance = 2e-5;

class AttentionGraph : public RandomGraph {
 public:
  using RandomGraph::RandomGraph;

  // [batches, heads, length, depth], which is perhaps stored as [batches, length, heads * depth].
  TensorId heads_of(int count, int length, int width) {
    if (chance(50)) return input({}, {batches, count, length, width});
    const TensorId joined = input({}, {batches, length, count * width});
    return transpose(reshape(joined, {batches, length, count, width}), {0, 2, 1, 3});
  }

  // As PyTorch repeats the keys and values of a group of heads.
  TensorId shared_heads(int width) {
    const TensorId x = heads_of(heads / group, keys, width);
    if (group == 1) return x;
    const TensorId repeated =
        apply(Op::kBroadcastTo, {reshape(x, {batches, heads / group, 1, keys, width}),
                                 integers({batches, heads / group, group, keys, width})});
    return reshape(repeated, {batches, heads, keys, width});
  }

  TensorId matmul(TensorId a, TensorId b, bool transposes_b) {
    const bool by_attribute = transposes_b && chance(50);
    if (transposes_b && !by_attribute) b = transpose(b, {0, 1, 3, 2});
    return apply(Op::kBatchMatmul, {a, b}, BatchMatmul{false, by_attribute});
  }

  // Each row leaves a range of keys unmasked, which may be empty.
  TensorId masked(TensorId scores, float masked_value, bool may_mask_all) {
    const Shape shape{pick({1, batches}), 1, pick({1, queries}), keys};
    std::vector<float> addends(shape.elements(), masked_value);
    std::vector<uint8_t> truths(shape.elements());
    const int end = between(1, keys);
    for (int64_t row = 0; row < shape.elements(); row += keys) {
      const int begin = may_mask_all && chance(20) ? end : pick({0, between(0, end - 1)});
      std::fill_n(addends.begin() + row + begin, end - begin, chance(80) ? 0 : -0.5F);
      std::fill_n(truths.begin() + row + begin, end - begin, 1);
    }
    const auto operand = [&](DType type, const void* values) {
      const Tensor mask = constant_tensor(type, shape, values);
      return chance(30) ? constant(mask) : input(mask);
    };
    if (chance(30)) {
      return apply(Op::kSelect,
                   {operand(DType::kBool, truths.data()), scores, scalar(masked_value)});
    }
    return apply(Op::kAdd, {scores, operand(DType::kFloat32, addends.data())});
  }

  TensorId scores() {
    TensorId q = heads_of(heads, queries, depth);
    const bool scales_queries = chance(50);
    if (scales_queries) q = apply(Op::kMul, {q, scalar(0.25F)});
    const TensorId unscaled = matmul(q, shared_heads(depth), true);
    return scales_queries ? unscaled : apply(Op::kDiv, {unscaled, scalar(4)});
  }

  TensorId apply_to_values(TensorId weights) {
    const TensorId y = matmul(weights, shared_heads(value_depth), false);
    if (chance(50)) return y;
    return reshape(transpose(y, {0, 2, 1, 3}), {batches, queries, heads * value_depth});
  }
  TensorId attend(TensorId scores) {
    return apply_to_values(apply(Op::kSoftmax, {scores}, Softmax{}));
  }

  int batches = pick({1, 1, 2});
  int group = pick({1, 1, 3});
  int heads = group * between(1, 2);
  int queries = pick({1, 2, 5, 17, 70});
  int keys = pick({2, 7, 64, 65, 200});
  int depth = pick({3, 8, 20, 64});
  int value_depth = chance(70) ? depth : pick({2, 17});
};

TEST(CpuAttention, AnyLayoutAndMask) {
  for (uint32_t seed = 0; seed < 120; ++seed) {
    AttentionGraph graph(seed);
    TensorId scores = graph.scores();
    if (graph.chance(20)) {
      const TensorId bias = graph.input({}, {1, graph.heads, graph.queries, graph.keys});
      scores = graph.apply(Op::kAdd, {bias, scores});
    }
    if (graph.chance(80)) {
      scores = graph.masked(scores, graph.pick({-INFINITY, -1e30F, -1e9F, -100.F}), false);
    }
    const TensorId y = graph.attend(scores);
    ASSERT_TRUE(graph.has_layers({y}, "attention"));
    ASSERT_TRUE(graph.agrees({y}, 0, kSoftmaxTolerance));
  }
}

// Such a row gives the mean of the values, or NaN if its mask is infinite.
TEST(CpuAttention, FullyMaskedRows) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    AttentionGraph graph(seed);
    const float masked_value = graph.pick({-INFINITY, -3.4e38F, -1e30F});
    const TensorId y = graph.attend(graph.masked(graph.scores(), masked_value, true));
    ASSERT_TRUE(graph.agrees({y}, 0, kSoftmaxTolerance));
  }
}

// As litert-torch writes it: a group's heads are further queries, and the values are transposed.
TEST(CpuAttention, GroupsFoldedIntoQueries) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    AttentionGraph graph(seed);
    const int shared = graph.heads / graph.group;
    const int rows = graph.group * graph.queries;
    const TensorId q = graph.input({}, {graph.batches, shared, rows, graph.depth});
    TensorId scores = graph.matmul(q, graph.heads_of(shared, graph.keys, graph.depth), true);
    scores = graph.reshape(scores, {graph.batches, graph.heads, graph.queries, graph.keys});
    TensorId weights = graph.apply(Op::kSoftmax, {graph.masked(scores, -1e30F, false)}, Softmax{});
    weights = graph.reshape(weights, {graph.batches, shared, rows, graph.keys});
    const TensorId y =
        graph.matmul(weights, graph.heads_of(shared, graph.value_depth, graph.keys), true);
    ASSERT_TRUE(graph.has_layers({y}, "attention"));
    ASSERT_TRUE(graph.agrees({y}, 0, kSoftmaxTolerance));
  }
}

TEST(CpuAttention, WeightsThatTheCallerWantsToo) {
  for (uint32_t seed = 0; seed < 10; ++seed) {
    AttentionGraph graph(seed);
    const TensorId weights = graph.apply(Op::kSoftmax, {graph.scores()}, Softmax{});
    ASSERT_TRUE(graph.agrees({graph.apply_to_values(weights), weights}, 0, kSoftmaxTolerance));
  }
}

TEST(CpuAttention, SoftmaxOverAnotherAxis) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    AttentionGraph graph(seed);
    graph.queries = graph.keys = graph.pick({3, 20});
    const TensorId weights =
        graph.apply(Op::kSoftmax, {graph.scores()}, Softmax{0.5F, graph.between(1, 2)});
    ASSERT_TRUE(graph.agrees({graph.apply_to_values(weights)}, 0, kSoftmaxTolerance));
  }
}

}  // namespace
}  // namespace linnet::cpu
