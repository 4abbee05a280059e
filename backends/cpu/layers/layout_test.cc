// SPDX-License-Identifier: Apache-2.0

#include <numeric>

#include "backends/cpu/test_harness.h"

namespace linnet::cpu {
namespace {

constexpr int kSeeds = 60;

Tensor any_encoding(RandomGraph& g) {
  return g.encoding(g.pick({DType::kFloat32, DType::kFloat32, DType::kInt8, DType::kUInt8,
                            DType::kFloat16, DType::kInt64}));
}

// Mostly short axes, and up to two that are longer than a vector.
Shape any_shape(RandomGraph& g, int rank) {
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) shape.push_back(g.between(1, 4));
  for (int i = 0; i < 2; ++i) shape[g.between(0, rank - 1)] = g.pick({1, 3, 7, 16, 21, 37, 70});
  if (rank == 4 && g.chance(50)) shape[0] = 1;
  return shape;
}
Shape any_shape(RandomGraph& g) { return any_shape(g, g.pick({1, 2, 3, 4, 4, 4, 5})); }

template <typename Make>
std::vector<int32_t> per_axis(const Shape& shape, Make make) {
  std::vector<int32_t> values;
  for (const int32_t size : shape) values.push_back(make(size));
  return values;
}

TensorId pairs(RandomGraph& g, const std::vector<int32_t>& values) {
  return g.constant(
      constant_tensor(DType::kInt32, {static_cast<int32_t>(values.size() / 2), 2}, values.data()));
}

// make(g, x, shape, encoding) returns the output to compare.
template <typename Make>
void expect_exact(Make make, int rank = 0) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    RandomGraph g(seed);
    const Tensor encoding = any_encoding(g);
    const Shape shape = rank > 0 ? any_shape(g, rank) : any_shape(g);
    ASSERT_TRUE(g.agrees({make(g, g.input(encoding, shape), shape, encoding)}, 0, 0));
  }
}

TEST(CpuLayout, Transposes) {
  const auto transpose = [](RandomGraph& g, TensorId x, const Shape& shape, const Tensor& type) {
    std::vector<int32_t> order(shape.rank());
    std::iota(order.begin(), order.end(), 0);
    for (int i = 1; i < shape.rank(); ++i) std::swap(order[i], order[g.between(0, i)]);
    return g.add(Op::kTranspose, {x, g.integers(order)}, type);
  };
  for (const int rank : {0, 2, 3}) expect_exact(transpose, rank);
}

TEST(CpuLayout, TransposesRowsThatAreAPowerOfTwoApart) {
  for (int seed = 0; seed < 24; ++seed) {
    RandomGraph g(seed);
    const Tensor type = any_encoding(g);
    Shape shape{g.pick({17, 48, 64, 70}), g.pick({512, 1280, 2048, 2050})};
    if (seed % 2 == 0) std::swap(shape[0], shape[1]);
    const TensorId x = g.input(type, shape);
    ASSERT_TRUE(g.agrees({g.add(Op::kTranspose, {x, g.integers({1, 0})}, type)}, 0, 0));
  }
}

TEST(CpuLayout, Slices) {
  expect_exact([](RandomGraph& g, TensorId x, const Shape& shape, const Tensor& type) {
    const auto begin = per_axis(shape, [&](int size) { return g.between(0, (size - 1) / 3); });
    const auto steps = per_axis(shape, [&](int) { return g.pick({1, 1, 1, 2, 2, 3, -1, -2}); });
    return g.add(Op::kStridedSlice, {x, g.integers(begin), g.integers(begin), g.integers(steps)},
                 type, StridedSlice{.begin_mask = g.between(0, 31), .end_mask = 31});
  });
}

TEST(CpuLayout, Pads) {
  expect_exact([](RandomGraph& g, TensorId x, const Shape& shape, const Tensor& type) {
    std::vector<int32_t> amounts(2 * shape.rank());
    for (int32_t& amount : amounts) amount = g.pick({0, 0, 0, 1, 4});
    if (g.chance(40)) return g.add(Op::kPad, {x, pairs(g, amounts)}, type);
    const bool as_int32 = type.is_quantized() && g.chance(50);
    const Tensor value = as_int32 ? int32_vector({{g.between(0, 127)}}) : g.filled(type, {1});
    return g.add(Op::kPadV2,
                 {x, pairs(g, amounts), g.chance(50) ? g.input(value) : g.constant(value)}, type);
  });
}

TEST(CpuLayout, MirrorsPadding) {
  expect_exact([](RandomGraph& g, TensorId x, const Shape& shape, const Tensor& type) {
    const bool symmetric = g.chance(50);
    std::vector<int32_t> amounts;
    for (int i = 0; i < 2 * shape.rank(); ++i) {
      amounts.push_back(std::min(g.between(0, 2), shape[i / 2] - (symmetric ? 0 : 1)));
    }
    return g.add(Op::kMirrorPad, {x, pairs(g, amounts)}, type, MirrorPad{symmetric});
  });
}

