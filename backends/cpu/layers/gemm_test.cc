// SPDX-License-Identifier: Apache-2.0

// Convolutions and matrix products against the reference.

#include <cmath>

#include "backends/cpu/target.h"
#include "backends/cpu/test_harness.h"
#include "runtime/graph/elements.h"

namespace linnet::cpu {
namespace {

// A layer's operands, in a random one of the kinds of arithmetic.
class LayerGraph : public RandomGraph {
 public:
  explicit LayerGraph(uint32_t seed)
      : RandomGraph(seed), type(pick({DType::kFloat32, DType::kInt8, DType::kUInt8})) {}

  int channels() { return pick({1, 2, 3, 4, 7, 8, 15, 16, 17, 24, 33, 48, 65, 80}); }
  Activation activation() { return static_cast<Activation>(chance(50) ? 0 : between(1, 3)); }
  Window window(bool dilates) {
    Window result{.padding = pick({Padding::kSame, Padding::kValid, Padding::kExplicit})};
    for (WindowAxis* axis : {&result.y, &result.x}) {
      axis->stride = pick({1, 1, 1, 2, 2, 3});
      axis->dilation = dilates ? pick({1, 1, 1, 2, 3}) : 1;
    }
    return result;
  }
  // Explicit padding and an input size that fit the taps.
  int fit(WindowAxis& axis, int taps) {
    axis.pad_before = between(0, taps - 1);
    axis.pad_after = between(0, taps - 1);
    return (taps - 1) * axis.dilation + between(1, 19);
  }
  TensorId image(const Shape& shape) { return input(encoding(type), shape); }

  TensorId layer(Op op, TensorId x, const Shape& shape, int channel_axis,
                 const Attributes& attributes) {
    const bool quantized = is_8_bit(type);
    Tensor weights = encoding(quantized || chance(70) ? type : DType::kFloat16, 0.01F);
    if (dynamic_range) weights = {.type = DType::kInt8, .quantization = {0.01F, 0}};
    const float scale = weights.quantization.scale;
    if (type == DType::kInt8 && chance(70)) weights.quantization.zero_point = 0;
    if (weights.is_quantized() && op != Op::kBatchMatmul && chance(40)) {
      weights = {.type = DType::kInt8, .quantization = {.channel_axis = channel_axis}};
      weights.quantization.channel_scales =
          Scales::generate(shape[channel_axis], [&](size_t) { return scale * between(0.5F, 2.F); });
    }
    const auto operand = [&](const Tensor& kind, const Shape& size) {
      return chance(20) && !dynamic_range ? input(kind, size) : constant(filled(kind, size));
    };
    std::vector<TensorId> inputs = {x, operand(weights, shape)};
    if (op != Op::kBatchMatmul && chance(80)) {
      inputs.push_back(
          operand({.type = quantized ? DType::kInt32 : (dynamic_range ? type : weights.type)},
                  {shape[channel_axis]}));
    }
    // Mostly a scale at which results spread over the range, sometimes one at which they saturate.
    const float spread = 150 * std::sqrt(static_cast<float>(shape.elements()) /
                                         static_cast<float>(shape[channel_axis]));
    return add(op, inputs,
               encoding(type, tensor(x).quantization.scale * scale * (chance(90) ? spread : 0.5F)),
               attributes);
  }

  TensorId convolution(Op op, int batches, int inputs, int outputs, int groups) {
    Convolution attributes{window(true), activation()};
    const int height = pick({1, 1, 2, 3, 3, 3, 4, 5, 7});
    const int width = chance(70) ? height : between(1, 6);
    const TensorId x =
        image({batches, fit(attributes.window.y, height), fit(attributes.window.x, width), inputs});
    if (op == Op::kDepthwiseConv2d) return layer(op, x, {1, height, width, outputs}, 3, attributes);
    return layer(op, x, {outputs, height, width, inputs / groups}, 0, attributes);
  }

