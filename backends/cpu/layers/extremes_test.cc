// SPDX-License-Identifier: Apache-2.0

// Infinities, NaNs, outliers and sums beyond 32 bits.

#include <cmath>

#include "backends/cpu/test_harness.h"
#include "runtime/graph/elements.h"

namespace linnet::cpu {
namespace {

constexpr double kLongSums = 1e-4;

void set(const Tensor& tensor, int64_t index, double value) {
  store_real(tensor, const_cast<void*>(tensor.data.get()), index, value);
}

// Every element has the same real value.
Tensor uniform(RandomGraph& graph, const Tensor& encoding, const Shape& shape, double value) {
  Tensor tensor = graph.filled(encoding, shape);
  for (int64_t i = 0, count = shape.elements(); i < count; ++i) set(tensor, i, value);
  return tensor;
}

Tensor floats(const std::vector<float>& values) {
  return constant_tensor(DType::kFloat32, {static_cast<int32_t>(values.size())}, values.data());
}

// Random, but for up to three elements that are infinite or NaN.
Tensor with_non_finite(RandomGraph& graph, const Tensor& encoding, const Shape& shape) {
  Tensor tensor = graph.filled(encoding, shape);
  for (int left = graph.between(0, 3); left > 0; --left) {
    set(tensor, graph.between(0, static_cast<int>(shape.elements()) - 1),
        graph.pick({INFINITY, -INFINITY, NAN}));
  }
  return tensor;
}

TEST(CpuNonFinite, StayWhereTheReferenceHasThemInConvolutions) {
  for (uint32_t seed = 0; seed < 160; ++seed) {
    RandomGraph graph(seed);
    const Op op =
        graph.pick({Op::kConv2d, Op::kConv2d, Op::kDepthwiseConv2d, Op::kTransposeConv2d});
    const bool suits_winograd = op == Op::kConv2d && graph.chance(50);
    const auto unless_winograd = [&](int usual, int most) {
      return suits_winograd ? usual : graph.between(1, most);
    };
    const int groups = op == Op::kConv2d ? unless_winograd(1, 2) : 1;
    Shape filter{18, unless_winograd(3, 5), unless_winograd(3, 5), 18 / groups};
    if (op == Op::kDepthwiseConv2d) filter[0] = 1;
    if (op == Op::kTransposeConv2d) filter[0] = graph.pick({1, 2, 18});
    const int32_t channels = op == Op::kDepthwiseConv2d ? filter[3] : filter[0];
    const auto operand = [&](const Tensor& contents) {
      return graph.chance(25) ? graph.input(contents) : graph.constant(contents);
    };
    const Tensor type{.type = graph.pick({DType::kFloat32, DType::kFloat16})};
    const TensorId x = graph.input(with_non_finite(graph, {}, {graph.between(1, 2), 11, 10, 18}));
    const TensorId weights = operand(with_non_finite(graph, type, filter));
    const TensorId bias = operand(graph.filled(type, {channels}));
    const Window window{Padding::kSame, {unless_winograd(1, 3)}, {unless_winograd(1, 3)}};
    TensorId y =
        graph.add(op, {x, weights, bias}, {},
                  Convolution{window, graph.pick({Activation::kNone, Activation::kRelu6})});
    if (graph.chance(40)) y = graph.add(Op::kAdd, {y, graph.input({}, graph.tensor(y).shape)}, {});
    if (graph.chance(30)) y = graph.add(Op::kHardSwish, {y}, {});
    if (graph.chance(30)) y = graph.add(Op::kLeakyRelu, {y}, {}, Alpha{0.2F});
    if (graph.chance(30)) y = graph.silu(y);
    ASSERT_TRUE(graph.agrees({y}, 0, kLongSums));
  }
}

TEST(CpuNonFinite, StayWhereTheReferenceHasThemAfterUpsampling) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    RandomGraph graph(seed);
    TensorId x =
        graph.apply(graph.pick({Op::kResizeBilinear, Op::kResizeNearestNeighbor}),
                    {graph.input(with_non_finite(graph, {}, {1, 3, 3, 16}))},
                    Resize{.height = 6, .width = 6, .half_pixel_centers = graph.chance(50)});
    if (graph.chance(50)) {
      const TensorId other = graph.input(with_non_finite(graph, {}, {1, 6, 6, 16}));
      x = graph.apply(Op::kConcatenation, {x, other}, Axis{3});
    }
    const TensorId weights = graph.constant(graph.filled({}, {9, 1, 1, graph.tensor(x).shape[3]}));
    const Convolution attributes{{}, graph.pick({Activation::kNone, Activation::kRelu6})};
    ASSERT_TRUE(graph.agrees({graph.apply(Op::kConv2d, {x, weights}, attributes)}, 0, kLongSums));
  }
}

