// SPDX-License-Identifier: Apache-2.0

// The reference runs the same kernels, which the importer's tests compare with LiteRT. What is left
// to test is how the CPU divides their rows and stores their bytes.
#include "backends/cpu/test_harness.h"
#include "runtime/ops/window_attributes.h"

namespace linnet::cpu {
namespace {

TEST(CpuPortable, WindowReductionsDoNotDependOnTheThreads) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    RandomGraph graph(seed);
    const Tensor encoding{graph.pick({DType::kFloat32, DType::kInt32})};
    const Shape shape = graph.pick({Shape{90'001}, Shape{7, 5001, 3}, Shape{31, 37, 41}});
    const WindowReduction window{graph.pick({Combiner::kAdd, Combiner::kMax}),
                                 graph.between(0, shape.rank() - 1),
                                 graph.between(1, 3),
                                 graph.between(1, 2),
                                 graph.between(1, 2),
                                 graph.between(-1, 9),
                                 graph.between(-1, 9)};
    ASSERT_TRUE(graph.agrees(
        {graph.add(Op::kReduceWindow, {graph.input(encoding, shape)}, encoding, window)}, 0, 0));
  }
}

TEST(CpuPortable, SlicesMoveEveryTypeWhateverTheirStarts) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    RandomGraph graph(seed);
    const Tensor encoding =
        graph.encoding(graph.pick({DType::kInt8, DType::kInt64, DType::kFloat32}));
    const Tensor table = graph.filled(encoding, {30, 400, 5});
    const TensorId x = graph.chance(50) ? graph.constant(table) : graph.input(table);
    const TensorId starts = graph.input({graph.pick({DType::kInt32, DType::kInt64})}, {300, 1});
    const Slices slices{.indexed_axes = {1}, .depth = 1};
    const TensorId windows =
        graph.add(Op::kGatherSlices, {x, starts, graph.integers({9, 11, 5})}, encoding, slices);
    ASSERT_TRUE(graph.agrees(
        {windows, graph.add(Op::kScatter, {x, starts, windows}, encoding, slices)}, 0, 0));
  }
}

TEST(CpuPortable, HadamardTransformsDoNotDependOnTheThreads) {
  for (const int32_t size : {2, 32, 4096}) {
    RandomGraph graph(0);
    const TensorId x = graph.input({}, {23, 4096});
    ASSERT_TRUE(graph.agrees({graph.add(Op::kHadamard, {x}, {}, BlockSize{size})}, 0, 0));
  }
}

}  // namespace
}  // namespace linnet::cpu