  DType type;
  bool dynamic_range = false;
};

constexpr double kLongSums = 1e-4;

TEST(CpuGemm, Convolution) {
  for (uint32_t seed = 0; seed < 150; ++seed) {
    LayerGraph graph(seed);
    const int groups = graph.pick({1, 1, 1, 2, 3});
    const int inputs = groups * graph.pick({1, 2, 3, 5, 8, 17});
    const int outputs = groups * graph.channels();
    const int batches = graph.pick({1, 1, 2});
    ASSERT_TRUE(graph.agrees({graph.convolution(Op::kConv2d, batches, inputs, outputs, groups)}, 1,
                             kLongSums));
  }
}

TEST(CpuGemm, FiltersAsWideAsTheImage) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    LayerGraph graph(seed);
    Convolution attributes{{.padding = Padding::kExplicit}, graph.activation()};
    attributes.window.y.stride = graph.between(1, 4);
    const Shape filter{graph.channels(), graph.between(2, 30), graph.between(1, 3),
                       graph.pick({1, 3, 40})};
    const int height = graph.pick({0, 200}) + graph.fit(attributes.window.y, filter[1]);
    const TensorId x = graph.image({graph.between(1, 2), height, filter[2], filter[3]});
    ASSERT_TRUE(graph.agrees({graph.layer(Op::kConv2d, x, filter, 0, attributes)}, 1, kLongSums));
  }
}

// Wide images and few channels, for which only the edges are copied.
TEST(CpuGemm, FirstLayers) {
  for (uint32_t seed = 0; seed < 80; ++seed) {
    LayerGraph graph(seed);
    Convolution attributes{graph.window(true), graph.activation()};
    const Shape filter{graph.pick({1, 4, 8, 17}), graph.between(1, 4), graph.between(1, 4),
                       graph.pick({1, 3, 4})};
    const int height = graph.pick({0, 70}) + graph.fit(attributes.window.y, filter[1]);
    const int width =
        (is_8_bit(graph.type) ? 2000 : 500) + graph.fit(attributes.window.x, filter[2]);
    const TensorId x = graph.image({graph.between(1, 2), height, width, filter[3]});
    TensorId y = graph.layer(Op::kConv2d, x, filter, 0, attributes);
    if (graph.type == DType::kFloat32 && graph.chance(50)) {
      const Op op = graph.pick({Op::kAdd, Op::kMul});
      y = graph.add(op, {y, graph.image(graph.tensor(y).shape)}, graph.encoding(graph.type));
    }
    ASSERT_TRUE(graph.agrees({y}, 1, kLongSums));
  }
}

// A residual, or a smooth activation, or neither.
TensorId add_float_epilogue(LayerGraph& graph, TensorId y) {
  if (graph.chance(30)) return graph.apply(Op::kAdd, {y, graph.input({}, graph.tensor(y).shape)});
  return graph.chance(30) ? graph.apply(Op::kGelu, {y}, Gelu{}) : y;
}

TEST(CpuGemm, PrunedWeights) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    LayerGraph graph(seed);
    const Shape shape{graph.pick({40, 53, 96}), 1, 1, graph.pick({33, 48, 70})};
    Tensor weights{graph.pick({DType::kFloat32, DType::kFloat16}), shape};
    std::vector<float> stored(shape.elements());
    for (int64_t i = 0; i < shape.elements(); ++i)
      store_real(weights, stored.data(), i, graph.chance(12) ? graph.between(-1.F, 1.F) : 0);
    const Shape image{1, graph.between(8, 17), graph.between(8, 23), shape[3]};
    std::vector<float> pixels(image.elements());
    for (float& value : pixels) value = graph.between(-1.F, 1.F);
    // The zeros that are left out would make NaNs of these.
    for (int i = graph.pick({0, 1, 5}); i > 0; --i)
      pixels[graph.between(0, static_cast<int>(pixels.size()) - 1)] = graph.pick({INFINITY, NAN});
    const TensorId y =
        graph.apply(Op::kConv2d,
                    {graph.input(constant_tensor(DType::kFloat32, image, pixels.data())),
                     graph.constant(constant_tensor(weights.type, shape, stored.data())),
                     graph.constant(graph.filled({weights.type}, {shape[0]}))},
                    Convolution{{}, graph.activation()});
    ASSERT_TRUE(graph.has_layers({y}, "pack pruned weights"));
    ASSERT_TRUE(graph.agrees({add_float_epilogue(graph, y)}));
  }
}

