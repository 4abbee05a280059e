// SPDX-License-Identifier: Apache-2.0

#include "runtime/exec/session.h"

#include <gtest/gtest.h>

#include <numeric>
#include <thread>

#include "runtime/plan/passes.h"
#include "runtime/plan/test_graph.h"

namespace linnet {
namespace {

using namespace std::chrono_literals;
using Floats = std::vector<float>;

const Shape kAnyShape = Shape::unranked();
const Shape kAnyLength = {Shape::kUnknown};

Session session_of(Model model) {
  return Session(must(Program::compile(std::make_shared<Model>(std::move(model)),
                                       must(options_from({.threads = 1})))));
}

// Borrows a vector's elements, for as long as it lives.
template <typename T>
Value value_of(const std::vector<T>& elements) {
  return {const_cast<T*>(elements.data()),
          elements.size() * sizeof(T),
          {static_cast<int32_t>(elements.size())}};
}

Floats floats_in(const Value& value) {
  Floats result(value.shape.elements());
  std::copy_n(static_cast<const char*>(value.data), result.size() * sizeof(float),
              reinterpret_cast<char*>(result.data()));
  return result;
}

// Runs a graph with one output, and leaves it to the session to find room for that.
Floats run(Session& session, const std::vector<Value>& inputs, int graph = 0) {
  Value output;
  must(session.run(inputs, {&output, 1}, {}, graph));
  return floats_in(output);
}

Status status_of(Session& session, const std::vector<Value>& inputs,
                 const RunOptions& options = {}) {
  Value output;
  return session.run(inputs, {&output, 1}, options);
}

Graph function(Op op, const Shape& shape = kAnyShape) {
  TestGraph g;
  g.outputs = {g.declare_one(op, {g.input(shape)})};
  return g;
}

TEST(Session, ALoopReadsItsUnchangingArgumentsAsConstants) {
  // Each iteration does x += step and step *= 2, while x < limit. Only the limit stays as it is.
  TestGraph condition;
  TestGraph body;
  for (TestGraph* g : {&condition, &body}) {
    for (int i = 0; i < 3; ++i) g->input({1});
  }
  condition.outputs = condition.declare(Op::kLess, {0, 2}, {{DType::kBool}});
  body.outputs = {body.declare_one(Op::kAdd, {0, 1}), body.declare_one(Op::kAdd, {1, 1}), 2};
  TestGraph g;
  const Tensor form{DType::kFloat32, {1}};
  g.outputs = {g.declare(Op::kWhile, {g.input({1}), g.floats({1}, {1}), g.floats({1}, {10})},
                         {form, form, form}, Subgraphs{1, 2})[0]};
  const Model model{{g, condition, body}};
  const CallTree tree = build_call_tree(model, 0);
  const Graph& bound = tree.callees[0].graph;
  EXPECT_TRUE(bound.input_of(bound.nodes[0], 1).is_constant());
  Session session = session_of(model);
  EXPECT_EQ(run(session, {value_of(Floats{0})}), Floats{1 + 2 + 4 + 8});
}

TEST(Session, NoDeviceSeesDeclaredShapesThatDoNotFit) {
  // A device that trusted this filter would divide by its channels.
  TestGraph g;
  const TensorId x = g.input({1, 2, 2, 1});
  g.outputs = g.declare(Op::kConv2d, {x, g.input({1, 1, 1, 0})}, {{DType::kFloat32, {1, 2, 2, 1}}},
                        Convolution{});
  Session session = session_of({{g}});
  EXPECT_TRUE(session.program().report().entry.provisional);
  const Shape shapes[] = {{1, 2, 2, 1}, {1, 1, 1, 0}};
  EXPECT_EQ(session.program().prepare(shapes).status().code(), Code::kInvalid);
}

TEST(Session, FollowsMoreShapesThanItKeepsPlansFor) {
  Session session = session_of({{function(Op::kNeg)}});
  for (int round = 0; round < 2; ++round) {
    for (size_t size = 1; size <= kPlanBudgetBytes / 1000; ++size) {
      EXPECT_EQ(run(session, {value_of(Floats(size, 3))}), Floats(size, -3));
    }
  }
}

TEST(Session, ThreadsSharePlansAndWeightsWhileShapesChange) {
  constexpr int32_t kWidth = 64;
  TestGraph g;
  const TensorId x = g.input(kAnyLength);
  const TensorId halves = g.floats({kWidth, kWidth}, Floats(size_t{kWidth} * kWidth, 0.5F));
  g.outputs = {g.declare_one(Op::kFullyConnected, {x, g.declare_one(Op::kNeg, {halves})})};
  const auto model = std::make_shared<Model>(Model{{g}});
  const auto compile = [&] {
    return must(Program::compile(model, must(options_from({.threads = 2}))));
  };
  const std::shared_ptr<const Program> common = compile();
  std::vector<std::jthread> threads;
  for (int index = 0; index < 4; ++index) {
    threads.emplace_back([&, index] {
      Session session(index < 2 ? common : compile());
      for (size_t rows = 1; rows < 40; ++rows) {
        const Floats input(rows * kWidth, static_cast<float>(index));
        EXPECT_EQ(run(session, {value_of(input)}), Floats(input.size(), -32 * input[0]));
      }
    });
  }
}

TEST(Session, ReplansWhenTheValueOfAShapeInputChanges) {
  TestGraph g;
  const TensorId x = g.input({2});
  g.outputs = {g.declare_one(Op::kTile, {x, g.input({1}, DType::kInt32)})};
  Session session = session_of({{g}});
  const Floats pair = {1, 2};
  EXPECT_EQ(run(session, {value_of(pair), value_of<int32_t>({2})}), (Floats{1, 2, 1, 2}));
  EXPECT_EQ(status_of(session, {value_of(pair), value_of<int32_t>({-1})}).code(), Code::kInvalid);
  EXPECT_EQ(run(session, {value_of(pair), value_of<int32_t>({1})}), pair);
  EXPECT_EQ(run(session, {value_of(pair), value_of<int32_t>({0})}), Floats());
}

TEST(Session, CarriesDataDependentShapesIntoLaterStages) {
  TestGraph g;
  const TensorId x = g.input({4});
  const TensorId places = g.declare(Op::kWhere, {x}, {{DType::kInt64}})[0];
  g.outputs = {g.declare_one(Op::kGatherNd, {x, places})};
  Session session = session_of({{g}});
  EXPECT_EQ(run(session, {value_of<float>({0, 5, 0, 7})}), (Floats{5, 7}));
  EXPECT_EQ(run(session, {value_of<float>({0, 0, 0, 0})}), Floats());
  EXPECT_EQ(run(session, {value_of<float>({1, 2, 3, 4})}), (Floats{1, 2, 3, 4}));
}

TEST(Session, LeavesABufferThatIsTooSmallUntouched) {
  Session session = session_of({{function(Op::kNeg)}});
  const Floats buffer = {9, 9};
  const Floats x = {1, 2, 3};
  const Value input = value_of(x);
  Value output = value_of(buffer);
  must(session.run({&input, 1}, {&output, 1}));
  EXPECT_EQ(buffer, (Floats{9, 9}));
  EXPECT_EQ(floats_in(output), (Floats{-1, -2, -3}));
}

TEST(Session, FillsOutputsThatAreInputsConstantsOrTwins) {
  TestGraph g;
  const TensorId x = g.input({2});
  const TensorId y = g.declare_one(Op::kNeg, {x});
  g.outputs = {x, g.floats({2}, {7, 8}),        y,
               y, g.declare_one(Op::kNeg, {x}), g.declare_one(Op::kReshape, {x, g.integers({2})})};
  Session session = session_of({{g}});
  const std::vector<Floats> buffers(g.outputs.size(), Floats(2));
  std::vector<Value> outputs;
  for (const Floats& buffer : buffers) outputs.push_back(value_of(buffer));
  const Floats pair = {1, 2};
  must(session.run(std::vector{value_of(pair)}, outputs));
  EXPECT_EQ(buffers, (std::vector<Floats>{{1, 2}, {7, 8}, {-1, -2}, {-1, -2}, {-1, -2}, {1, 2}}));
}

TEST(Session, APipelineNeverOverwritesRowsThatItStillReads) {
  // A depthwise layer moves each row down by one, and a pointwise layer then sums the channels.
  constexpr int32_t kChannels = 32;
  const Shape image = {1, 200, 64, kChannels};
  Floats taps(size_t{9} * kChannels);
  std::fill_n(taps.begin() + kChannels, kChannels, 1);
  TestGraph g;
  const TensorId x = g.input(image);
  const TensorId moved =
      g.declare_one(Op::kDepthwiseConv2d, {x, g.floats({1, 3, 3, kChannels}, taps)},
                    Convolution{{Padding::kSame}});
  const TensorId ones =
      g.floats({kChannels, 1, 1, kChannels}, Floats(size_t{kChannels} * kChannels, 1));
  g.outputs = {g.declare_one(Op::kConv2d, {moved, ones}, Convolution{})};
  const int64_t row = image.product(2, 4);
  Floats pixels;
  Floats expected;
  for (int y = 0; y < image[1]; ++y) {
    pixels.insert(pixels.end(), row, static_cast<float>(y + 1));
    expected.insert(expected.end(), row, static_cast<float>(y * kChannels));
  }
  Session session = session_of({{g}});
  const Value input{pixels.data(), 0, image};
  Value output = value_of(pixels);
  must(session.run({&input, 1}, {&output, 1}));
  EXPECT_EQ(pixels, expected);
}

TEST(Session, TakesOperandsAtOddAddresses) {
  Session session = session_of({{function(Op::kNeg)}});
  const Floats x = {1, 2};
  alignas(4) std::byte bytes[20] = {};
  std::memcpy(bytes + 1, x.data(), 8);
  const Value input{bytes + 1, 0, {2}};
  Value output{bytes + 11, 8};
  must(session.run({&input, 1}, {&output, 1}));
  EXPECT_EQ(output.data, bytes + 11);
  EXPECT_EQ(floats_in(output), (Floats{-1, -2}));
}

TEST(Session, OnlyOptionalInputsMayBeOmitted) {
  TestGraph g;
  const TensorId x = g.input({2});
  g.outputs = {g.declare_one(Op::kFullyConnected, {x, g.floats({1, 2}, {10, 1}), g.input({1})})};
  Session session = session_of({{g}});
  const Floats pair = {2, 3};
  EXPECT_EQ(run(session, {value_of(pair), value_of<float>({100})}), Floats{123});
  EXPECT_EQ(run(session, {value_of(pair), {}}), Floats{23});
  EXPECT_EQ(status_of(session, {{}, {}}).message(),
            "operation 0 (FULLY_CONNECTED): input 0 is missing");
}

TEST(Session, NamesAnIndexOutOfRangeAndRunsAgain) {
  TestGraph g;
  g.outputs = {g.declare_one(Op::kGather, {g.floats({2}, {5, 6}), g.input({1}, DType::kInt32)})};
  Session session = session_of({{g}});
  EXPECT_EQ(status_of(session, {value_of<int32_t>({2})}).message(),
            "operation 0 (GATHER): index 2 is outside an axis of size 2");
  EXPECT_EQ(run(session, {value_of<int32_t>({1})}), Floats{6});
}

TEST(ControlFlow, IfRunsOneBranchAndTakesItsShape) {
  TestGraph doubled;
  const TensorId half = doubled.input(kAnyLength);
  doubled.outputs = {doubled.declare_one(Op::kConcatenation, {half, half})};
  TestGraph g;
  const TensorId condition = g.input({1}, DType::kBool);
  const TensorId chosen = g.declare(Op::kIf, {condition, g.input({1})}, {{}}, Subgraphs{1, 2})[0];
  g.outputs = {g.declare_one(Op::kSquare, {chosen})};
  Session session = session_of({{g, doubled, function(Op::kSqrt)}});
  EXPECT_EQ(run(session, {value_of<uint8_t>({2}), value_of<float>({4})}), (Floats{16, 16}));
  EXPECT_EQ(run(session, {value_of<uint8_t>({0}), value_of<float>({4})}), Floats{4});
}

// Carries (a, b) through `body` while the sum of a is below a limit. The inputs are a, b and limit.
Model loop_of(const std::function<std::vector<TensorId>(TestGraph&, TensorId, TensorId)>& step) {
  TestGraph g;
  for (int i = 0; i < 3; ++i) g.input(kAnyLength);
  TestGraph condition = g;
  TestGraph body = g;
  g.outputs = g.declare(Op::kWhile, g.inputs, {{}}, Subgraphs{1, 2});
  const TensorId sum =
      condition.declare_one(Op::kReduceSum, {condition.inputs[0], condition.integers({0})});
  condition.outputs = condition.declare(Op::kLess, {sum, condition.inputs[2]}, {{DType::kBool}});
  body.outputs = step(body, body.inputs[0], body.inputs[1]);
  return {{g, condition, body}};
}

TEST(ControlFlow, WhileMayHandOneCarriedValueToAnother) {
  Session fibonacci = session_of(loop_of([](TestGraph& g, TensorId a, TensorId b) {
    return std::vector{b, g.declare_one(Op::kAdd, {a, b})};
  }));
  const Floats one = {1};
  EXPECT_EQ(run(fibonacci, {value_of(one), value_of(one), value_of<float>({100})}), Floats{144});
  EXPECT_EQ(run(fibonacci, {value_of(one), value_of(one), value_of<float>({0})}), one);
  EXPECT_EQ(run(fibonacci, {value_of(one), value_of(one), value_of<float>({50})}), Floats{55});
}

TEST(ControlFlow, WhileMayGrowATensor) {
  Session session = session_of(loop_of([](TestGraph& g, TensorId a, TensorId b) {
    return std::vector{g.declare_one(Op::kConcatenation, {a, b}),
                       g.declare_one(Op::kAdd, {b, g.floats({1}, {1})})};
  }));
  Floats expected(41);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_EQ(run(session, {value_of<float>({0}), value_of<float>({1}), value_of<float>({820})}),
            expected);
}

TEST(ControlFlow, ABodyThatNeverRunsMaySliceAnEmptySequence) {
  for (const Op op : {Op::kSlice, Op::kStridedSlice}) {
    // Adds the first element of b, which never changes.
    Session session = session_of(loop_of([&](TestGraph& g, TensorId a, TensorId b) {
      const TensorId zero = g.integers({0});
      const TensorId one = g.integers({1});
      const TensorId first = op == Op::kSlice
                                 ? g.declare_one(op, {b, zero, one})
                                 : g.declare_one(op, {b, zero, one, one}, StridedSlice{0, 0, 1});
      return std::vector{g.declare_one(Op::kAdd, {a, first}), b};
    }));
    const Floats start = {1};
    const Floats step = {2};
    const Value nothing{value_of(step).data, 0, {0}};
    EXPECT_EQ(run(session, {value_of(start), value_of(step), value_of<float>({4})}), Floats{5});
    EXPECT_EQ(run(session, {value_of(start), nothing, value_of<float>({0})}), start);
  }
}

TEST(ControlFlow, EvenALoopWithoutOperationsCanBeStopped) {
  TestGraph g;
  g.outputs = {g.input({1}, DType::kBool)};
  const Graph identity = g;
  g.outputs = g.declare(Op::kWhile, g.inputs, {{DType::kBool}}, Subgraphs{1, 1});
  Session session = session_of({{g, identity}});
  const std::vector<uint8_t> yes = {1};
  const auto code_with = [&](const RunOptions& options) {
    return status_of(session, {value_of(yes)}, options).code();
  };
  EXPECT_EQ(code_with({.loop_timeout = 1ms}), Code::kLoopTimeout);
  EXPECT_EQ(code_with({{.deadline = std::chrono::steady_clock::now() + 20ms}, 5s}),
            Code::kDeadline);
  const std::atomic<bool> cancelled = true;
  EXPECT_EQ(code_with({{.cancelled = &cancelled}}), Code::kDeadline);
}

TEST(ControlFlow, ALoopEndsEvenIfTheCallerSetsNoLimit) {
  TestGraph g;
  g.outputs = {g.input({1}, DType::kBool)};
  const Graph identity = g;
  g.outputs = g.declare(Op::kWhile, g.inputs, {{DType::kBool}}, Subgraphs{1, 1});
  Settings settings;
  must(apply_setting(settings, "loop_timeout", "0.002"));
  Session session(must(Program::compile(std::make_shared<Model>(Model{{g, identity}}),
                                        must(options_from(settings)))));
  EXPECT_EQ(status_of(session, {value_of<uint8_t>({1})}).message(),
            "operation 0 (WHILE): the loop ran longer than 2 ms (LINNET_LOOP_TIMEOUT)");
  for (const char* mistake : {"0", "-1", "2s", "1,5", "nan"}) {
    EXPECT_FALSE(apply_setting(settings, "loop_timeout", mistake).ok()) << mistake;
  }
}

TEST(ControlFlow, AResultAtOddsWithItsDeclaredShapeIsRefused) {
  TestGraph g;
  g.outputs =
      g.declare(Op::kIf, {g.add(constant_tensor(DType::kBool, {1}, "\1")), g.input(kAnyLength)},
                {{.shape = {2}}}, Subgraphs{1, 1});
  Session session = session_of({{g, function(Op::kNeg)}});
  EXPECT_EQ(run(session, {value_of<float>({1, 2})}), (Floats{-1, -2}));
  EXPECT_EQ(status_of(session, {value_of<float>({1, 2, 3})}).message(),
            "operation 0 (IF): output 0 has shape [3], but is declared as [2]");
}

TEST(ControlFlow, AGraphMayNotCallItself) {
  TestGraph g;
  g.declare(Op::kCallOnce, {}, {}, Subgraphs{0});
  EXPECT_EQ(validate(Model{{g}}).message(), "subgraph 0 calls itself");
}

// Adds its input to variable 0, and gives the value from before.
TestGraph accumulator(TestGraph g = {}) {
  g.outputs = g.declare(Op::kReadVariable, {}, {{.shape = {1}}}, Reference{0});
  g.declare(Op::kAssignVariable, {g.declare_one(Op::kAdd, {g.outputs[0], g.input({1})})}, {},
            Reference{0});
  return g;
}

TEST(Variables, LastFromRunToRunAndGraphToGraphUntilReset) {
  const Floats five = {5};
  Session session = session_of(
      {{accumulator(), accumulator()}, {constant_tensor(DType::kFloat32, {1}, five.data())}});
  EXPECT_EQ(run(session, {value_of(five)}), five);
  EXPECT_EQ(run(session, {value_of(five)}, 1), Floats{10});
  EXPECT_EQ(run(session, {value_of(five)}), Floats{15});
  session.reset_variable(0);
  EXPECT_EQ(run(session, {value_of(five)}), five);
}

TEST(Variables, CallOnceSetsThemOnce) {
  TestGraph start;
  start.declare(Op::kAssignVariable, {start.floats({1}, {40})}, {}, Reference{0});
  TestGraph g;
  g.declare(Op::kCallOnce, {}, {}, Subgraphs{1});
  Session session = session_of({{accumulator(g), start}, {{}}});
  EXPECT_EQ(run(session, {value_of<float>({2})}), Floats{40});
  EXPECT_EQ(run(session, {value_of<float>({2})}), Floats{42});
}

TEST(Variables, AQuantizedOneStartsFromRealZeros) {
  const Tensor state{DType::kInt8, {3}, {.scale = 1, .zero_point = -7}};
  TestGraph g;
  g.outputs = g.declare(Op::kDequantize, g.declare(Op::kReadVariable, {}, {state}), {{}});
  Session session = session_of({{g}, {state}});
  EXPECT_EQ(run(session, {}), Floats(3));
}

TEST(Variables, OneWithoutAShapeMustBeAssignedFirst) {
  Session session = session_of({{accumulator()}, {{.name = "total"}}});
  EXPECT_EQ(status_of(session, {value_of<float>({1})}).message(),
            "operation 0 (READ_VARIABLE): variable 'total' is read before it is assigned");
}

}  // namespace
}  // namespace linnet
