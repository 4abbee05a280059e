// SPDX-License-Identifier: Apache-2.0

#include <cmath>

#include "backends/cpu/device.h"
#include "backends/cpu/test_harness.h"
#include "runtime/graph/elements.h"
#include "runtime/plan/test_graph.h"

namespace linnet::cpu {
namespace {

// Graphs of float16, or of int16 with int8 weights.
class NarrowGraph : public RandomGraph {
 public:
  explicit NarrowGraph(uint32_t seed) : RandomGraph(seed), is_half_(seed % 3 == 0) {}

  // For values up to about `reach`.
  Tensor values(float reach = 1) {
    if (is_half_) return {DType::kFloat16};
    return {.type = DType::kInt16, .quantization = {reach / 32768 * between(0.7F, 1.3F)}};
  }

  TensorId activations(const Shape& shape) { return input(spread(values(), shape, 1 << 15)); }

  // Gives a node's inputs. The weights have an output channel for each index of `axis`.
  std::vector<TensorId> with_filter(TensorId x, const Shape& shape, int axis) {
    if (is_half_) {
      return {x, constant(filled(values(), shape)), constant(filled(values(), {shape[axis]}))};
    }
    Tensor weights{.type = DType::kInt8, .quantization = {1 / 127.F}};
    if (chance(70)) {
      const auto draw = [&](size_t) { return between(0.2F, 1.F) / 127; };
      weights.quantization = {0, 0, Scales::generate(shape[axis], draw), axis};
    }
    const Tensor bias = spread({pick({DType::kInt64, DType::kInt32})}, {shape[axis]}, 1 << 21);
    return {x, constant(filled(weights, shape)), chance(80) ? constant(bias) : kNoTensor};
  }

  // Within an LSB, or a unit in float16's last place.
  testing::AssertionResult is_right(TensorId y) { return agrees({y}, 1, 1e-3); }
  bool is_half() const { return is_half_; }

 private:
  Tensor spread(const Tensor& encoding, const Shape& shape, int reach) {
    Tensor tensor = filled(encoding, shape);
    for (int i = 0; !is_float(tensor.type) && i < shape.elements(); ++i) {
      store_integer(tensor.type, const_cast<void*>(tensor.data.get()), i,
                    between(-reach, reach - 1));
    }
    return tensor;
  }