// Few columns, with depths that leave each possible remainder of a fold.
TEST(CpuGemm, NarrowOutputs) {
  for (uint32_t seed = 0; seed < 120; ++seed) {
    LayerGraph graph(seed);
    const int taps = graph.pick({1, 1, 2, 3});
    const Shape filter{graph.pick({1, 2, 3, 4, 5, 8, 9, 12, 17, 20, 24}), taps, taps,
                       graph.between(12, 43)};
    const Shape image{1, graph.between(1, 9), graph.between(1, 9), filter[3]};
    std::vector<float> pixels(image.elements());
    for (float& value : pixels) value = graph.between(-1.F, 1.F);
    // These must not meet the zeros that fill up a fold, which would make NaNs of them.
    for (int i = graph.pick({0, 0, 2}); i > 0; --i)
      pixels[graph.between(0, static_cast<int>(pixels.size()) - 1)] = INFINITY;
    const TensorId y = graph.apply(
        Op::kConv2d,
        {graph.input(constant_tensor(DType::kFloat32, image, pixels.data())),
         graph.constant(graph.filled({}, filter)), graph.constant(graph.filled({}, {filter[0]}))},
        Convolution{{.padding = Padding::kSame}, graph.activation()});
    ASSERT_TRUE(graph.agrees({add_float_epilogue(graph, y)}, 1, kLongSums));
  }
}

// float16 has 11 bits, and a sum of n terms below 1 may lose the last of them sqrt(n) times over.
TEST(CpuGemm, RelaxedPrecision) {
  const bool has_float16 = select_target({}, true)->may_use_float16;
  for (uint32_t seed = 0; seed < 30; ++seed) {
    LayerGraph graph(seed);
    graph.is_relaxed = true;
    const int taps = graph.pick({1, 2});
    const Shape shape{graph.pick({24, 32, 45, 64}), taps, taps, graph.pick({33, 40}) / taps};
    const TensorId x = graph.input({}, {1, graph.between(4, 12), graph.between(4, 12), shape[3]});
    const TensorId y = graph.apply(
        Op::kConv2d,
        {x, graph.constant(graph.filled({}, shape)), graph.constant(graph.filled({}, {shape[0]}))},
        Convolution{{.padding = Padding::kSame}, graph.activation()});
    ASSERT_TRUE(graph.has_layers({y}, "pack float16 weights", has_float16 ? 1 : 0));
    ASSERT_TRUE(graph.agrees({add_float_epilogue(graph, y)}, 1, has_float16 ? 0.03 : kLongSums));
  }
}

TEST(CpuGemm, Winograd) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    LayerGraph graph(seed);
    Convolution attributes{{}, graph.activation()};
    const int height = graph.pick({0, 10}) + graph.fit(attributes.window.y, 3);
    const int width = graph.pick({0, 10}) + graph.fit(attributes.window.x, 3);
    const Shape filter{graph.pick({8, 16, 19, 40, 72}), 3, 3, graph.pick({16, 21, 33, 64})};
    const TensorId x = graph.image({graph.between(1, 2), height, width, filter[3]});
    ASSERT_TRUE(graph.agrees({graph.layer(Op::kConv2d, x, filter, 0, attributes)}, 1, kLongSums));
  }
}