TEST(CpuLayout, RepeatsReversesAndShuffles) {
  expect_exact([](RandomGraph& g, TensorId x, const Shape& shape, const Tensor& type) {
    const int axis = g.between(0, shape.rank() - 1);
    auto wider = per_axis(shape, [&](int size) { return size == 1 ? g.pick({1, 5}) : size; });
    wider.insert(wider.begin(), g.between(1, 2));
    if (g.chance(30)) return g.add(Op::kBroadcastTo, {x, g.integers(wider)}, type);
    auto multiples = per_axis(shape, [&](int) { return g.pick({1, 1, 2}); });
    multiples[axis] = g.between(1, 4);
    x = g.add(Op::kReverse, {x, g.integers({g.between(0, shape.rank() - 1)})}, type);
    x = g.add(Op::kTile, {x, g.integers(multiples)}, type);
    return g.add(Op::kChannelShuffle, {x}, type, ChannelShuffle{multiples[axis], axis});
  });
}

TEST(CpuLayout, JoinsAndSplitsInPlaceOrNot) {
  for (int seed = 0; seed < 2 * kSeeds; ++seed) {
    RandomGraph g(seed);
    const Tensor type = any_encoding(g);
    Shape shape = any_shape(g);
    const int axis = g.between(0, shape.rank() - 1);
    const bool packs = g.chance(30);
    std::vector<TensorId> parts;
    std::vector<int32_t> sizes;
    for (int i = g.between(1, 4); i > 0; --i) {
      if (!packs) shape[axis] = g.pick({1, 2, 5, 20});
      const Tensor own = g.chance(30) ? g.encoding(type.type) : type;
      TensorId part = g.chance(20) ? g.constant(g.filled(own, shape)) : g.input(own, shape);
      if (g.chance(50)) part = g.add(Op::kReverse, {part, g.integers({0})}, own);
      for (int uses = g.chance(20) ? 2 : 1; uses > 0; --uses) {
        parts.push_back(part);
        sizes.insert(sizes.begin(), shape[axis]);
      }
    }
    const auto count = static_cast<int>(parts.size());
    const TensorId whole = g.add(packs ? Op::kPack : Op::kConcatenation, parts, type, Axis{axis});
    const TensorId first =
        packs ? g.add(Op::kUnpack, {whole}, type, Axis{axis}, count)
              : g.add(Op::kSplit, {whole, g.integers(sizes)}, type, Axis{axis}, count);
    std::vector<TensorId> outputs;
    for (TensorId id = first; id < first + count; ++id) {
      outputs.push_back(g.chance(50) ? id : g.add(Op::kReshape, {id, g.integers({-1})}, type));
    }
    if (g.chance(30)) outputs.push_back(whole);
    ASSERT_TRUE(g.agrees(outputs, 0, 0));
  }
}

TEST(CpuLayout, MovesBlocks) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    RandomGraph g(seed);
    const Tensor type = any_encoding(g);
    const int size = g.between(1, 3);
    const Shape shape = {g.between(1, 2), size * g.between(1, 5), size * g.between(1, 9),
                         g.pick({1, 3, 4, 19})};
    const TensorId x = g.input(type, shape);
    const TensorId deep = g.add(Op::kSpaceToDepth, {x}, type, BlockSize{size});
    const std::vector<int32_t> block = {g.between(1, 4), g.between(1, 4)};
    std::vector<int32_t> margins;
    for (int axis = 0; axis < 2; ++axis) {
      const int before = g.between(0, 5);
      const int over = (before + shape[axis + 1]) % block[axis];
      margins.insert(margins.end(), {before, (block[axis] - over) % block[axis]});
    }
    const TensorId batched =
        g.add(Op::kSpaceToBatchNd, {x, g.integers(block), pairs(g, margins)}, type);
    ASSERT_TRUE(g.agrees(
        {deep, g.add(Op::kDepthToSpace, {deep}, type, BlockSize{size}), batched,
         g.add(Op::kBatchToSpaceNd, {batched, g.integers(block), pairs(g, margins)}, type)},
        0, 0));
  }
}

