// SPDX-License-Identifier: Apache-2.0

// Narrow weights, and what a dense layer absorbs.

#include "backends/cpu/test_harness.h"
#include "runtime/graph/elements.h"

namespace linnet::cpu {
namespace {

constexpr double kLongSums = 1e-4;

class DenseGraph : public RandomGraph {
 public:
  using RandomGraph::RandomGraph;

  // Random bytes will do: any byte is two valid int4, or four int2.
  Tensor signed_weights(DType type, const Shape& shape) {
    Tensor weights{type, shape};
    weights.data = filled({DType::kInt8}, {static_cast<int32_t>(weights.bytes())}).data;
    return weights;
  }

  TensorId weights(DType type, const Shape& shape) {
    if (is_float(type)) return constant(filled({type}, shape));
    Tensor tensor = signed_weights(type, shape);
    tensor.quantization.channel_scales = Scales::generate(shape[0], [&](size_t) {
      return between(0.5F, 1.F) / static_cast<float>(range_of(type).max + 1);
    });
    return constant(tensor);
  }

  TensorId block_scales(DType weight_type, const Shape& grid) {
    Tensor scales{pick({DType::kFloat32, DType::kFloat16}), grid};
    const std::shared_ptr<void> data = guarded(scales.bytes());
    for (int64_t i = 0; i < grid.elements(); ++i) {
      store_real(scales, data.get(), i,
                 between(-1.F, 1.F) / static_cast<float>(range_of(weight_type).min));
    }
    scales.data = data;
    return constant(scales);
  }

  TensorId dense(TensorId x, DType type, int columns) {
    return apply(Op::kFullyConnected,
                 {x, weights(type, {columns, tensor(x).shape.back()}),
                  chance(50) ? constant(filled({}, {columns})) : kNoTensor},
                 FullyConnected{.symmetric_inputs = is_symmetric});
  }

  int rows() { return pick({1, 1, 2, 3, 4, 13, 70}); }
  DType narrow_integer() { return pick({DType::kInt8, DType::kInt4, DType::kInt2}); }

  bool is_symmetric = chance(25);
};

// Only large matrices are kept narrow.
TEST(CpuDense, NarrowWeights) {
  for (uint32_t seed = 0; seed < 48; ++seed) {
    DenseGraph graph(seed);
    const DType type = seed % 4 == 0 ? DType::kFloat16 : graph.narrow_integer();
    const int rows = graph.pick({1, 1, 2, 3, 4, 5, 6, 7, 13, 19});
    const TensorId x = graph.input({}, {rows, graph.pick({33, 384, 390, 403})});
    ASSERT_TRUE(graph.agrees({graph.dense(x, type, graph.pick({384, 345}))}, 0, kLongSums));
  }
}

TEST(CpuDense, NarrowFilters) {
  for (uint32_t seed = 0; seed < 12; ++seed) {
    DenseGraph graph(seed);
    const DType type = seed % 4 == 0 ? DType::kFloat16 : graph.narrow_integer();
    const int channels = graph.pick({5, 128, 131});
    const TensorId x = graph.input({}, {1, graph.between(3, 5), graph.between(3, 5), channels});
    const TensorId filter = graph.weights(type, {graph.pick({7, 120}), 3, 3, channels});
    ASSERT_TRUE(graph.agrees({graph.apply(Op::kConv2d, {x, filter},
                                          Convolution{.symmetric_inputs = graph.is_symmetric})},
                             0, kLongSums));
  }
}

TEST(CpuDense, BlockScales) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    DenseGraph graph(seed);
    const Shape grid{graph.pick({1, 7, 33, 70}), graph.between(1, 3)};
    const Shape shape{grid[0] * graph.pick({1, 1, 2}), grid[1] * graph.pick({32, 64, 128})};
    Tensor blocks = graph.signed_weights(graph.narrow_integer(), shape);
    blocks.quantization.scale = 1;
    const TensorId weights = graph.constant(blocks);
    const TensorId scales = graph.block_scales(blocks.type, grid);
    const TensorId x = graph.input({}, {graph.rows(), shape[1]});
    const TensorId bias =
        graph.chance(50) ? graph.constant(graph.filled({}, {shape[0]})) : kNoTensor;
    const TensorId ids = graph.input(int32_vector(std::array{shape[0] - 1, 0, shape[0] / 2}));
    ASSERT_TRUE(graph.agrees(
        {graph.apply(Op::kFullyConnected, {x, weights, bias, scales}, FullyConnected{})}, 0,
        kLongSums));
    ASSERT_TRUE(graph.agrees({graph.apply(Op::kEmbeddingLookup, {ids, weights, scales})}));
  }
}

TEST(CpuDense, GatedLayerWithResidual) {
  for (uint32_t seed = 0; seed < 80; ++seed) {
    DenseGraph graph(seed);
    const DType type = graph.pick({DType::kFloat32, DType::kInt8, DType::kInt4});
    const int columns = graph.pick({3, 16, 70, 200});
    const Shape shape{graph.rows(), columns};
    const TensorId x = graph.input({}, {shape[0], graph.pick({5, 32, 67})});
    TensorId y = graph.dense(x, type, columns);
    y = graph.chance(50) ? graph.silu(y) : graph.apply(Op::kGelu, {y}, Gelu{graph.chance(50)});
    if (graph.chance(70)) {
      const TensorId factor = graph.chance(70) ? graph.dense(x, type, columns)
                                               : graph.constant(graph.filled({}, {columns}));
      y = graph.apply(Op::kMul, {y, factor});
    }
    if (graph.chance(50)) y = graph.apply(Op::kAdd, {graph.input({}, shape), y});
    const TensorId sibling = graph.dense(x, type, graph.pick({1, 40}));
    ASSERT_TRUE(graph.has_layers({y, sibling}, "dense"));
    ASSERT_TRUE(graph.agrees({y, sibling}, 0, kLongSums));
  }
}

// The two matrices have panels of different widths, and threads divide their columns.
TEST(CpuDense, GatedLayerWithOnePrunedMatrix) {
  for (uint32_t seed = 0; seed < 8; ++seed) {
    DenseGraph graph(seed);
    const Shape shape{graph.pick({200, 300}), 400};
    std::vector<float> few(shape.elements());
    for (float& weight : few) weight = graph.chance(10) ? graph.between(-1.F, 1.F) : 0;
    const TensorId x = graph.input({}, {graph.between(64, 71), shape[1]});
    const TensorId gate = graph.silu(graph.dense(x, DType::kFloat32, shape[0]));
    const TensorId factor = graph.apply(
        Op::kFullyConnected,
        {x, graph.constant(constant_tensor(DType::kFloat32, shape, few.data()))}, FullyConnected{});
    const TensorId y = graph.apply(Op::kMul, {gate, factor});
    ASSERT_TRUE(graph.has_layers({y}, "pack pruned weights"));
    ASSERT_TRUE(graph.agrees({y}, 0, 10 * kLongSums));
  }
}

}  // namespace
}  // namespace linnet::cpu