// Each product is as large as bytes allow, on both sides of the depth at which F(4, 3) would wrap.
TEST(CpuGemm, WinogradOfExtremeBytes) {
  for (const int depth : {227, 228, 260}) {
    RandomGraph graph(depth);
    const auto lowest = [&](const Shape& shape) {
      const std::vector<int8_t> values(shape.elements(), INT8_MIN);
      Tensor tensor = constant_tensor(DType::kInt8, shape, values.data());
      tensor.quantization = {1, 0};
      return tensor;
    };
    const Tensor y{.type = DType::kInt8, .quantization = {depth * 1500.F, 0}};
    ASSERT_TRUE(graph.agrees({graph.add(
        Op::kConv2d,
        {graph.input(lowest({1, 12, 12, depth})), graph.constant(lowest({16, 3, 3, depth}))}, y,
        Convolution{{Padding::kSame}})}));
  }
}

// Strips end inside tiles, and each layer's rows lie one further down than its reader's.
TEST(CpuGemm, StreamedWinograd) {
  for (uint32_t seed = 0; seed < 6; ++seed) {
    LayerGraph graph(seed);
    TensorId x = graph.image({1, graph.between(61, 70), 70, 16});
    for (int i = 0; i < 3; ++i) {
      const int size = graph.pick({1, 3, 3, 3});
      x = graph.layer(Op::kConv2d, x, {16, size, size, 16}, 0,
                      Convolution{{graph.pick({Padding::kSame, Padding::kValid})}});
    }
    ASSERT_TRUE(graph.agrees_layer_by_layer(x, 10 * kLongSums));
  }
}

// As after a ReLU.
Tensor mostly_zeros(LayerGraph& graph, const Shape& shape) {
  Tensor encoding = graph.encoding(graph.type);
  if (is_8_bit(graph.type))
    encoding.quantization.zero_point = static_cast<int32_t>(range_of(graph.type).min);
  Tensor x = graph.filled(encoding, shape);
  const int percent = graph.pick({50, 80, 95, 100});
  for (int64_t i = 0; i < shape.elements(); ++i) {
    if (graph.chance(percent)) store_real(x, const_cast<void*>(x.data.get()), i, 0);
  }
  return x;
}

TEST(CpuGemm, RowsWithManyZeros) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    LayerGraph graph(seed);
    const bool is_large = seed % 6 == 0;
    const int size = is_large ? 1 : graph.pick({1, 1, 2});
    const Shape filter{is_large ? 230 : graph.pick({32, 48, 70, 117, 128, 260}), size, size,
                       is_large ? 302 : graph.pick({24, 64, 65, 150})};
    const TensorId x = graph.input(mostly_zeros(graph, {1, graph.between(3, 12), 9, filter[3]}));
    ASSERT_TRUE(graph.agrees(
        {graph.layer(Op::kConv2d, x, filter, 0, Convolution{{Padding::kSame}, graph.activation()})},
        1, kLongSums));
  }
}

TEST(CpuGemm, ZeroTimesAnInfiniteWeightIsNaN) {
  RandomGraph graph(0);
  const std::vector<float> zeros(size_t{16} * 128);
  std::vector<float> weights(size_t{128} * 128, 1);
  weights[50 * 128 + 7] = INFINITY;
  const TensorId x = graph.input(constant_tensor(DType::kFloat32, {1, 4, 4, 128}, zeros.data()));
  const TensorId filter =
      graph.constant(constant_tensor(DType::kFloat32, {128, 1, 1, 128}, weights.data()));
  EXPECT_TRUE(graph.agrees({graph.apply(Op::kConv2d, {x, filter}, Convolution{{Padding::kSame}})}));
}

