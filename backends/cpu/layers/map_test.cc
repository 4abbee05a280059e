// SPDX-License-Identifier: Apache-2.0

#include <cmath>

#include "backends/cpu/test_harness.h"
#include "runtime/graph/elements.h"

namespace linnet::cpu {
namespace {

constexpr std::initializer_list<DType> kIntegers = {DType::kInt8,   DType::kUInt8, DType::kInt16,
                                                    DType::kUInt16, DType::kInt32, DType::kUInt32,
                                                    DType::kInt64};
constexpr std::initializer_list<DType> kAllTypes = {
    DType::kInt8,    DType::kUInt8,   DType::kInt16,   DType::kUInt16,
    DType::kInt32,   DType::kUInt32,  DType::kInt64,   DType::kBool,
    DType::kFloat16, DType::kFloat32, DType::kFloat64, DType::kComplex64};
constexpr std::initializer_list<Op> kComparisons = {
    Op::kEqual, Op::kNotEqual, Op::kLess, Op::kLessEqual, Op::kGreater, Op::kGreaterEqual};
const Tensor kBoolean{.type = DType::kBool};

Shape random_shape(RandomGraph& graph, int least_rank = 0) {
  Shape shape;
  for (int rank = graph.between(least_rank, 3); rank > 0; --rank)
    shape.push_back(graph.pick({1, 2, 3, 7, 16, 33}));
  return shape;
}

Shape broadcastable(RandomGraph& graph, Shape shape) {
  if (graph.chance(40)) return shape;
  shape = Shape(shape.begin() + graph.between(0, shape.rank()), shape.end());
  for (int axis = 0; axis < shape.rank(); ++axis) shape[axis] = graph.chance(40) ? 1 : shape[axis];
  return shape;
}

// Small numbers, numbers of every size, and the neighbours of each power of two.
int64_t awkward_integer(RandomGraph& graph) {
  const uint64_t power = uint64_t{1} << graph.between(0, 63);
  const auto bits = static_cast<uint64_t>(graph.between(0, INT32_MAX)) * 0x9e3779b97f4a7c15;
  const uint64_t end = uint64_t{1} << graph.pick({7, 15, 31, 63});
  const uint64_t base = graph.pick({uint64_t{0}, power, -power, bits % power, bits, end});
  return static_cast<int64_t>(base + graph.between(-2, 2));
}

// Integers that `is_allowed` refuses become 1.
Tensor awkward(RandomGraph& graph, DType type, const Shape& shape,
               bool (*is_allowed)(int64_t) = nullptr) {
  Tensor tensor{.type = type, .shape = shape};
  const std::shared_ptr<void> data = guarded(tensor.bytes());
  for (int64_t i = 0; i < shape.elements(); ++i) {
    const int64_t integer = awkward_integer(graph);
    if (type == DType::kBool) {
      static_cast<uint8_t*>(data.get())[i] = graph.pick({0, 0, 0, 1, 2, 128});
    } else if (is_float(type) || type == DType::kComplex64) {
      const double real = static_cast<double>(integer) * graph.pick({1.0, 1.0, 0.3, 1e-7, 1e30});
      store_real(tensor, data.get(), i, graph.chance(5) ? graph.pick({NAN, INFINITY, -0.F}) : real);
    } else {
      store_integer(type, data.get(), i, integer);
      if (is_allowed != nullptr && !is_allowed(load_integer(type, data.get(), i)))
        store_integer(type, data.get(), i, 1);
    }
  }
  tensor.data = data;
  return tensor;
}

TensorId operand(RandomGraph& graph, const Tensor& contents) {
  return graph.chance(30) ? graph.constant(contents) : graph.input(contents);
}

// The harness compares as float64, which cannot tell large int64 apart. So this also compares their
// low 32 bits.
testing::AssertionResult is_exact(RandomGraph& graph, TensorId y) {
  if (graph.tensor(y).type != DType::kInt64) return graph.agrees({y}, 0, 0);
  return graph.agrees({y, graph.add(Op::kCast, {y}, {.type = DType::kInt32})}, 0, 0);
}

TEST(CpuIntegers, UnaryOperations) {
  for (const DType type : kIntegers) {
    for (const Op op : {Op::kAbs, Op::kNeg, Op::kRelu, Op::kRelu0To1, Op::kRelu1, Op::kRelu6,
                        Op::kRound, Op::kSign, Op::kSquare}) {
      for (const int size : {1, 333}) {
        RandomGraph graph(size);
        const TensorId x = graph.input(awkward(graph, type, {size}));
        ASSERT_TRUE(is_exact(graph, graph.add(op, {x}, {.type = type})));
      }
    }
  }
}

TEST(CpuIntegers, BinaryOperationsWrapAndBroadcast) {
  uint32_t seed = 0;
  for (const DType type : kIntegers) {
    for (const Op op :
         {Op::kAdd, Op::kBitwiseXor, Op::kDiv, Op::kFloorDiv, Op::kFloorMod, Op::kMaximum,
          Op::kMinimum, Op::kMul, Op::kPow, Op::kRightShift, Op::kSquaredDifference, Op::kSub}) {
      for (int round = 0; round < 4; ++round) {
        RandomGraph graph(++seed);
        const Shape shape = random_shape(graph);
        const auto activation = static_cast<Activation>(round == 0 ? 0 : graph.between(0, 3));
        Attributes attributes;
        if (op == Op::kAdd || op == Op::kMul) attributes = FusedActivation{activation};
        if (op == Op::kDiv) attributes = Division{activation};
        bool (*is_allowed)(int64_t) = nullptr;
        if (op == Op::kPow) is_allowed = [](int64_t b) { return b >= 0; };
        if (op == Op::kDiv || op == Op::kFloorDiv || op == Op::kFloorMod)
          is_allowed = [](int64_t b) { return b != 0; };
        const Shape left = round == 0 ? Shape{70, 1} : broadcastable(graph, shape);
        const Shape right = round == 0 ? Shape{131} : broadcastable(graph, shape);
        const TensorId a = operand(graph, awkward(graph, type, left));
        const TensorId b = operand(graph, awkward(graph, type, right, is_allowed));
        ASSERT_TRUE(is_exact(graph, graph.add(op, {a, b}, {.type = type}, attributes)));
      }
    }
  }
}

TEST(CpuIntegers, ThreadsShareLargeTensors) {
  for (const Shape& right : {Shape{301, 999}, Shape{999}, Shape{301, 1}, Shape{}}) {
    RandomGraph graph(0);
    const Tensor wide{.type = DType::kInt64};
    const TensorId y =
        graph.add(Op::kSub, {graph.input(wide, {301, 999}), graph.input(wide, right)}, wide);
    EXPECT_TRUE(graph.agrees({y}, 0, 0));
  }
}

TEST(CpuIntegers, NnapiDivisionFloorsAndAllowsZero) {
  RandomGraph graph(0);
  const TensorId a = graph.input(awkward(graph, DType::kInt32, {200, 1}));
  const TensorId b = graph.input(awkward(graph, DType::kInt32, {200}));
  EXPECT_TRUE(is_exact(graph, graph.add(Op::kDiv, {a, b}, {.type = DType::kInt32},
                                        Division{.floors_integers = true})));
}

TEST(CpuIntegers, RefusesZeroDivisorsAndNegativePowers) {
  for (const DType type : {DType::kInt8, DType::kInt32, DType::kInt64}) {
    for (const Op op : {Op::kDiv, Op::kFloorDiv, Op::kFloorMod, Op::kPow}) {
      for (const int size : {1, 150}) {
        RandomGraph graph(size);
        const Tensor b = awkward(graph, type, {size}, [](int64_t value) { return value > 0; });
        store_integer(type, const_cast<void*>(b.data.get()), size - 1, op == Op::kPow ? -1 : 0);
        const TensorId a = graph.input({.type = type}, {2, size});
        const TensorId y = graph.add(op, {a, operand(graph, b)}, {.type = type});
        EXPECT_TRUE(graph.fails_at_execution(y, op == Op::kPow ? "negative power" : "by zero"));
      }
    }
  }
}

TEST(CpuCast, BetweenAllTypes) {
  uint32_t seed = 0;
  for (const DType from : kAllTypes) {
    for (const DType to : kAllTypes) {
      for (const bool saturates : {false, true}) {
        RandomGraph graph(++seed);
        const TensorId x = operand(graph, awkward(graph, from, {graph.between(300, 400)}));
        const TensorId y = graph.add(Op::kCast, {x}, {.type = to}, Cast{saturates});
        // The reference rounds a large int64 twice, by way of float64.
        ASSERT_TRUE(from == DType::kInt64 && (to == DType::kFloat32 || to == DType::kComplex64)
                        ? graph.agrees({y}, 0, 0x1p-23)
                        : is_exact(graph, y));
      }
    }
  }
}

TEST(CpuMask, ComparesEveryType) {
  uint32_t seed = 0;
  for (const DType type : kAllTypes) {
    if (type == DType::kComplex64) continue;
    for (const Op op : kComparisons) {
      RandomGraph graph(++seed);
      const TensorId a = operand(graph, awkward(graph, type, {40, 1}));
      const TensorId b = operand(graph, awkward(graph, type, {131}));
      ASSERT_TRUE(is_exact(graph, graph.add(op, {a, b}, kBoolean)));
    }
  }
}

TEST(CpuMask, ComparesQuantizedValues) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    RandomGraph graph(seed);
    const DType type = graph.pick({DType::kInt8, DType::kUInt8, DType::kInt16});
    const auto quantized = [&](const Shape& shape) {
      Tensor tensor = graph.filled({.type = type}, shape);
      tensor.quantization = {graph.pick({0.1F, 0.1F, 0.3F, 1e37F}), graph.pick({0, 0, 3})};
      return operand(graph, tensor);
    };
    ASSERT_TRUE(is_exact(graph, graph.add(graph.pick(kComparisons),
                                          {quantized({30, 1}), quantized({70})}, kBoolean)));
  }
}

