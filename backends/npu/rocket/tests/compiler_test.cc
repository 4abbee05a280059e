// What the sweep's small models do not reach, and the reasons for refusals. It runs under nn-sim.
#include <gtest/gtest.h>

#include "backends/npu/rocket/program.h"
#include "backends/npu/rocket/strands.h"
#include "runtime/ops/op.h"
#include "runtime/plan/test_graph.h"

namespace linnet::rocket {
namespace {

using npu::TrialGraph;

constexpr Window kSame{Padding::kSame};
constexpr Convolution kPlain{kSame};

const Device& npu() { return *must(find_device("linnet-rk3588")); }

Program compile_graph(const Graph& graph) {
  std::vector<npu::Layer> layers;
  for (const Node& node : graph.nodes) layers.push_back(must(npu::describe_layer(graph, node)));
  return must(compile_program(graph, layers));
}

// The field's value in each task that sets its register.
std::vector<uint32_t> values_of(const Program& program, const Field& field) {
  std::vector<uint32_t> values;
  for (const Run& task : program.tasks) {
    const auto commands = std::span(program.commands).subspan(task.first, task.count);
    const auto found = std::find_if(commands.begin(), commands.end(),
                                    [&](const Command& c) { return c.address == field.address; });
    if (found != commands.end()) values.push_back((found->value & field.mask()) >> field.low);
  }
  return values;
}

size_t tasks_with(const Graph& graph, const Field& flag) {
  const std::vector<uint32_t> values = values_of(compile_graph(graph), flag);
  return std::count(values.begin(), values.end(), 1U);
}

Result<std::vector<Tensor>> run_on_npu(const Graph& graph, const std::vector<Tensor>& inputs) {
  std::vector<const void*> addresses;
  for (const Tensor& input : inputs) addresses.push_back(input.data.get());
  return evaluate(npu(), graph, addresses, {});
}

std::vector<Tensor> random_inputs(const Graph& graph) {
  std::mt19937 random(1);
  std::vector<Tensor> inputs;
  for (const TensorId id : graph.inputs) {
    inputs.push_back(npu::with_random_bytes(graph.tensors[id], random));
  }
  return inputs;
}

// The largest difference from the reference device.
int64_t steps_off(const Graph& graph) {
  for (const Node& node : graph.nodes) must(npu().estimate(graph, node));
  const std::vector<Tensor> inputs = random_inputs(graph);
  const std::vector<Tensor> actual = must(run_on_npu(graph, inputs));
  const std::vector<Tensor> expected = run_on_reference(graph, inputs);
  int64_t steps = 0;
  for (size_t output = 0; output < actual.size(); ++output) {
    const Tensor& y = actual[output];
    for (int64_t i = 0; i < y.shape.elements(); ++i) {
      steps = std::max(steps, std::abs(load_integer(y.type, y.data.get(), i) -
                                       load_integer(y.type, expected[output].data.get(), i)));
    }
  }
  return steps;
}

Graph one_filter(Op op, const Shape& input, const Shape& weights, const Attributes& attributes,
                 bool per_channel = true) {
  TrialGraph g(per_channel ? DType::kInt8 : DType::kUInt8);
  return g.finish(g.filter(op, g.input(input), weights, attributes, per_channel));
}

Graph one_pool(Op op, const Shape& input, const Pool& pool, DType type = DType::kUInt8) {
  TrialGraph g(type);
  return g.finish(g.apply(op, {g.input(input)}, pool));
}

TEST(Tasks, RowsBeyondTheCbufAreCutAndShareTheirWeights) {
  const Convolution strided{{Padding::kSame, {.stride = 2}, {.stride = 3}}};
  const Graph graph = one_filter(Op::kConv2d, {2, 171, 150, 5}, {3, 3, 3, 5}, strided);
  EXPECT_EQ(tasks_with(graph, cna::kReuseWeights), 3U);
  EXPECT_LE(steps_off(graph), 1);
}

TEST(Tasks, WeightsBeyondTheCbufAreNotReused) {
  const Graph graph = one_filter(Op::kConv2d, {2, 2, 2, 1000}, {45, 3, 3, 1000}, kPlain);
  EXPECT_EQ(tasks_with(graph, cna::kReuseWeights), 0U);
  EXPECT_LE(steps_off(graph), 1);
}

TEST(Tasks, ColumnsAreCutWhereOneRowOfWindowsIsTooLarge) {
  const Graph graph = one_filter(Op::kConv2d, {1, 4, 700, 170}, {2, 3, 3, 170}, kPlain, false);
  EXPECT_GE(tasks_with(graph, cna::kSingleLines), 2U);
  EXPECT_LE(steps_off(graph), 1);
}

TEST(Tasks, ChannelsAreCut) {
  for (const Graph& graph :
       {one_filter(Op::kDepthwiseConv2d, {1, 3, 130, 1000}, {1, 3, 3, 1000}, kPlain),
        one_filter(Op::kFullyConnected, {1, 9}, {9001, 9}, {})}) {
    EXPECT_GE(compile_graph(graph).tasks.size(), 3U);
    EXPECT_LE(steps_off(graph), 1);
  }
}

TEST(Tasks, AnInputOnePixelWideLeavesRoomInItsLastBank) {
  EXPECT_LE(steps_off(one_filter(Op::kConv2d, {1, 191, 1, 1184}, {2, 1, 1, 1184}, kPlain)), 1);
}

TEST(Layers, FullyConnectedOnesFlattenPixelsAndTakeManyRows) {
  EXPECT_LE(steps_off(one_filter(Op::kFullyConnected, {2, 7, 5, 19}, {11, 665}, {})), 1);
  EXPECT_LE(steps_off(one_filter(Op::kFullyConnected, {9000, 3}, {2, 3}, {})), 1);
}

TEST(Layers, GroupsAndDepthMultipliersBecomePlainConvolutions) {
  EXPECT_LE(steps_off(one_filter(Op::kGroupedConv2d, {1, 5, 4, 12}, {9, 3, 2, 4}, kPlain)), 1);
  EXPECT_LE(steps_off(one_filter(Op::kDepthwiseConv2d, {1, 5, 4, 7}, {1, 3, 2, 21}, kPlain)), 1);
}

TEST(Layers, ScalesOfAnySpreadStayWithinAStep) {
  Graph graph = one_filter(Op::kDepthwiseConv2d, {1, 20, 20, 40}, {1, 3, 3, 40},
                           Convolution{kSame, Activation::kRelu});
  EXPECT_EQ(tasks_with(graph, dpu::kFromMemory), 0U);
  std::vector<float>& scales = graph.tensors[graph.nodes[0].inputs[1]].quantization.channel_scales;
  scales[0] *= 1e-9F;
  EXPECT_EQ(tasks_with(graph, dpu::kFromMemory), 0U);
  scales[1] *= 5000;
  EXPECT_EQ(tasks_with(graph, dpu::kFromMemory), 1U);
  EXPECT_LE(steps_off(graph), 1);
}

TEST(Layers, AnyScalesAndZeroPointsStayWithinAStep) {
  std::mt19937 random(1);
  const auto power = [&](float low, float high) {
    return std::pow(10.0F, std::uniform_real_distribution(low, high)(random));
  };
  for (int turn = 0; turn < 200; ++turn) {
    const Activation activations[] = {Activation::kNone, Activation::kRelu, Activation::kRelu6};
    const int32_t taps = turn % 5 < 2 ? 1 : 3;
    Graph graph = one_filter(Op::kDepthwiseConv2d, {1, 8, 8, 16}, {1, taps, taps, 16},
                             Convolution{kSame, activations[turn % 3]}, turn % 4 != 0);
    for (const TensorId id : {graph.inputs[0], graph.outputs[0]}) {
      Tensor& tensor = graph.tensors[id];
      tensor.quantization = {power(-2, 0),
                             static_cast<int32_t>(range_of(tensor.type).min + random() % 256)};
    }
    Quantization& weights = graph.tensors[graph.nodes[0].inputs[1]].quantization;
    if (!weights.is_per_channel()) weights.scale = power(-5, 0);
    for (float& scale : weights.channel_scales) scale = power(-8, 0);
    EXPECT_LE(steps_off(graph), 1) << turn;
  }
}

TEST(Layers, PoolsAreExact) {
  const Window strided{Padding::kSame, {.stride = 2}, {.stride = 2}};
  for (const DType type : {DType::kUInt8, DType::kInt8}) {
    EXPECT_EQ(steps_off(one_pool(Op::kAveragePool2d, {2, 9, 7, 40}, {strided, 2, 4}, type)), 0);
    const Pool clamped{strided, 3, 5, Activation::kRelu6};
    EXPECT_EQ(steps_off(one_pool(Op::kMaxPool2d, {2, 9, 7, 40}, clamped, type)), 0);
  }
}

TEST(Layers, ConstantsAreBroadcastAndLongSumsAreCut) {
  for (const auto& [whole, part] :
       {std::pair{Shape{2, 5, 3, 20}, Shape{5, 1, 20}}, std::pair{Shape{270000, 1}, Shape{}}}) {
    TrialGraph g(DType::kUInt8);
    const Graph graph = g.finish(g.apply(Op::kAdd, {g.constant(part), g.input(whole)}, {}, 0.1F));
    EXPECT_LE(steps_off(graph), 1);
  }
}

TEST(Layers, ReshapesCostNothingUnlessBothEndsArePorts) {
  TrialGraph g(DType::kInt8);
  const TensorId x = g.filter(Op::kConv2d, g.input({1, 3, 4, 8}), {20, 1, 1, 8}, kPlain);
  Graph graph = g.finish(g.apply(Op::kReshape, {x, g.integers({2}, {12, 20})}));
  EXPECT_EQ(compile_graph(graph).tasks.size(), 2U);
  graph.outputs.push_back(x);
  EXPECT_EQ(compile_graph(graph).tasks.size(), 3U);
  EXPECT_LE(steps_off(graph), 1);
}

TEST(Strands, JoinOnlyWhatCannotRunSideBySide) {
  using Lists = std::vector<std::vector<int>>;
  EXPECT_EQ(form_strands({{}, {0}, {1}, {0, 2}}), (Lists{{0, 1, 2, 3}}));
  EXPECT_EQ(form_strands({{}, {0}, {0}, {1}, {2, 3}, {4}}), (Lists{{0}, {1, 3}, {2}, {4, 5}}));
  EXPECT_EQ(form_strands({{}, {}, {1}, {0}}), (Lists{{0, 3}, {1, 2}}));
  EXPECT_EQ(form_strands(Lists(100'000)).at(0).size(), 100'000U);
}

// Its pools are exact, and the two in the middle are independent.
Graph diamond() {
  TrialGraph g(DType::kInt8);
  const TensorId x = g.apply(Op::kMaxPool2d, {g.input({1, 6, 7, 20})}, Pool{kSame, 2, 1});
  const TensorId left = g.apply(Op::kMaxPool2d, {x}, Pool{kSame, 1, 3});
  const TensorId right = g.apply(Op::kAveragePool2d, {x}, Pool{kSame, 3, 1});
  return g.finish(g.apply(Op::kAdd, {left, right}, {}, 0.1F));
}

TEST(Jobs, BranchesAreJobsThatWriteNothingOfEachOthers) {
  const Program program = compile_graph(diamond());
  ASSERT_EQ(program.jobs.size(), 4U);
  const auto buffers = [&](const rocket::Run& run) {
    return std::span(program.listed_buffers).subspan(run.first, run.count);
  };
  for (const auto& [one, other] : {std::pair{1, 2}, std::pair{2, 1}}) {
    for (const uint32_t written : buffers(program.jobs[one].written)) {
      for (const rocket::Run& run : {program.jobs[other].read, program.jobs[other].written}) {
        for (const uint32_t used : buffers(run)) EXPECT_NE(used, written);
      }
    }
  }
  EXPECT_LE(steps_off(diamond()), 1);
}

TEST(Jobs, AnyOneThatIsDroppedOrHangsIsNoticed) {
  const Graph graph = diamond();
  for (const char* fault : {"refuse@1", "refuse@2", "refuse@3", "refuse@4", "hang@2"}) {
    setenv("NN_SIM_FAULTS", fault, 1);
    EXPECT_EQ(run_on_npu(graph, random_inputs(graph)).status().message(),
              "a job hung or was dropped, though the driver reports success")
        << fault;
  }
  unsetenv("NN_SIM_FAULTS");
}

// At a core's peak of 205 multiply-adds a nanosecond, this layer takes 750 ms.
TEST(Jobs, ALayerThatWouldOutlastTheDriverIsSplitAndEachJobFetchesItsWeights) {
  const Program program =
      compile_graph(one_filter(Op::kConv2d, {1, 1024, 1024, 128}, {128, 3, 3, 128}, kPlain));
  EXPECT_GE(program.jobs.size(), 8U);
  const std::vector<uint32_t> reuses = values_of(program, cna::kReuseWeights);
  for (const JobPlan& job : program.jobs) EXPECT_EQ(reuses[job.tasks.first], 0U);
}

TEST(Cache, AProgramThatPointsOutsideItselfIsRefused) {
  const Graph graph = diamond();
  const Program good = compile_graph(graph);
  EXPECT_TRUE(is_sound(good, graph));
  void (*const changes[])(Program&) = {
      [](Program& p) { p = {}; },
      [](Program& p) { p.buffer_bytes.pop_back(); },
      [](Program& p) { p.buffer_bytes[1] = 16; },
      [](Program& p) { p.commands.resize(p.commands.size() - 16); },
      [](Program& p) { p.relocations[0].command = p.commands.size(); },
      [](Program& p) { p.relocations[0].buffer = p.buffer_bytes.size(); },
      [](Program& p) { p.tasks.pop_back(); },
      [](Program& p) { p.listed_buffers.pop_back(); },
      [](Program& p) { p.listed_buffers[0] = p.buffer_bytes.size(); },
      [](Program& p) {
        p.jobs[0].read = {UINT32_MAX, 2};
      },
      [](Program& p) { p.jobs[0].receipt.buffer = 2; },
      [](Program& p) { p.jobs[0].receipt.offset = UINT32_MAX; },
  };
  for (const auto& change : changes) {
    Program program = good;
    change(program);
    EXPECT_FALSE(is_sound(program, graph)) << &change - changes;
  }
}

std::string refusal_of(const Graph& graph) {
  return npu().estimate(graph, graph.nodes.back()).status().message();
}

Graph sum_of(const Shape& second, float output_scale) {
  TrialGraph g(DType::kUInt8);
  return g.finish(g.apply(Op::kAdd, {g.input({3, 4}), g.input(second, 0.03F)}, {}, output_scale));
}

TEST(Refusals, NameTheLimit) {
  const auto convolution = [](const Convolution& attributes) {
    return one_filter(Op::kConv2d, {1, 40, 40, 1}, {1, 3, 3, 1}, attributes);
  };
  EXPECT_EQ(refusal_of(convolution({{Padding::kSame, {.stride = 8}}})), "the stride is over 7");
  EXPECT_EQ(refusal_of(convolution({{Padding::kSame, {.dilation = 16}}})),
            "the window is over 31 pixels high or wide");
  EXPECT_EQ(refusal_of(convolution({kSame, Activation::kRelu1})), "it can clamp only from zero up");
  EXPECT_EQ(refusal_of(one_filter(Op::kFullyConnected, {1, 11000}, {32, 11000}, {})),
            "a group of kernels and one window of the input do not fit the CBUF");
  EXPECT_EQ(refusal_of(one_filter(Op::kConv2d, {9000, 2, 2, 1}, {1, 2, 2, 1}, kPlain)),
            "it needs 9000 tasks; the limit is 8192");
  EXPECT_EQ(refusal_of(sum_of({4}, 0.1F)), "it broadcasts only constants");
  EXPECT_EQ(refusal_of(sum_of({3, 4}, 1e-5F)),
            "the output's scale is too fine beside the inputs' for 16-bit multipliers");
}

}  // namespace
}  // namespace linnet::rocket