TEST(CpuNonFinite, SiluIsRightOverTheWholeRange) {
  std::vector<float> values = {0, 1e-30F, 1e10F, 3e38F, INFINITY, NAN};
  for (int i = 1; i < 1000; ++i) values.push_back(0.127F * static_cast<float>(i));
  for (size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
  RandomGraph graph(0);
  EXPECT_TRUE(graph.agrees({graph.silu(graph.input(floats(values)))}, 0, 1e-6));
}

// Each filter has one tap, so most outputs whose window holds the outlier do not depend on it.
TEST(CpuOutliers, DoNotDisturbTheirNeighboursInWinograd) {
  constexpr int kChannels = 16;
  uint32_t seed = 0;
  for (const float outlier : {-1e4F, -1e9F, -3.4e38F}) {
    for (const int pixel : {0, 11, 65, 66, 143}) {
      RandomGraph graph(++seed);
      const Tensor x = graph.filled({}, {1, 12, 12, kChannels});
      set(x, pixel * kChannels + graph.between(0, kChannels - 1), outlier);
      const Tensor filter = uniform(graph, {}, {kChannels, 3, 3, kChannels}, 0);
      for (int i = 0; i < kChannels; ++i) set(filter, (9 * i + i % 9) * kChannels + i, 1);
      ASSERT_TRUE(graph.agrees({graph.add(Op::kConv2d, {graph.input(x), graph.constant(filter)}, {},
                                          Convolution{{Padding::kSame}})},
                               0, kLongSums));
    }
  }
}

TEST(CpuNonFinite, GiveWhatTheReferenceGivesElementWise) {
  const Tensor values = floats({NAN, -NAN, INFINITY, -INFINITY, 0.F, -0.F, 1, -2});
  for (const Op op : {Op::kAdd, Op::kDiv, Op::kMaximum, Op::kMinimum, Op::kMul, Op::kPrelu,
                      Op::kSquaredDifference, Op::kSub}) {
    RandomGraph graph(0);
    Tensor column = values;
    column.shape = {8, 1};
    const TensorId a = graph.input(values);
    const TensorId b = graph.input(column);
    // In a chain, the operands may change places.
    const TensorId chained =
        graph.add(op, {a, graph.add(Op::kNeg, {graph.add(op, {b, a}, {})}, {})}, {});
    EXPECT_TRUE(graph.agrees({graph.add(op, {a, b}, {}), chained}));
  }
  for (const Op op :
       {Op::kAbs, Op::kElu, Op::kExp, Op::kFloor, Op::kGelu, Op::kHardSwish, Op::kLeakyRelu,
        Op::kLog, Op::kLogistic, Op::kQuantize, Op::kRelu, Op::kRelu0To1, Op::kRelu1, Op::kRelu6,
        Op::kRsqrt, Op::kSqrt, Op::kSquare, Op::kTanh}) {
    for (const Attributes& attributes :
         {Attributes(), Attributes(Alpha{0.3F}), Attributes(Gelu{true})}) {
      if (attributes.is_set() && attributes.type() != attribute_type_of(op)) continue;
      RandomGraph graph(1);
      const Tensor y = graph.encoding(op == Op::kQuantize ? DType::kInt8 : DType::kFloat32);
      EXPECT_TRUE(graph.agrees({graph.add(op, {graph.input(values)}, y, attributes)}));
    }
  }
}

TEST(CpuNonFinite, GiveWhatTheReferenceGivesInNormalizationsAndResizes) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    RandomGraph graph(seed);
    const Shape shape{1, graph.between(1, 4), graph.between(1, 4), graph.pick({1, 3, 21, 70})};
    const TensorId x = graph.input(with_non_finite(graph, {}, shape));
    const bool aligns = graph.chance(30);
    const Resize resize{.align_corners = aligns, .half_pixel_centers = !aligns && graph.chance(50)};
    const TensorId size = graph.integers({graph.between(1, 8), graph.between(1, 8)});
    ASSERT_TRUE(graph.agrees({graph.add(Op::kSoftmax, {x}, {}), graph.add(Op::kLogSoftmax, {x}, {}),
                              graph.add(Op::kL2Normalization, {x}, {}, Axis{3}),
                              graph.add(Op::kResizeBilinear, {x, size}, {}, resize)}));
  }
}