// A converter's dead channels: a tiny scale, and a bias at the end of the range.
TEST(CpuGemm, HugeBiasesNeedNoWideSums) {
  RandomGraph graph(0);
  const Tensor weights{.type = DType::kInt8,
                       .quantization = {.channel_scales = {1e-9F, 3e-8F, 1e-7F, 1e-3F, 1e-3F}}};
  const TensorId y =
      graph.add(Op::kConv2d,
                {graph.input({.type = DType::kInt8, .quantization = {1, -3}}, {1, 9, 9, 40}),
                 graph.constant(graph.filled(weights, {5, 3, 3, 40})),
                 graph.integers({INT32_MAX, INT32_MIN, INT32_MAX - 1000, INT32_MIN, 5})},
                {.type = DType::kInt8, .quantization = {1, -100}}, Convolution{{Padding::kSame}});
  EXPECT_TRUE(graph.agrees({y}));
  EXPECT_TRUE(graph.has_layers({y}, "wide sums", 0));
}

TEST(CpuGemm, Depthwise) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    LayerGraph graph(seed);
    const int inputs = graph.channels();
    const int outputs = inputs * graph.pick({1, 1, 1, 2, 3});
    const int batches = graph.pick({1, 1, 2});
    ASSERT_TRUE(
        graph.agrees({graph.convolution(Op::kDepthwiseConv2d, batches, inputs, outputs, 1)}));
  }
}

TEST(CpuGemm, DepthwiseOfOneChannel) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    LayerGraph graph(seed);
    const int outputs = graph.channels();
    const int batches = graph.pick({1, 1, 2});
    ASSERT_TRUE(graph.agrees({graph.convolution(Op::kDepthwiseConv2d, batches, 1, outputs, 1)}));
  }
}

TEST(CpuGemm, TransposedConvolution) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    LayerGraph graph(seed);
    Convolution attributes{graph.window(false), graph.activation()};
    const Shape filter{graph.pick({1, 3, 17, 33}), graph.between(1, 5), graph.between(1, 5),
                       graph.pick({1, 3, 16, 32})};
    attributes.window.y.pad_before = graph.between(0, filter[1] - 1);
    attributes.window.x.pad_after = graph.between(0, filter[2] - 1);
    const TensorId x =
        graph.image({graph.between(1, 2), graph.between(1, 9), graph.between(1, 9), filter[3]});
    ASSERT_TRUE(
        graph.agrees({graph.layer(Op::kTransposeConv2d, x, filter, 0, attributes)}, 1, kLongSums));
  }
}

TEST(CpuGemm, DynamicRangeTransposedConvolution) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    LayerGraph graph(seed);
    graph.type = DType::kFloat32;
    graph.dynamic_range = true;
    const Convolution attributes{graph.window(false), graph.activation()};
    const Shape filter{graph.pick({1, 3, 17}), attributes.window.y.stride + graph.between(0, 2),
                       attributes.window.x.stride + graph.between(0, 2), graph.pick({1, 3, 32})};
    const TensorId x =
        graph.image({graph.between(1, 2), graph.between(1, 9), graph.between(1, 9), filter[3]});
    ASSERT_TRUE(graph.agrees({graph.layer(Op::kTransposeConv2d, x, filter, 0, attributes)}));
  }
}

TEST(CpuGemm, FullyConnected) {
  for (uint32_t seed = 0; seed < 150; ++seed) {
    LayerGraph graph(seed);
    const Shape weights{graph.chance(20) ? 450 : graph.channels(),
                        graph.chance(20) ? 333 : graph.channels()};
    const TensorId x = graph.image({graph.pick({1, 2, 3, 5, 7, 13, 49, 100}), weights[1]});
    ASSERT_TRUE(graph.agrees(
        {graph.layer(Op::kFullyConnected, x, weights, 0, FullyConnected{graph.activation()})}, 1,
        kLongSums));
  }
}