TEST(CpuMask, AnyByteButZeroIsTrue) {
  uint32_t seed = 0;
  for (const DType type : kAllTypes) {
    for (const Op op : {Op::kLogicalAnd, Op::kLogicalOr}) {
      RandomGraph graph(++seed);
      const Shape shape = random_shape(graph);
      const auto draw = [&](DType its) {
        return operand(graph, awkward(graph, its, broadcastable(graph, shape)));
      };
      const TensorId a = draw(DType::kBool);
      ASSERT_TRUE(
          graph.agrees({graph.add(op, {a, draw(DType::kBool)}, kBoolean),
                        graph.add(Op::kLogicalNot, {a}, kBoolean),
                        graph.add(Op::kSelect, {a, draw(type), draw(type)}, {.type = type})},
                       0, 0));
    }
  }
}

TEST(CpuSequence, FillsAndMakesOneHot) {
  uint32_t seed = 0;
  for (const DType type : kAllTypes) {
    for (const DType index_type : {DType::kInt32, DType::kInt64}) {
      RandomGraph graph(++seed);
      const Shape shape = random_shape(graph);
      const TensorId on = operand(graph, awkward(graph, type, {}));
      const TensorId off = operand(graph, awkward(graph, type, {}));
      const TensorId indices = graph.input(awkward(graph, index_type, shape));
      const TensorId depth = graph.integers({graph.pick({1, 3, 18})});
      ASSERT_TRUE(graph.agrees(
          {graph.add(Op::kFill, {graph.integers({shape.begin(), shape.end()}), on}, {.type = type}),
           graph.add(Op::kOneHot, {indices, depth, on, off}, {.type = type},
                     Axis{graph.between(-1, shape.rank())})},
          0, 0));
    }
  }
}