// The expected values are NumPy's.
TEST(CpuNonFinite, NanPassesThroughSignMaximumAndMinimum) {
  RandomGraph graph(0);
  const TensorId a = graph.input(floats({NAN, 1, -2, 0}));
  const TensorId b = graph.input(floats({1, NAN, 3, -INFINITY}));
  EXPECT_TRUE(graph.reference_gives(graph.add(Op::kSign, {a}, {}), {NAN, 1, -1, 0}));
  EXPECT_TRUE(graph.reference_gives(graph.add(Op::kMaximum, {a, b}, {}), {NAN, NAN, 3, 0}));
  EXPECT_TRUE(
      graph.reference_gives(graph.add(Op::kMinimum, {a, b}, {}), {NAN, NAN, -2, -INFINITY}));
}

TEST(CpuNonFinite, SearchesSkipNanWhereverItIs) {
  for (const int axis : {0, 1}) {
    RandomGraph graph(0);
    Tensor symmetric = floats({NAN, 1, 2, 1, NAN, 3, 2, 3, NAN});
    symmetric.shape = {3, 3};
    const TensorId x = graph.input(symmetric);
    const TensorId largest =
        graph.add(Op::kArgMax, {x}, {.type = DType::kInt32}, ArgReduction{axis});
    const TensorId smallest =
        graph.add(Op::kArgMin, {x}, {.type = DType::kInt32}, ArgReduction{axis});
    EXPECT_TRUE(graph.reference_gives(largest, {2, 2, 1}));
    EXPECT_TRUE(graph.reference_gives(smallest, {1, 0, 0}));
    EXPECT_TRUE(graph.agrees({largest, smallest}));
  }
}

TEST(CpuNonFinite, ResizingBlendsNoPixelOfWeightZero) {
  RandomGraph graph(0);
  Tensor line = floats({-INFINITY, 2, 4});
  line.shape = {1, 1, 3, 1};
  const TensorId y =
      graph.add(Op::kResizeBilinear, {graph.input(line), graph.integers({1, 6})}, {});
  EXPECT_TRUE(graph.reference_gives(y, {-INFINITY, -INFINITY, 2, 3, 4, 4}));
}

// 0 to 255 fit an asymmetric encoding exactly. No encoding fits the last two rows.
TEST(CpuDynamicRange, UsesAllLevelsAndHidesNoNan) {
  RandomGraph graph(0);
  Tensor x = floats({255, 1, 2, 1e-42F, 0, 0, 1, NAN, 2, 1, 2, -INFINITY});
  x.shape = {4, 3};
  const Tensor ones = uniform(graph, {.type = DType::kInt8, .quantization = {1}}, {1, 3}, 1);
  const TensorId y = graph.add(Op::kFullyConnected, {graph.input(x), graph.constant(ones)}, {});
  EXPECT_TRUE(graph.reference_gives(y, {258, 0, NAN, NAN}));
  EXPECT_TRUE(graph.agrees({y}));
}

TEST(CpuDynamicRange, KeepsNanToTheWindowsThatHoldIt) {
  for (const Op op : {Op::kConv2d, Op::kGroupedConv2d}) {
    RandomGraph graph(0);
    Tensor x = floats({255, 1, INFINITY, 3, 4, NAN});
    x.shape = {1, 1, 6, 1};
    const Tensor ones =
        uniform(graph, {.type = DType::kInt8, .quantization = {1}}, {1, 1, 2, 1}, 1);
    const TensorId y =
        graph.add(op, {graph.input(x), graph.constant(ones)}, {}, Convolution{{Padding::kValid}});
    EXPECT_TRUE(graph.reference_gives(y, {256, NAN, NAN, 7, NAN}));
    EXPECT_TRUE(graph.agrees({y}));
  }
  for (uint32_t seed = 0; seed < 10; ++seed) {
    RandomGraph graph(seed);
    const TensorId x = graph.input(with_non_finite(graph, {}, {2, 5, 6, 6}));
    const Tensor grouped =
        graph.filled({.type = DType::kInt8, .quantization = {0.01F}}, {4, 3, 2, 3});
    ASSERT_TRUE(graph.agrees(
        {graph.add(Op::kConv2d, {x, graph.constant(grouped)}, {}, Convolution{{Padding::kSame}})}));
    const Tensor filter =
        graph.filled({.type = DType::kInt8, .quantization = {0.01F}}, {4, 3, 5, 6});
    ASSERT_TRUE(graph.agrees({graph.add(Op::kTransposeConv2d, {x, graph.constant(filter)}, {},
                                        Convolution{{Padding::kSame, {2}, {2}}})}));
  }
}

