// SPDX-License-Identifier: Apache-2.0

#include <cmath>

#include "backends/cpu/test_harness.h"
#include "runtime/ops/detection_attributes.h"

namespace linnet::cpu {
namespace {

constexpr int kSeeds = 100;

Tensor any_encoding(RandomGraph& g) {
  return g.encoding(g.pick({DType::kFloat32, DType::kFloat32, DType::kInt8, DType::kUInt8}));
}

Shape any_shape(RandomGraph& g) {
  Shape shape;
  for (int axis = g.between(1, 4); axis > 0; --axis) shape.push_back(g.between(1, 4));
  for (const int size : {g.pick({1, 9, 21, 37}), g.pick({1, 3, 16, 24, 70, 300})}) {
    shape[g.between(0, shape.rank() - 1)] = size;
  }
  return shape;
}

// Floats get ties, and each of `specials` here and there.
TensorId input_with_specials(RandomGraph& g, const Tensor& encoding, const Shape& shape,
                             std::initializer_list<float> specials) {
  const Tensor x = g.filled(encoding, shape);
  if (x.type == DType::kFloat32 && g.chance(50)) {
    auto* values = const_cast<float*>(x.values<float>());
    for (int64_t i = 0; i < shape.elements(); ++i) {
      values[i] = g.chance(4) ? g.pick(specials) : std::round(values[i] * 30);
    }
  }
  return g.input(x);
}

Tensor fixed_encoding(DType type, float scale, int unsigned_zero_point) {
  if (!is_8_bit(type)) return {.type = type};
  return {.type = type,
          .quantization = {scale, unsigned_zero_point - (type == DType::kInt8 ? 128 : 0)}};
}

TEST(CpuReduction, ReducesAnyAxes) {
  for (int seed = 0; seed < 2 * kSeeds; ++seed) {
    RandomGraph g(seed);
    const Tensor type = any_encoding(g);
    const Shape shape = any_shape(g);
    std::vector<int32_t> axes;
    for (int i = g.between(1, 3); i > 0; --i) axes.push_back(g.between(0, shape.rank() - 1));
    const Op op = g.pick({Op::kMean, Op::kMean, Op::kReduceSum, Op::kReduceMax, Op::kReduceMin});
    const TensorId x = input_with_specials(g, type, shape, {INFINITY, -INFINITY, NAN});
    const Tensor output = g.encoding(type.type, op == Op::kReduceSum ? 0.5F : 0.05F);
    ASSERT_TRUE(g.agrees({g.add(op, {x, g.integers(axes)}, output)}));
  }
}

// Equal terms all round the same way, so their errors add up.
TEST(CpuReduction, LongSumsKeepTheirPrecision) {
  for (const Shape& shape : {Shape{2, 1'000'003, 1}, Shape{1, 700'001, 3}}) {
    RandomGraph g(0);
    const TensorId reals = g.input(
        constant_tensor(DType::kFloat32, shape, std::vector(shape.elements(), 0.7F).data()));
    const Tensor type{.type = DType::kUInt8, .quantization = {1, 3}};
    const TensorId bytes = g.input(type, shape);
    const Tensor coarse{.type = DType::kUInt8, .quantization = {1e6, 3}};
    EXPECT_TRUE(g.agrees({g.add(Op::kMean, {reals, g.integers({1})}, {}),
                          g.add(Op::kMean, {bytes, g.integers({1})}, type),
                          g.add(Op::kReduceSum, {bytes, g.integers({1})}, coarse)}));
  }
}

TEST(CpuReduction, FindsTheFirstExtreme) {
  for (int seed = 0; seed < 2 * kSeeds; ++seed) {
    RandomGraph g(seed);
    const Shape shape = any_shape(g);
    const TensorId x =
        input_with_specials(g, any_encoding(g), shape, {INFINITY, -INFINITY, NAN, -0.F});
    const ArgReduction along{g.chance(40) ? -1 : g.between(0, shape.rank() - 1)};
    ASSERT_TRUE(g.agrees({g.add(g.pick({Op::kArgMax, Op::kArgMin}), {x},
                                {.type = g.pick({DType::kInt32, DType::kInt64})}, along)}));
  }
}

TEST(CpuNormalization, NormalizesAnyAxis) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    RandomGraph g(seed);
    const Tensor type = any_encoding(g);
    const Shape shape = seed < 8 ? Shape{2, 1007 + 5 * seed} : any_shape(g);
    const TensorId x = input_with_specials(g, type, shape, {-1e4F, 200, 0});
    const Softmax softmax{g.pick({1.F, 0.3F, 4.F}),
                          g.chance(50) ? -1 : g.between(0, shape.rank() - 1)};
    ASSERT_TRUE(
        g.agrees({g.add(Op::kSoftmax, {x}, fixed_encoding(type.type, 0x1p-8F, 0), softmax),
                  g.add(Op::kLogSoftmax, {x}, fixed_encoding(type.type, 0x1p-4F, 255), softmax),
                  g.add(Op::kL2Normalization, {x}, fixed_encoding(type.type, 0x1p-7F, 128),
                        Axis{softmax.axis})}));
  }
}

Shape any_image(RandomGraph& g) {
  return {g.pick({1, 1, 2}), g.between(1, 12), g.between(1, 15), g.pick({1, 3, 8, 16, 21, 67})};
}

TEST(CpuImage, Pools) {
  for (int seed = 0; seed < 2 * kSeeds; ++seed) {
    RandomGraph g(seed);
    const Tensor type = any_encoding(g);
    const Shape shape = any_image(g);
    Pool pool{
        {Padding::kSame, {g.between(1, 3)}, {g.between(1, 3)}},
        g.pick({1, 2, 2, 2, 3, 9}),
        g.pick({1, 2, 2, 2, 3, 9}),
        g.pick({Activation::kNone, Activation::kNone, Activation::kRelu, Activation::kRelu1})};
    if (g.chance(20)) pool = {{Padding::kValid}, shape[1], shape[2], pool.activation};
    const TensorId x = input_with_specials(g, type, shape, {-INFINITY, NAN});
    ASSERT_TRUE(g.agrees({g.add(Op::kMaxPool2d, {x}, type, pool)}, 0, 0));
    ASSERT_TRUE(g.agrees({g.add(Op::kAveragePool2d, {x}, type, pool)}));
  }
}

TEST(CpuImage, PoolsWithHugeWindowsAndStrides) {
  for (int seed = 0; seed < 8; ++seed) {
    RandomGraph g(seed);
    const Tensor type = any_encoding(g);
    const TensorId x = g.input(type, any_image(g));
    const Pool pool{{Padding::kSame, {g.pick({1, INT32_MAX})}, {g.pick({2, INT32_MAX})}},
                    g.pick({2, 1 << 30}),
                    g.pick({2, 1 << 30})};
    ASSERT_TRUE(g.agrees(
        {g.add(Op::kMaxPool2d, {x}, type, pool), g.add(Op::kAveragePool2d, {x}, type, pool)}));
  }
}

TEST(CpuImage, Resizes) {
  for (int seed = 0; seed < kSeeds; ++seed) {
    RandomGraph g(seed);
    const Tensor type = any_encoding(g);
    const Shape shape = any_image(g);
    const int factor = g.pick({0, 0, 0, 1, 2});
    const int mode = g.between(0, 2);
    Resize resize{.align_corners = mode == 1, .half_pixel_centers = mode == 2};
    const std::vector<int32_t> size = {factor > 0 ? factor * shape[1] : g.between(1, 25),
                                       factor > 0 ? factor * shape[2] : g.between(1, 25)};
    std::vector<TensorId> inputs = {g.input(type, shape)};
    if (g.chance(50)) {
      inputs.push_back(g.integers(size));
    } else {
      resize.height = size[0];
      resize.width = size[1];
    }
    ASSERT_TRUE(g.agrees({g.add(Op::kResizeNearestNeighbor, inputs, type, resize)}, 0, 0));
    ASSERT_TRUE(g.agrees({g.add(Op::kResizeBilinear, inputs, type, resize)}));
  }
}

TEST(CpuImage, StreamsLargeImages) {
  for (int seed = 0; seed < 8; ++seed) {
    RandomGraph g(seed);
    const Tensor type = g.encoding(seed < 4 ? DType::kFloat32 : DType::kUInt8);
    TensorId x = g.input(type, {1, 9, 11, 21});
    x = g.add(Op::kResizeNearestNeighbor, {x}, type, Resize{97, seed < 4 ? 45 : 130});
    x = g.add(Op::kMaxPool2d, {x}, type, Pool{{Padding::kSame}, 3, 2});
    const TensorId ends[] = {
        g.add(Op::kArgMax, {x}, {.type = DType::kInt64}, ArgReduction{3}),
        g.add(Op::kMean, {x, g.integers({1, 2})}, type),
        g.add(Op::kSoftmax, {x}, fixed_encoding(type.type, 0x1p-8F, 0), Softmax{}),
        g.add(Op::kAveragePool2d, {x}, type, Pool{{Padding::kSame, {2}, {2}}, 2, 2})};
    ASSERT_TRUE(g.agrees({ends[seed % 4]}));
  }
}

TEST(CpuDetection, KeepsTheSameBoxes) {
  for (int seed = 0; seed < 40; ++seed) {
    RandomGraph g(seed);
    const int anchors = seed < 2 ? 0 : g.between(1, 60);
    const int classes = g.pick({1, 5, 16, 90});
    const Detection detection{10,
                              10,
                              5,
                              5,
                              g.chance(30),
                              g.between(1, 8),
                              g.between(1, 2),
                              3,
                              g.pick({-1.F, 0.5F}),
                              0.3F,
                              false,
                              classes};
    const TensorId scores = g.input(any_encoding(g), {1, anchors, classes + g.between(0, 1)});
    const TensorId first = g.add(Op::kDetectionPostprocessing,
                                 {scores, g.input(any_encoding(g), {1, anchors, 4}),
                                  g.constant(g.filled(any_encoding(g), {anchors, 4}))},
                                 {}, detection, 4);
    ASSERT_TRUE(g.agrees({first, first + 1, first + 2, first + 3}, 0, 0));
  }
}

}  // namespace
}  // namespace linnet::cpu