TEST(CpuSequence, RangesAddUpTheirSteps) {
  for (const DType type : {DType::kInt32, DType::kInt64, DType::kFloat32, DType::kFloat64}) {
    for (const double step : {1.1, -3.7, 1000.0}) {
      RandomGraph graph(0);
      const auto scalar = [&](double value) {
        int64_t bytes = 0;
        store_real({.type = type}, &bytes, 0, value);
        return graph.constant(constant_tensor(type, {}, &bytes));
      };
      const TensorId y = graph.add(
          Op::kRange, {scalar(5.3), scalar(step < 0 ? -700 : 700), scalar(step)}, {.type = type});
      EXPECT_TRUE(is_exact(graph, y));
    }
  }
}

TEST(CpuSequence, CumulativeSums) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    RandomGraph graph(seed);
    const DType type = graph.chance(50)
                           ? graph.pick(kIntegers)
                           : graph.pick({DType::kFloat16, DType::kFloat32, DType::kFloat64});
    const Shape shape = graph.chance(4) ? Shape{9, 14, 1100} : random_shape(graph, 1);
    const TensorId x = is_float(type) ? graph.input({.type = type}, shape)
                                      : operand(graph, awkward(graph, type, shape));
    const Cumsum options{graph.between(-1, shape.rank() - 1), graph.chance(50), graph.chance(50)};
    ASSERT_TRUE(is_exact(graph, graph.add(Op::kCumsum, {x}, {.type = type}, options)));
  }
}