// Ones times ones, both at the end of their range, in every channel but the second.
TEST(CpuWideSums, DeepLayersDoNotWrap) {
  constexpr int kDepth = 72'000;
  struct Case {
    Op op;
    Shape x;
    Shape weights;
  };
  for (const Case& c : {Case{Op::kFullyConnected, {1, kDepth}, {2, kDepth}},
                        Case{Op::kBatchMatmul, {1, kDepth}, {kDepth, 2}},
                        Case{Op::kConv2d, {1, 3, 3, kDepth / 9}, {2, 3, 3, kDepth / 9}},
                        Case{Op::kDepthwiseConv2d, {1, 240, 300, 1}, {1, 240, 300, 2}}}) {
    for (const bool is_dynamic : {false, true}) {
      if (is_dynamic && c.op == Op::kDepthwiseConv2d) continue;  // That one sums floats.
      RandomGraph graph(0);
      const auto activations = [&](float scale) {
        return is_dynamic ? Tensor() : Tensor{.type = DType::kInt8, .quantization = {scale, -128}};
      };
      const TensorId x = graph.input(uniform(graph, activations(1 / 255.F), c.x, 1));
      const Tensor weights =
          uniform(graph, {.type = DType::kInt8, .quantization = {1 / 127.F}}, c.weights, 1);
      for (int i = 0; i < kDepth; ++i) set(weights, c.weights[0] == 2 ? kDepth + i : 2 * i + 1, 0);
      const TensorId y = graph.add(c.op, {x, graph.constant(weights)}, activations(400),
                                   c.x.rank() == 4 ? Convolution{{Padding::kValid}} : Attributes());
      EXPECT_TRUE(graph.reference_gives(y, {kDepth, 0}));
      EXPECT_TRUE(graph.agrees({y}, 0));
    }
  }
}

TEST(CpuWideSums, BiasesAtTheEndsOfTheirRangeDoNotWrap) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    RandomGraph graph(seed);
    const Op op =
        graph.pick({Op::kConv2d, Op::kDepthwiseConv2d, Op::kTransposeConv2d, Op::kFullyConnected});
    const DType type = graph.pick({DType::kInt8, DType::kUInt8});
    const int groups = op == Op::kConv2d ? graph.between(1, 2) : 1;
    Shape filter{20, 3, 2, 10 / groups};
    if (op == Op::kDepthwiseConv2d) filter = {1, 3, 2, 20};
    if (op == Op::kFullyConnected) filter = {20, 10};
    std::vector<int32_t> values(20);
    for (int32_t& value : values) value = graph.pick({0, INT32_MIN, INT32_MAX, INT32_MAX - 5000});
    const Tensor bias = int32_vector(values);
    const TensorId x = graph.input(graph.encoding(type, 1), {2, 5, 6, 10});
    const TensorId weights = graph.constant(graph.filled(graph.encoding(type, 1), filter));
    const TensorId y =
        graph.add(op, {x, weights, graph.chance(30) ? graph.input(bias) : graph.constant(bias)},
                  graph.encoding(type, graph.pick({1e3F, 3e7F})),
                  op == Op::kFullyConnected ? Attributes() : Convolution{{Padding::kSame, {2}}});
    ASSERT_TRUE(graph.agrees({y}));
  }
}

TEST(ReferenceWideSums, Int16SumsDoNotWrap) {
  const auto int16 = [](float scale) {
    return Tensor{.type = DType::kInt16, .quantization = {scale}};
  };
  for (const int depth : {100, 400'000}) {
    RandomGraph graph(0);
    const Tensor ones = uniform(graph, int16(1 / 32000.F), {1, depth}, 1);
    const TensorId x = graph.input(ones);
    const Tensor total = int16(static_cast<float>(depth) / 25'000);
    const auto terms = static_cast<float>(depth);
    EXPECT_TRUE(graph.reference_gives(
        graph.add(Op::kFullyConnected, {x, graph.constant(ones), graph.integers({0})}, total),
        {terms}));
    EXPECT_TRUE(
        graph.reference_gives(graph.add(Op::kReduceSum, {x, graph.integers({1})}, total), {terms}));
    EXPECT_TRUE(graph.reference_gives(graph.add(Op::kMean, {x, graph.integers({1})}, ones), {1}));
  }
}

TEST(ReferenceWideSums, MeanOfInt64DoesNotWrap) {
  RandomGraph graph(0);
  const Tensor x = uniform(graph, {.type = DType::kInt64}, {5}, 0x1p62);
  EXPECT_TRUE(graph.reference_gives(graph.add(Op::kMean, {graph.input(x), graph.integers({0})}, x),
                                    {0x1p62F}));
}

}  // namespace
}  // namespace linnet::cpu