TEST(CpuLayout, StreamsLargeImages) {
  for (int seed = 0; seed < 6; ++seed) {
    RandomGraph g(seed);
    const Tensor type = g.encoding(seed % 2 == 0 ? DType::kFloat32 : DType::kInt8);
    TensorId x = g.input(type, {1, 90, 62, seed % 2 == 0 ? 13 : 51});
    x = g.add(Op::kPad, {x, pairs(g, {0, 0, g.between(0, 9), g.between(0, 9), 1, 1, 0, 3})}, type);
    const Tensor joined = g.encoding(type.type);
    x = g.add(Op::kConcatenation, {x, x}, joined, Axis{3});
    x = g.add(Op::kStridedSlice,
              {x, g.integers({0, 3, 0, 1}), g.integers({1, 83, 64, 30}),
               g.integers({1, g.between(1, 2), 1, 1})},
              joined);
    ASSERT_TRUE(g.agrees({g.add(Op::kSpaceToDepth, {x}, joined, BlockSize{2})}, 0, 0));
  }
}

TEST(CpuLayout, TakesEmptyOperands) {
  for (const DType dtype : {DType::kFloat32, DType::kInt8}) {
    RandomGraph g(0);
    const Tensor type = g.encoding(dtype);
    const TensorId empty = g.input(type, {1, 0, 4, 3});
    const TensorId full = g.input(type, {1, 2, 4, 3});
    const TensorId parts = g.add(Op::kSplit, {full, g.integers({0, 2})}, type, Axis{1}, 2);
    EXPECT_TRUE(g.agrees(
        {g.add(Op::kPad, {empty, pairs(g, {0, 0, 1, 2, 0, 1, 0, 0})}, type),
         g.add(Op::kSpaceToBatchNd, {empty, g.integers({2, 2}), pairs(g, {1, 1, 0, 0})}, type),
         g.add(Op::kConcatenation, {empty, parts, parts + 1, full}, type, Axis{1})},
        0, 0));
  }
}

TensorId indices_below(RandomGraph& g, const Shape& shape, const Shape& limits) {
  std::vector<int32_t> values(shape.elements());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = g.between(0, limits[static_cast<int>(i % limits.rank())] - 1);
  }
  const std::vector<int64_t> wide(values.begin(), values.end());
  const Tensor indices = g.chance(50) ? constant_tensor(DType::kInt32, shape, values.data())
                                      : constant_tensor(DType::kInt64, shape, wide.data());
  return g.chance(70) ? g.input(indices) : g.constant(indices);
}

TEST(CpuGather, PicksSlices) {
  expect_exact([](RandomGraph& g, TensorId x, const Shape& shape, const Tensor& type) {
    if (g.chance(50)) x = g.constant(g.filled(type, shape));
    const int axis = g.between(0, shape.rank() - 1);
    if (g.chance(40)) {
      const Shape limits(shape.begin(), shape.begin() + axis + 1);
      return g.add(Op::kGatherNd, {x, indices_below(g, {g.between(1, 9), axis + 1}, limits)}, type);
    }
    const int batch_dims = g.between(0, axis);
    Shape list(shape.begin(), shape.begin() + batch_dims);
    list.push_back(shape.elements() < 200 ? 300 : 5);
    return g.add(Op::kGather, {x, indices_below(g, list, {shape[axis]})}, type,
                 Gather{axis, batch_dims});
  });
}

TEST(CpuGather, RefusesIndicesOutsideTheTable) {
  for (const Op op : {Op::kGather, Op::kGatherNd, Op::kEmbeddingLookup}) {
    for (const int64_t bad : {int64_t{-1}, int64_t{5}, int64_t{INT32_MIN}, int64_t{1} << 32}) {
      for (const bool is_constant : {false, true}) {
        RandomGraph g(0);
        const Shape shape = op == Op::kGatherNd ? Shape{2, 1} : Shape{2};
        const int64_t wide[] = {0, bad};
        const int32_t narrow[] = {0, static_cast<int32_t>(bad)};
        const Tensor values = narrow[1] == bad ? constant_tensor(DType::kInt32, shape, narrow)
                                               : constant_tensor(DType::kInt64, shape, wide);
        std::vector inputs = {g.input({}, {5, 3}),
                              is_constant ? g.constant(values) : g.input(values)};
        if (op == Op::kEmbeddingLookup) std::swap(inputs[0], inputs[1]);
        EXPECT_TRUE(g.fails_at_execution(g.add(op, inputs, {}), cat("index ", bad, " is outside")));
      }
    }
  }
}

TEST(CpuGather, DequantizesEmbeddings) {
  for (int seed = 0; seed < 12; ++seed) {
    RandomGraph g(seed);
    Tensor table =
        g.filled(g.encoding(g.pick({DType::kInt8, DType::kUInt8})), {3, g.between(1, 70)});
    if (table.type == DType::kInt8 && g.chance(50)) {
      table.quantization = {.channel_scales = {0.5F, 0.01F, 3}};
    }
    const TensorId id = g.chance(70) ? g.constant(table) : g.input(table);
    ASSERT_TRUE(g.agrees({g.add(Op::kEmbeddingLookup, {indices_below(g, {7}, {3}), id}, {})}));
  }
}

}  // namespace
}  // namespace linnet::cpu
