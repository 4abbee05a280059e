// SPDX-License-Identifier: Apache-2.0

#include <cmath>

#include "backends/cpu/test_harness.h"

namespace linnet::cpu {
namespace {

Shape random_shape(RandomGraph& graph) {
  Shape shape;
  for (int rank = graph.between(1, 4); rank > 0; --rank)
    shape.push_back(graph.pick({1, 2, 3, 7, 16, 33}));
  return shape;
}

TensorId broadcastable(RandomGraph& graph, DType type, Shape shape) {
  if (graph.chance(60)) {
    shape = Shape(shape.begin() + graph.between(0, shape.rank()), shape.end());
    for (int axis = 0; axis < shape.rank(); ++axis)
      shape[axis] = graph.chance(40) ? 1 : shape[axis];
  }
  const Tensor contents = graph.filled(graph.encoding(type), shape);
  return graph.chance(40) ? graph.constant(contents) : graph.input(contents);
}

TEST(CpuElementwise, BinaryOperationsBroadcast) {
  for (uint32_t seed = 0; seed < 300; ++seed) {
    RandomGraph graph(seed);
    const Op op = graph.pick({Op::kAdd, Op::kSub, Op::kMul, Op::kDiv, Op::kMaximum, Op::kMinimum,
                              Op::kPrelu, Op::kSquaredDifference});
    const DType type = op == Op::kDiv ? DType::kFloat32
                                      : graph.pick({DType::kFloat32, DType::kInt8, DType::kUInt8});
    const Shape shape = random_shape(graph);
    const TensorId a = broadcastable(graph, type, shape);
    const TensorId b = broadcastable(graph, type, shape);
    Attributes attributes;
    if (op == Op::kAdd || op == Op::kMul)
      attributes = FusedActivation{static_cast<Activation>(graph.between(0, 3))};
    ASSERT_TRUE(graph.agrees({graph.add(op, {a, b}, graph.encoding(type, 0.2F), attributes)}));
  }
}

TEST(CpuElementwise, BroadcastsInLongRuns) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    RandomGraph graph(seed);
    const DType type = graph.pick({DType::kFloat32, DType::kFloat16, DType::kInt8});
    const Shape shape{graph.between(1, 3), graph.between(2, 9), graph.pick({256, 301, 2500})};
    const TensorId a = broadcastable(graph, type, shape);
    const TensorId b = broadcastable(graph, type, shape);
    const TensorId y =
        graph.add(graph.pick({Op::kSub, Op::kMul}), {a, b}, graph.encoding(type, 0.2F));
    ASSERT_TRUE(graph.agrees({y}, 1, type == DType::kFloat16 ? 1e-3 : 1e-5));
  }
}

TEST(CpuElementwise, ExtremesOfLikeBytesAreExact) {
  for (uint32_t seed = 0; seed < 20; ++seed) {
    RandomGraph graph(seed);
    const Tensor bytes = graph.encoding(graph.pick({DType::kInt8, DType::kUInt8}));
    const Shape shape{graph.between(1, 700)};
    const TensorId a = graph.input(bytes, shape);
    const TensorId b = graph.input(bytes, shape);
    ASSERT_TRUE(
        graph.agrees({graph.add(graph.pick({Op::kMaximum, Op::kMinimum}), {a, b}, bytes)}, 0));
  }
}

TEST(CpuElementwise, BytesAreDividedAndRooted) {
  for (uint32_t seed = 0; seed < 40; ++seed) {
    RandomGraph graph(seed);
    const Tensor bytes = graph.encoding(DType::kInt8);
    const Shape shape{graph.between(1, 700)};
    const TensorId a = graph.input(bytes, shape);
    const TensorId b = graph.input(bytes, shape);
    ASSERT_TRUE(graph.agrees({graph.add(Op::kDiv, {a, b}, bytes)}));
    const TensorId root = graph.add(graph.pick({Op::kLog, Op::kSqrt, Op::kRsqrt}), {a}, bytes);
    ASSERT_TRUE(graph.agrees({root}, 0));
  }
}

