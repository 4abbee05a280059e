// SPDX-License-Identifier: Apache-2.0

#include <cmath>

#include "backends/cpu/test_harness.h"
#include "runtime/graph/elements.h"

namespace linnet::cpu {
namespace {

// Tuples of indices from `least` on, for the first `depth` axes of a shape.
Tensor indices_into(RandomGraph& graph, const Shape& shape, int depth, const Shape& own,
                    int least = 0) {
  Tensor indices = graph.filled({graph.pick({DType::kInt32, DType::kInt64})}, own);
  for (int i = 0; i < own.elements(); ++i) {
    store_integer(indices.type, const_cast<void*>(indices.data.get()), i,
                  graph.between(least, shape[i % depth] - 1));
  }
  return indices;
}

Tensor plain_number(RandomGraph& graph) {
  return {graph.pick({DType::kFloat32, DType::kInt8, DType::kInt32, DType::kInt64})};
}

TEST(CpuScatter, UpdatesOfOnePlaceAddUp) {
  for (uint32_t seed = 0; seed < 50; ++seed) {
    RandomGraph graph(seed);
    const Shape shape{graph.between(1, 4), graph.between(1, 4), graph.between(1, 37)};
    const int depth = graph.between(1, 3);
    Shape updates{graph.between(1, 12)};
    const TensorId indices = graph.input(indices_into(graph, shape, depth, {updates[0], depth}));
    for (int axis = depth; axis < 3; ++axis) updates.push_back(shape[axis]);
    const Tensor type = plain_number(graph);
    ASSERT_TRUE(graph.agrees({graph.add(
        Op::kScatterNd,
        {indices, graph.input(type, updates), graph.integers({shape.begin(), shape.end()})},
        type)}));
  }
}

TEST(CpuScatter, SparseToDense) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    RandomGraph graph(seed);
    const Shape shape{graph.between(1, 9), graph.between(1, 9)};
    const int count = graph.between(1, 12);
    const Tensor type = graph.encoding(graph.pick({DType::kFloat32, DType::kInt8, DType::kInt64}));
    const TensorId y = graph.add(Op::kSparseToDense,
                                 {graph.input(indices_into(graph, shape, 2, {count, 2})),
                                  graph.integers({shape[0], shape[1]}),
                                  graph.input(type, graph.chance(50) ? Shape{count} : Shape{}),
                                  graph.constant(graph.filled(type, {}))},
                                 type);
    ASSERT_TRUE(graph.agrees({y}, 0, 0));
  }
}

TEST(CpuScatter, SegmentsMayBeEmptyOrDropped) {
  for (uint32_t seed = 0; seed < 80; ++seed) {
    RandomGraph graph(seed);
    const int segments = graph.between(1, 8);
    const Shape shape{graph.between(1, 12), graph.between(1, 37)};
    const Tensor x = graph.filled(plain_number(graph), shape);
    for (int i = 0; x.type == DType::kFloat32 && i < shape.elements(); i += 3) {
      const_cast<float*>(x.values<float>())[i] = graph.pick({NAN, -INFINITY, INFINITY, 1.F});
    }
    const TensorId y = graph.add(
        Op::kSegmentReduce,
        {graph.input(x), graph.constant(indices_into(graph, {segments}, 1, {shape[0]}, -1)),
         graph.integers({segments})},
        {x.type}, SegmentReduce{static_cast<SegmentReduce::Kind>(seed % 4)});
    ASSERT_TRUE(graph.agrees({y}));
  }
}

TEST(CpuScatter, ReverseSequence) {
  for (uint32_t seed = 0; seed < 50; ++seed) {
    RandomGraph graph(seed);
    Shape shape;
    for (int axis = 0; axis < 4; ++axis) shape.push_back(graph.between(1, 5));
    const int sequence = graph.between(0, 3);
    const int batch = (sequence + graph.between(1, 3)) % 4;
    const Tensor type = graph.encoding(graph.pick({DType::kFloat32, DType::kInt8}));
    const TensorId lengths =
        graph.input(indices_into(graph, {shape[sequence] + 1}, 1, {shape[batch]}));
    ASSERT_TRUE(graph.agrees({graph.add(Op::kReverseSequence, {graph.input(type, shape), lengths},
                                        type, ReverseSequence{sequence, batch})},
                             0, 0));
  }
}

TEST(CpuScatter, RefusesPlacesThatAreOutside) {
  const int32_t places[] = {0, 4};
  const auto outside = [&](RandomGraph& graph, const Shape& shape) {
    return graph.input(constant_tensor(DType::kInt32, shape, places));
  };
  RandomGraph scatter(0);
  EXPECT_TRUE(scatter.fails_at_execution(
      scatter.apply(Op::kScatterNd,
                    {outside(scatter, {2, 1}), scatter.input({}, {2}), scatter.integers({4})}),
      "index 4 is outside an axis of size 4"));
  RandomGraph reverse(0);
  EXPECT_TRUE(reverse.fails_at_execution(
      reverse.apply(Op::kReverseSequence, {reverse.input({}, {2, 3}), outside(reverse, {2})},
                    ReverseSequence{1, 0}),
      "length 4 does not fit"));
}

}  // namespace
}  // namespace linnet::cpu
