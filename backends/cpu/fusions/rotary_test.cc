// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/test_harness.h"

namespace linnet::cpu {
namespace {

TEST(CpuRotary, BothSpellings) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    RandomGraph graph(seed);
    const int heads = graph.pick({1, 3});
    const int length = graph.pick({1, 5, 40});
    const int half = graph.pick({4, 9, 32});
    const TensorId x = graph.transpose(graph.input({}, {1, length, heads, 2 * half}), {0, 2, 1, 3});
    const auto part = [&](int begin) {
      return graph.apply(Op::kSlice, {x, graph.integers({0, 0, 0, begin}),
                                      graph.integers({1, heads, length, half})});
    };
    const auto times = [&](TensorId a, TensorId b) {
      return graph.apply(Op::kMul, graph.chance(50) ? std::vector{a, b} : std::vector{b, a});
    };
    const auto join = [&](TensorId a, TensorId b) {
      return graph.apply(Op::kConcatenation, {a, b}, Axis{3});
    };
    const bool is_by_halves = graph.chance(50);
    const Shape table{1, 1, length, is_by_halves ? half : 2 * half};
    const TensorId cos = graph.input({}, table);
    const TensorId sin = graph.input({}, table);
    const TensorId low = part(0);
    const TensorId high = part(half);
    const TensorId rotated =
        is_by_halves
            ? join(graph.apply(Op::kSub, {times(low, cos), times(high, sin)}),
                   graph.apply(Op::kAdd, {times(high, cos), times(low, sin)}))
            : graph.apply(Op::kAdd,
                          {times(x, cos), times(join(graph.apply(Op::kNeg, {high}), low), sin)});
    const TensorId y = graph.apply(Op::kBatchMatmul, {rotated, x}, BatchMatmul{false, true});
    ASSERT_TRUE(graph.has_layers({y}, "rotary embedding"));
    ASSERT_TRUE(graph.agrees({y, rotated}));
  }
}

}  // namespace
}  // namespace linnet::cpu