TEST(CpuElementwise, FunctionsHoldOverTheWholeFloatRange) {
  std::vector<float> values = {0.F, -0.F, INFINITY, 1e-42F, 88.7F, 89, -87, -103, -120};
  for (int step = -1500; step <= 1500; ++step) {
    values.push_back(static_cast<float>(step) / 64);
    values.push_back(std::exp2(static_cast<float>(step) / 12));
    values.push_back(-values.back());
  }
  for (const Op op :
       {Op::kAbs,   Op::kCeil,     Op::kCos,   Op::kRound,  Op::kSign,      Op::kSin,
        Op::kElu,   Op::kExp,      Op::kFloor, Op::kGelu,   Op::kHardSwish, Op::kLeakyRelu,
        Op::kLog,   Op::kLogistic, Op::kNeg,   Op::kRelu,   Op::kRelu0To1,  Op::kRelu1,
        Op::kRelu6, Op::kRsqrt,    Op::kSqrt,  Op::kSquare, Op::kTanh}) {
    for (const Attributes& attributes :
         {Attributes(), Attributes(Alpha{0.3F}), Attributes(Gelu{true})}) {
      if (attributes.is_set() && attributes.type() != attribute_type_of(op)) continue;
      RandomGraph graph(0);
      const TensorId x = graph.input(
          constant_tensor(DType::kFloat32, {static_cast<int>(values.size())}, values.data()));
      EXPECT_TRUE(graph.agrees({graph.add(op, {x}, {}, attributes)}, 0, 5e-7));
    }
  }
}

TEST(CpuElementwise, PowersAndRemaindersHoldOverTheWholeFloatRange) {
  std::vector<float> values = {0.F, -0.F, INFINITY, -INFINITY, NAN, 1e-42F, 3e38F, 1.0001F, 10000};
  for (int step = -40; step <= 40; ++step) {
    const auto at = static_cast<float>(step);
    values.insert(values.end(), {at, at * 0.1F, std::exp2(at * 0.9F), -std::exp2(at * 3.1F)});
  }
  const int count = static_cast<int>(values.size());
  for (const Op op : {Op::kFloorDiv, Op::kFloorMod, Op::kPow}) {
    RandomGraph graph(0);
    const TensorId a = graph.input(constant_tensor(DType::kFloat32, {count, 1}, values.data()));
    const TensorId b = graph.input(constant_tensor(DType::kFloat32, {count}, values.data()));
    EXPECT_TRUE(graph.agrees({graph.add(op, {a, b}, {})}, 0, op == Op::kPow ? 0x1p-23 : 0));
  }
}

TEST(CpuElementwise, SinesOfOrdinaryAngles) {
  for (const float limit : {4.F, 300.F, 49'000.F, 60'000.F}) {
    RandomGraph graph(0);
    std::vector<float> angles(5001);
    for (float& angle : angles) angle = graph.between(-limit, limit);
    const TensorId x = graph.input(constant_tensor(DType::kFloat32, {5001}, angles.data()));
    EXPECT_TRUE(
        graph.agrees({graph.add(Op::kSin, {x}, {}), graph.add(Op::kCos, {x}, {})}, 0, 2e-7));
  }
}

TEST(CpuElementwise, TheSecondOperandMayComeFromTheChain) {
  for (const Op op : {Op::kFloorDiv, Op::kFloorMod, Op::kPow}) {
    for (const bool is_both : {false, true}) {
      RandomGraph graph(0);
      const TensorId x = graph.input({}, {150});
      const TensorId b = graph.add(Op::kAbs, {graph.input({}, {150})}, {});
      EXPECT_TRUE(graph.agrees({graph.add(op, {is_both ? b : x, b}, {})}));
    }
  }
}

TEST(CpuElementwise, BytesRoundExactlyAfterOtherOperations) {
  for (const Op op : {Op::kCeil, Op::kFloor, Op::kRound}) {
    RandomGraph graph(1);
    // Ten LSBs are just above 1, which float32 rounds to 1.
    const Tensor tenths{.type = DType::kUInt8, .quantization = {0.1F, 128}};
    const TensorId x =
        graph.add(Op::kMaximum, {graph.input(tenths, {3000}), graph.input(tenths, {3000})}, tenths);
    EXPECT_TRUE(graph.agrees({graph.add(op, {x}, tenths)}, 0));
  }
}

TEST(CpuElementwise, Conversions) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    RandomGraph graph(seed);
    const auto bytes = [&](float scale) {
      return graph.encoding(graph.pick({DType::kInt8, DType::kUInt8}), scale);
    };
    const Shape shape = random_shape(graph);
    const TensorId real = graph.input({}, shape);
    const TensorId quantized = graph.input(bytes(0.05F), shape);
    ASSERT_TRUE(graph.agrees(
        {graph.add(Op::kQuantize, {real}, bytes(0.005F)), graph.add(Op::kCast, {quantized}, {}),
         graph.add(Op::kQuantize, {quantized}, bytes(0.05F)),
         graph.add(Op::kDequantize, {quantized}, {})},
        1, 0));
  }
}