TEST(CpuGemm, BatchMatmul) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    LayerGraph graph(seed);
    const BatchMatmul attributes{graph.chance(50), graph.chance(50)};
    Shape a{graph.pick({1, 2}), graph.pick({1, 3}), graph.chance(25) ? 1 : graph.between(2, 20),
            graph.channels()};
    Shape b{graph.pick({1, 2}), graph.pick({1, 3}), a[3], graph.channels()};
    if (attributes.transpose_a) std::swap(a[2], a[3]);
    if (attributes.transpose_b) std::swap(b[2], b[3]);
    const TensorId x = graph.image(a);
    ASSERT_TRUE(graph.agrees(
        {graph.layer(Op::kBatchMatmul, x, b, attributes.transpose_b ? 2 : 3, attributes)}, 1,
        kLongSums));
  }
}

TEST(CpuGemm, RowByVariableMatrix) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    LayerGraph graph(seed);
    graph.type = DType::kFloat32;
    const Shape a{graph.pick({1, 2}), graph.pick({1, 3}), 1, graph.channels()};
    const Shape b{graph.pick({1, 2}), graph.pick({1, 3}), graph.channels(), a[3]};
    const TensorId y = graph.add(Op::kBatchMatmul, {graph.image(a), graph.image(b)},
                                 {.type = DType::kFloat32}, BatchMatmul{false, true});
    ASSERT_TRUE(graph.agrees({y}, 1, kLongSums));
  }
}

TEST(CpuGemm, DynamicRange) {
  for (uint32_t seed = 0; seed < 120; ++seed) {
    LayerGraph graph(seed);
    graph.type = DType::kFloat32;
    graph.dynamic_range = true;
    const Op op = graph.pick({Op::kConv2d, Op::kFullyConnected, Op::kBatchMatmul});
    const int inputs = graph.pick({1, 3, 16, 37});
    const int outputs = inputs * graph.between(1, 2);
    TensorId y = kNoTensor;
    if (op == Op::kFullyConnected) {
      y = graph.layer(op, graph.image({5, inputs}), {outputs, inputs}, 0,
                      FullyConnected{graph.activation()});
    } else if (op == Op::kBatchMatmul) {
      y = graph.layer(op, graph.image({2, 5, inputs}), {inputs, outputs}, 1, BatchMatmul{});
    } else {
      y = graph.convolution(op, graph.between(1, 2), inputs, outputs, 1);
    }
    ASSERT_TRUE(graph.agrees({y}));
  }
}

TEST(CpuGemm, Depthwise3x3) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    LayerGraph graph(seed);
    const int stride = graph.between(1, 2);
    Convolution attributes{{.y = {stride}, .x = {stride}}, graph.activation()};
    const int channels = graph.pick({17, 32, 40, 64, 96, 150, 200});
    const int height = graph.fit(attributes.window.y, 3);
    const TensorId x = graph.image({1, height, graph.fit(attributes.window.x, 3), channels});
    ASSERT_TRUE(
        graph.agrees({graph.layer(Op::kDepthwiseConv2d, x, {1, 3, 3, channels}, 3, attributes)}));
  }
}