  bool is_half_;
};

Activation any_activation(Dice& dice) {
  return dice.pick({Activation::kNone, Activation::kRelu, Activation::kRelu1, Activation::kRelu6});
}

Window any_window(Dice& dice) {
  return {Padding::kSame, {dice.between(1, 2)}, {dice.between(1, 2)}};
}

TEST(CpuSixteenBits, ConvolutionsAndGemms) {
  for (uint32_t seed = 0; seed < 120; ++seed) {
    NarrowGraph graph(seed);
    const int inputs = graph.between(1, 20);
    const int outputs = graph.between(1, 20);
    const int size = graph.pick({1, 2, 3});
    const TensorId x = graph.activations({graph.between(1, 2), 7, graph.between(1, 9), inputs});
    const Tensor y = graph.values(std::sqrt(static_cast<float>(inputs * size)));
    const Convolution convolution{any_window(graph), any_activation(graph)};
    const Op op = graph.pick({Op::kConv2d, Op::kDepthwiseConv2d, Op::kTransposeConv2d,
                              Op::kFullyConnected, Op::kBatchMatmul});
    TensorId result = kNoTensor;
    if (op == Op::kBatchMatmul) {
      result = graph.add(op, {x, graph.activations({7, inputs, outputs})}, y, BatchMatmul());
    } else if (op == Op::kFullyConnected) {
      result = graph.add(op, graph.with_filter(x, {outputs, inputs}, 0), y,
                         FullyConnected{convolution.activation});
    } else if (op == Op::kDepthwiseConv2d) {
      result = graph.add(op, graph.with_filter(x, {1, size, size, inputs}, 3), y, convolution);
    } else {
      std::vector<TensorId> operands = graph.with_filter(x, {outputs, size, size, inputs}, 0);
      const Shape in = graph.tensor(x).shape;
      if (op == Op::kTransposeConv2d) {
        operands.push_back(graph.integers({in[0], in[1] * convolution.window.y.stride,
                                           in[2] * convolution.window.x.stride, outputs}));
      }
      result = graph.add(op, operands, y, convolution);
    }
    ASSERT_TRUE(graph.is_right(result));
  }
}

TEST(CpuSixteenBits, ElementwiseOperations) {
  for (uint32_t seed = 0; seed < 240; ++seed) {
    NarrowGraph graph(seed);
    const Shape shape{1, 3, graph.between(1, 9), graph.pick({1, 7, 48, 300})};
    const TensorId x = graph.activations(shape);
    const Op op = graph.pick({Op::kAdd, Op::kSub, Op::kMul, Op::kMaximum, Op::kSquaredDifference,
                              Op::kAbs, Op::kHardSwish, Op::kLogistic, Op::kTanh, Op::kRelu6,
                              Op::kSqrt, Op::kExp, Op::kLog, Op::kRsqrt, Op::kFloor});
    std::vector inputs = {x};
    Attributes attributes;
    if (op == Op::kAdd || op == Op::kSub || op == Op::kMul) {
      attributes = FusedActivation{any_activation(graph)};
    }
    if (op == Op::kAdd || op == Op::kSub || op == Op::kMul || op == Op::kMaximum ||
        op == Op::kSquaredDifference) {
      inputs.push_back(graph.activations(graph.pick(
          {shape, Shape{1}, Shape{shape[3]}, Shape{3, 1, 1}, Shape{shape[2], shape[3]}})));
    }
    ASSERT_TRUE(graph.is_right(graph.add(op, inputs, graph.values(2), attributes)));
  }
}

TEST(CpuSixteenBits, PoolsResizesAndReductions) {
  for (uint32_t seed = 0; seed < 90; ++seed) {
    NarrowGraph graph(seed);
    const TensorId x = graph.activations({1, graph.between(2, 9), 6, graph.between(1, 20)});
    const Op op =
        graph.pick({Op::kAveragePool2d, Op::kMaxPool2d, Op::kResizeBilinear,
                    Op::kResizeNearestNeighbor, Op::kMean, Op::kReduceSum, Op::kReduceMax});
    TensorId y = kNoTensor;
    if (op == Op::kAveragePool2d || op == Op::kMaxPool2d) {
      y = graph.add(op, {x}, graph.tensor(x), Pool{any_window(graph), 3, 2, any_activation(graph)});
    } else if (op == Op::kResizeBilinear || op == Op::kResizeNearestNeighbor) {
      y = graph.add(op, {x, graph.integers({graph.between(1, 14), graph.between(1, 14)})},
                    graph.tensor(x), Resize{.half_pixel_centers = graph.chance(50)});
    } else {
      y = graph.add(op, {x, graph.integers({1, 2})}, graph.values(op == Op::kReduceSum ? 5 : 1),
                    Reduction());
    }
    ASSERT_TRUE(graph.is_right(y));
  }
}

TEST(CpuSixteenBits, NeighboursShareOnePassBetweenThem) {
  for (uint32_t seed = 0; seed < 6; ++seed) {
    NarrowGraph graph(seed);
    const Convolution same{{Padding::kSame}};
    TensorId y = graph.activations({1, 9, 9, 8});
    y = graph.add(Op::kConv2d, graph.with_filter(y, {8, 1, 1, 8}, 0), graph.values(3), same);
    y = graph.add(Op::kHardSwish, {y}, graph.values(3));
    y = graph.add(Op::kConv2d, graph.with_filter(y, {8, 3, 3, 8}, 0), graph.values(9), same);
    EXPECT_TRUE(graph.has_layers({y}, "element-wise", 3));
    if (!graph.is_half()) {
      EXPECT_TRUE(graph.agrees_layer_by_layer(y));
    }
  }
}

TEST(CpuSixteenBits, RefusesScalesThatFloat32CannotServe) {
  const auto refusal_for = [](float output_scale) {
    TestGraph g;
    const TensorId x = g.add({DType::kInt16, {4}, {1}});
    const TensorId y = g.add({DType::kInt16, {4}, {output_scale}});
    return device().estimate(g, {Op::kSub, {x, x}, {y}, FusedActivation()}).status().message();
  };
  EXPECT_EQ(refusal_for(0.01F), "");
  EXPECT_EQ(refusal_for(0.001F),
            "the output's scale is too fine for float32 to give it within one LSB");
}

// Both layers have the same gain, but the longer sum rounds more often.
TEST(CpuSixteenBits, RefusesLongSumsSooner) {
  const auto takes = [](int32_t depth, float weight_scale) {
    TestGraph g;
    const TensorId x = g.add({DType::kInt16, {1, depth}, {1}});
    Tensor weights = constant_tensor(DType::kInt8, {1, depth}, std::vector<int8_t>(depth).data());
    weights.quantization = {weight_scale};
    const Node node{Op::kFullyConnected,
                    {x, g.add(weights)},
                    {g.add({DType::kInt16, {1, 1}, {1}})},
                    FullyConnected()};
    return device().estimate(g, node).ok();
  };
  EXPECT_TRUE(takes(64, 0.2F));
  EXPECT_FALSE(takes(4096, 0.025F));
}

TEST(CpuRewrites, ConvolutionsInThreeDimensions) {
  for (uint32_t seed = 0; seed < 80; ++seed) {
    RandomGraph graph(seed);
    const bool is_transposed = seed % 2 == 1;
    const Shape x{graph.between(1, 2), graph.between(5, 7), 4, 5, graph.between(1, 9)};
    const int outputs = graph.between(1, 9);
    Convolution3d attributes{any_window(graph), {graph.between(1, 2)}, any_activation(graph)};
    if (attributes.z.stride == 1) attributes.z.dilation = graph.between(1, 2);
    Shape filter{graph.between(attributes.z.stride, 3), graph.between(1, 3), 2, x[4], outputs};
    if (is_transposed) std::swap(filter[3], filter[4]);
    const Tensor weights = graph.filled({}, filter);
    if (graph.chance(20)) const_cast<float*>(weights.values<float>())[0] = INFINITY;
    std::vector inputs = {graph.input({}, x), graph.constant(weights),
                          graph.chance(70) ? graph.input({}, {outputs}) : kNoTensor};
    if (is_transposed) {
      inputs.push_back(
          graph.integers({x[0], x[1] * attributes.z.stride, x[2] * attributes.window.y.stride,
                          x[3] * attributes.window.x.stride, outputs}));
    }
    ASSERT_TRUE(graph.agrees(
        {graph.apply(is_transposed ? Op::kTransposeConv3d : Op::kConv3d, inputs, attributes)}));
  }
}

TEST(CpuRewrites, L2PoolAndInstanceNormalization) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    RandomGraph graph(seed);
    const Tensor type{seed % 3 == 0 ? DType::kFloat16 : DType::kFloat32};
    const TensorId x = graph.input(type, {graph.between(1, 2), 5, 6, graph.between(1, 20)});
    ASSERT_TRUE(graph.agrees(
        {graph.add(Op::kL2Pool2d, {x}, type, Pool{any_window(graph), 3, 2, any_activation(graph)}),
         graph.add(Op::kInstanceNormalization, {x}, type, InstanceNormalization{1.5F, -1, 1e-3F})},
        0, type.type == DType::kFloat16 ? 1e-3 : 1e-5));
  }
}

}  // namespace
}  // namespace linnet::cpu