TEST(CpuElementwise, FloatChainsWithSeveralOutputs) {
  for (uint32_t seed = 0; seed < 150; ++seed) {
    RandomGraph graph(seed);
    const Shape shape = random_shape(graph);
    std::vector<TensorId> values = {graph.input({}, shape)};
    std::vector<TensorId> outputs;
    const auto earlier = [&] {
      return graph.chance(60) ? values.back()
                              : values[graph.between(0, static_cast<int>(values.size()) - 1)];
    };
    for (int count = graph.between(2, 24); count > 0; --count) {
      if (graph.chance(40)) {
        const TensorId x = earlier();
        values.push_back(
            graph.add(graph.pick({Op::kTanh, Op::kLogistic, Op::kRelu1, Op::kNeg}), {x}, {}));
      } else {
        std::vector<TensorId> inputs = {
            earlier(), graph.chance(50) ? earlier() : broadcastable(graph, DType::kFloat32, shape)};
        if (graph.chance(50)) std::swap(inputs[0], inputs[1]);
        values.push_back(graph.add(
            graph.pick({Op::kAdd, Op::kSub, Op::kMul, Op::kMaximum, Op::kPrelu}), inputs, {}));
      }
      if (count == 1 || graph.chance(20)) outputs.push_back(values.back());
    }
    ASSERT_TRUE(graph.agrees(outputs));
  }
}

TEST(CpuElementwise, ByteFunctionsAreExact) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    RandomGraph graph(seed);
    const DType type = graph.pick({DType::kInt8, DType::kUInt8});
    const TensorId x = graph.input(graph.encoding(type), {graph.between(1, 700)});
    const Op op = graph.pick({Op::kHardSwish, Op::kRelu6, Op::kLeakyRelu});
    TensorId y =
        graph.add(op, {x}, graph.encoding(type), op == Op::kLeakyRelu ? Alpha{0.1F} : Attributes());
    y = graph.add(Op::kMul, {y, x}, graph.encoding(type, 0.2F));
    y = graph.add(Op::kSub, {graph.constant(graph.filled(graph.encoding(type), {1})), y},
                  graph.encoding(type, 0.2F));
    ASSERT_TRUE(graph.agrees({y}, 0));
  }
}

TEST(CpuElementwise, LeakyReluOfBytes) {
  for (uint32_t seed = 0; seed < 60; ++seed) {
    RandomGraph graph(seed);
    const DType type = graph.pick({DType::kInt8, DType::kUInt8});
    const TensorId x = graph.input(graph.encoding(type), {graph.between(1, 700)});
    const Tensor y = graph.encoding(type, graph.pick({0.005F, 0.03F, 0.5F}));
    ASSERT_TRUE(graph.agrees({graph.add(Op::kLeakyRelu, {x}, y, Alpha{graph.between(-1.F, 2.F)})}));
  }
}

TEST(CpuMask, ComparesCombinesAndSelects) {
  for (uint32_t seed = 0; seed < 120; ++seed) {
    RandomGraph graph(seed);
    const Shape shape = random_shape(graph);
    const Tensor boolean{.type = DType::kBool};
    const auto compare = [&] {
      const DType type = graph.pick({DType::kFloat32, DType::kInt32});
      const TensorId a = broadcastable(graph, type, shape);
      const Op op = graph.pick(
          {Op::kEqual, Op::kNotEqual, Op::kLess, Op::kLessEqual, Op::kGreater, Op::kGreaterEqual});
      return graph.add(op, {a, graph.chance(20) ? a : broadcastable(graph, type, shape)}, boolean);
    };
    const TensorId first = compare();
    const TensorId second = graph.add(Op::kLogicalNot, {compare()}, boolean);
    const TensorId both =
        graph.add(graph.pick({Op::kLogicalAnd, Op::kLogicalOr}), {first, second}, boolean);
    const Tensor encoding =
        graph.encoding(graph.pick({DType::kFloat32, DType::kInt8, DType::kInt32}));
    const TensorId otherwise =
        graph.constant(graph.filled(encoding, graph.chance(50) ? shape : Shape{1}));
    const TensorId y =
        graph.add(Op::kSelect, {both, graph.input(encoding, shape), otherwise}, encoding);
    ASSERT_TRUE(graph.agrees({first, both, y}, 0, 0));
  }
}

TEST(CpuMask, NanIsUnequalToEverything) {
  const float values[] = {NAN, 0.F, -0.F, INFINITY, -1.F};
  for (const Op op :
       {Op::kEqual, Op::kNotEqual, Op::kLess, Op::kLessEqual, Op::kGreater, Op::kGreaterEqual}) {
    RandomGraph graph(0);
    const TensorId a = graph.input(constant_tensor(DType::kFloat32, {5, 1, 1}, values));
    const TensorId b = graph.input(constant_tensor(DType::kFloat32, {5, 1}, values));
    EXPECT_TRUE(graph.agrees({graph.add(op, {a, b}, {.type = DType::kBool})}));
  }
}

}  // namespace
}  // namespace linnet::cpu