TEST(CpuGemm, HugeScaledSumsSaturate) {
  for (const Op op : {Op::kConv2d, Op::kDepthwiseConv2d}) {
    RandomGraph graph(0);
    const Tensor bytes{.type = DType::kInt8, .quantization = {1, 0}};
    std::vector<int32_t> biases(32, 2'000'000'000);
    biases[1] = -biases[0];
    const TensorId x = graph.input(bytes, {1, 4, 4, 32});
    const TensorId filter =
        graph.constant(graph.filled(bytes, {op == Op::kConv2d ? 32 : 1, 3, 3, 32}));
    const Tensor y{.type = DType::kInt8, .quantization = {0.1F, 0}};
    ASSERT_TRUE(graph.agrees({graph.add(op, {x, filter, graph.integers(biases)}, y)}, 0));
  }
}

// 255 * -128 twice would saturate a 16-bit pair sum.
TEST(CpuGemm, ExtremeOperandsDoNotSaturate) {
  for (const uint8_t weight : {0, 255}) {
    RandomGraph graph(0);
    constexpr int kDepth = 2048;
    const auto all = [](uint8_t value, const Shape& shape, int32_t zero_point) {
      Tensor tensor =
          constant_tensor(DType::kUInt8, shape, std::vector(shape.elements(), value).data());
      tensor.quantization = {1, zero_point};
      return tensor;
    };
    const TensorId x = graph.input(all(255, {7, kDepth}, 0));
    const TensorId weights = graph.constant(all(weight, {19, kDepth}, 255 - weight));
    const Tensor y{.type = DType::kUInt8, .quantization = {255.F * 255 * kDepth / 100, 128}};
    ASSERT_TRUE(graph.agrees({graph.add(Op::kFullyConnected, {x, weights}, y)}, 0));
  }
}

TEST(CpuGemm, HugeStridesAndDilations) {
  struct Case {
    Shape x;
    int height;
    int width;
    WindowAxis down;
    WindowAxis across;
  };
  for (const Case& c : {Case{{1, 5, 6, 17}, 3, 3, {INT32_MAX}, {INT32_MAX}},
                        Case{{1, 5, 6, 17}, 1, 3, {1, INT32_MAX}, {1, 1000}},
                        Case{{1, 5, 6, 17}, 3, 1, {2, 1000}, {1, INT32_MAX}},
                        Case{{1, 200'000, 1, 1}, 1, 2, {1000}, {1, 5000}}}) {
    for (uint32_t seed = 0; seed < 6; ++seed) {
      LayerGraph graph(seed);
      const TensorId x = graph.image(c.x);
      const Convolution attributes{{Padding::kSame, c.down, c.across}};
      const Shape filter{1, c.height, c.width, c.x[3]};
      ASSERT_TRUE(graph.agrees({graph.layer(Op::kConv2d, x, filter, 0, attributes),
                                graph.layer(Op::kDepthwiseConv2d, x, filter, 3, attributes)}));
    }
  }
}

TEST(CpuGemm, FusedResidualsAndActivations) {
  for (uint32_t seed = 0; seed < 80; ++seed) {
    LayerGraph graph(seed);
    graph.type = DType::kFloat32;
    const int inputs = graph.channels();
    const int outputs = inputs + graph.pick({0, 0, 1, 20});
    const int taps = graph.pick({1, 3});
    const TensorId x =
        graph.image({graph.between(1, 2), graph.between(1, 17), graph.between(1, 17), inputs});
    TensorId y = graph.layer(Op::kConv2d, x, {outputs, taps, taps, inputs}, 0,
                             Convolution{{Padding::kSame}, graph.activation()});
    if (graph.chance(70)) {
      const int32_t amounts[] = {0, 0, 0, 0, 0, 0, 0, outputs - inputs};
      const TensorId padded = graph.add(
          Op::kPad, {x, graph.constant(constant_tensor(DType::kInt32, {4, 2}, amounts))}, {});
      y = graph.add(Op::kAdd, {padded, y}, {}, FusedActivation{graph.activation()});
    }
    if (graph.chance(30)) y = graph.add(Op::kHardSwish, {y}, {});
    if (graph.chance(30)) y = graph.add(Op::kLeakyRelu, {y}, {}, Alpha{0.2F});
    if (graph.chance(50))
      y = graph.add(Op::kPrelu, {y, graph.constant(graph.filled({}, {1, 1, outputs}))}, {});
    if (graph.chance(50)) y = graph.silu(y);
    ASSERT_TRUE(graph.agrees({y}, 1, kLongSums));
  }
}

TEST(CpuGemm, ConcatenatedInputs) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    LayerGraph graph(seed);
    const Tensor encoding = graph.encoding(graph.type);
    const Shape part{graph.between(1, 2), graph.pick({1, 5, 70}), graph.between(1, 40),
                     graph.pick({16, 17, 18, 35, 64})};
    std::vector<TensorId> parts(graph.between(1, 4));
    for (TensorId& id : parts) {
      id = graph.input(encoding, part);
      if (graph.chance(50)) id = graph.add(Op::kRelu, {id}, encoding);
    }
    if (graph.chance(30)) parts.push_back(parts[0]);
    const TensorId x = graph.add(Op::kConcatenation, parts, encoding, Axis{3});
    const TensorId y =
        graph.layer(Op::kConv2d, x, {graph.channels(), 1, 1, graph.tensor(x).shape[3]}, 0,
                    Convolution{{}, graph.activation()});
    ASSERT_TRUE(graph.agrees(graph.chance(20) ? std::vector{x, y} : std::vector{y}, 1, kLongSums));
  }
}

TEST(CpuGemm, UpsampledInputs) {
  for (uint32_t seed = 0; seed < 120; ++seed) {
    LayerGraph graph(seed);
    const Tensor encoding = graph.encoding(graph.type);
    const Shape small{graph.between(1, 2), graph.between(1, 9), graph.between(1, 9),
                      graph.pick({16, 21, 40})};
    const Resize size{.height = small[1] * graph.between(1, 3),
                      .width = 2 * small[2] + graph.between(0, 1),
                      .half_pixel_centers = graph.chance(50)};
    const bool interpolates = !is_8_bit(graph.type) && graph.chance(50);
    TensorId x = graph.add(interpolates ? Op::kResizeBilinear : Op::kResizeNearestNeighbor,
                           {graph.input(encoding, small)}, encoding, size);
    if (graph.chance(60)) {
      std::vector parts = {
          x, graph.input(encoding, {small[0], size.height, size.width, graph.channels()})};
      if (graph.chance(50)) std::swap(parts[0], parts[1]);
      x = graph.add(Op::kConcatenation, parts, encoding, Axis{3});
    }
    std::vector<TensorId> outputs(graph.between(1, 2));
    for (TensorId& y : outputs) {
      y = graph.layer(Op::kConv2d, x, {graph.channels(), 1, 1, graph.tensor(x).shape[3]}, 0,
                      Convolution{{}, graph.activation()});
      if (!is_8_bit(graph.type) && graph.chance(30)) y = graph.silu(y);
    }
    if (graph.chance(20)) outputs.push_back(x);
    ASSERT_TRUE(graph.agrees(outputs, 1, kLongSums));
  }
}

// Tensors large enough to be streamed in strips, with a branch that rejoins.
TEST(CpuGemm, StreamedBlocks) {
  for (uint32_t seed = 0; seed < 6; ++seed) {
    LayerGraph graph(seed);
    const bool quantized = is_8_bit(graph.type);
    const int wide = quantized ? 72 : 17;
    const TensorId x = graph.image({1, graph.between(70, 150), graph.between(50, 70), 3});
    const Convolution same{{Padding::kSame}};
    Convolution strided = same;
    strided.window.y.stride = graph.between(1, 3);
    const int taps = graph.pick({3, 5});
    const TensorId expanded = graph.layer(Op::kConv2d, x, {wide, 1, 1, 3}, 0, same);
    TensorId y = graph.layer(Op::kDepthwiseConv2d, expanded, {1, taps, taps, wide}, 3, same);
    if (!quantized) {
      y = graph.add(Op::kAdd, {y, expanded}, {});
      y = graph.add(Op::kTanh, {y}, {});
      y = graph.layer(Op::kConv2d, y, {wide, 3, 3, wide}, 0, same);
    }
    y = graph.layer(Op::kDepthwiseConv2d, y, {1, 3, 3, wide}, 3, strided);
    y = graph.layer(Op::kConv2d, y, {5, 1, 1, wide}, 0, same);
    ASSERT_TRUE(graph.agrees_layer_by_layer(y, kLongSums));
  }
}

}  // namespace
}  // namespace linnet::cpu
