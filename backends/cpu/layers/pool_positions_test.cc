// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/test_harness.h"

namespace linnet::cpu {
namespace {

TEST(CpuPoolPositions, AgreeWithTheReference) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    RandomGraph graph(seed);
    Pool pool{.window = {graph.pick({Padding::kSame, Padding::kValid})}};
    pool.window.y.stride = graph.between(1, 3);
    pool.window.x.stride = graph.between(1, 3);
    pool.height = graph.between(1, 3);
    pool.width = graph.between(1, 3);
    const Shape shape{graph.between(1, 2), graph.between(3, 12), graph.between(3, 12),
                      graph.pick({1, 5, 8, 19, 32})};
    // Whole numbers, so that maxima tie.
    const TensorId x = graph.apply(Op::kFloor, {graph.input({}, shape)});
    const TensorId y = graph.add(Op::kMaxPoolWithArgmax2d, {x}, {}, pool, 2);
    const TensorId values = graph.input({}, graph.tensor(y).shape);
    // Windows that overlap or touch, and so lie inside the output.
    pool.window = {Padding::kValid};
    pool.window.y.stride = graph.between(1, pool.height);
    pool.window.x.stride = graph.between(1, pool.width);
    const TensorId unpooled = graph.apply(Op::kMaxUnpool2d, {values, y + 1}, pool);
    ASSERT_TRUE(graph.agrees({y, y + 1, unpooled}, 0, 0));
  }
}

TEST(CpuPoolPositions, MustLieInTheirWindow) {
  for (const float position : {-1.F, 4.F, 1e20F}) {
    RandomGraph graph(0);
    Pool pool{.window = {Padding::kValid}};
    pool.height = pool.width = pool.window.y.stride = pool.window.x.stride = 2;
    const TensorId positions =
        graph.input(constant_tensor(DType::kFloat32, {1, 1, 1, 1}, &position));
    EXPECT_TRUE(graph.fails_at_execution(
        graph.apply(Op::kMaxUnpool2d, {graph.input({}, {1, 1, 1, 1}), positions}, pool),
        "outside its window"));
  }
}

}  // namespace
}  // namespace linnet::cpu