TEST(CpuSequence, FillsLargeTensors) {
  for (const float value : {0.F, -0.F, 1.5F}) {
    RandomGraph graph(0);
    const TensorId x = graph.input(constant_tensor(DType::kFloat32, {}, &value));
    const TensorId y = graph.add(Op::kFill, {graph.integers({300, 1001}), x}, {});
    EXPECT_TRUE(graph.agrees({y, graph.add(Op::kDiv, {graph.input({}, {}), y}, {})}, 0, 0));
  }
}

TEST(CpuIntegers, ReducesAnyAxes) {
  for (uint32_t seed = 0; seed < 500; ++seed) {
    RandomGraph graph(seed);
    const Op op = graph.pick({Op::kMean, Op::kReduceAll, Op::kReduceAny, Op::kReduceMax,
                              Op::kReduceMin, Op::kReduceProd, Op::kReduceSum});
    DType type =
        op == Op::kReduceAll || op == Op::kReduceAny ? DType::kBool : graph.pick(kIntegers);
    if (op == Op::kReduceProd && graph.chance(50))
      type = graph.pick({DType::kFloat16, DType::kFloat32, DType::kFloat64});
    Shape shape = graph.chance(4) ? Shape{3, 14, 1100} : random_shape(graph, 1);
    std::vector<int32_t> axes = {graph.between(0, shape.rank() - 1)};
    while (graph.chance(50)) axes.push_back(graph.between(0, shape.rank() - 1));
    if (graph.chance(5)) shape[axes[0]] = 0;
    const bool is_mild = is_float(type) || (op == Op::kMean && type == DType::kInt64);
    const Tensor x = is_mild ? graph.filled({.type = type}, shape) : awkward(graph, type, shape);
    ASSERT_TRUE(is_exact(graph, graph.add(op, {graph.input(x), graph.integers(axes)},
                                          {.type = type}, Reduction{graph.chance(50)})));
  }
}

TEST(CpuMask, OneElementDecidesAnyAndAll) {
  for (const Op op : {Op::kReduceAll, Op::kReduceAny}) {
    for (const int length : {5, 16, 17, 48, 1030}) {
      // Line i differs at place i, and the last line nowhere.
      std::vector<uint8_t> bytes((length + 1) * length, op == Op::kReduceAll ? 2 : 0);
      for (int i = 0; i < length; ++i) bytes[i * length + i] = op == Op::kReduceAll ? 0 : 128;
      RandomGraph graph(0);
      const TensorId x =
          graph.input(constant_tensor(DType::kBool, {length + 1, length}, bytes.data()));
      EXPECT_TRUE(is_exact(graph, graph.add(op, {x, graph.integers({1})}, kBoolean)));
    }
  }
}

TEST(CpuIntegers, FindsTheFirstExtreme) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    RandomGraph graph(seed);
    const DType type = graph.chance(15) ? DType::kBool : graph.pick(kIntegers);
    const Shape shape = graph.chance(8) ? Shape{3, 14, 1100} : random_shape(graph, 1);
    ASSERT_TRUE(is_exact(graph, graph.add(graph.pick({Op::kArgMax, Op::kArgMin}),
                                          {graph.input(awkward(graph, type, shape))},
                                          {.type = graph.pick({DType::kInt32, DType::kInt64})},
                                          ArgReduction{graph.between(0, shape.rank() - 1)})));
  }
}

}  // namespace
}  // namespace linnet::cpu
