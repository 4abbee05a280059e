// SPDX-License-Identifier: Apache-2.0

// Cases that the sweep's small models do not reach, and the reasons for refusals. It runs under
// nn-sim.
#include "backends/npu/rocket/tests/support.h"

namespace linnet::rocket {
namespace {

TEST(Tasks, RowsBeyondTheCbufAreCutAndShareTheirWeights) {
  const Convolution strided{{Padding::kSame, {.stride = 2}, {.stride = 3}}};
  const Graph graph = one_filter(Op::kConv2d, {2, 171, 150, 5}, {3, 3, 3, 5}, strided);
  EXPECT_EQ(tasks_with(graph, cna::kReuseWeights), 3U);
  EXPECT_LE(max_error(graph), 1);
}

TEST(Tasks, WeightsBeyondTheCbufAreNotReused) {
  const Graph graph = one_filter(Op::kConv2d, {2, 2, 2, 1000}, {45, 3, 3, 1000}, kPlain);
  EXPECT_EQ(tasks_with(graph, cna::kReuseWeights), 0U);
  EXPECT_LE(max_error(graph), 1);
}

TEST(Tasks, ColumnsAreCutWhereOneRowOfWindowsIsTooLarge) {
  const Graph graph = one_filter(Op::kConv2d, {1, 4, 700, 170}, {2, 3, 3, 170}, kPlain, false);
  EXPECT_GE(tasks_with(graph, cna::kSingleLines), 2U);
  EXPECT_LE(max_error(graph), 1);
}

TEST(Tasks, ChannelsAreCut) {
  for (const Graph& graph :
       {one_filter(Op::kDepthwiseConv2d, {1, 3, 130, 1000}, {1, 3, 3, 1000}, kPlain),
        one_filter(Op::kFullyConnected, {1, 9}, {9001, 9}, {})}) {
    EXPECT_GE(compile_graph(graph).tasks.size(), 3U);
    EXPECT_LE(max_error(graph), 1);
  }
}

TEST(Tasks, AnInputOnePixelWideLeavesRoomInItsLastBank) {
  EXPECT_LE(max_error(one_filter(Op::kConv2d, {1, 191, 1, 1184}, {2, 1, 1, 1184}, kPlain)), 1);
}

TEST(Layers, FullyConnectedOnesFlattenPixelsAndTakeManyRows) {
  EXPECT_LE(max_error(one_filter(Op::kFullyConnected, {2, 7, 5, 19}, {11, 665}, {})), 1);
  EXPECT_LE(max_error(one_filter(Op::kFullyConnected, {9000, 3}, {2, 3}, {})), 1);
}

TEST(Layers, GroupsAndDepthMultipliersBecomePlainConvolutions) {
  EXPECT_LE(max_error(one_filter(Op::kGroupedConv2d, {1, 5, 4, 12}, {9, 3, 2, 4}, kPlain)), 1);
  EXPECT_LE(max_error(one_filter(Op::kDepthwiseConv2d, {1, 5, 4, 7}, {1, 3, 2, 21}, kPlain)), 1);
}

TEST(Layers, ScalesOfAnySpreadStayWithinOneLsb) {
  Graph graph = one_filter(Op::kDepthwiseConv2d, {1, 20, 20, 40}, {1, 3, 3, 40},
                           Convolution{kSame, Activation::kRelu});
  EXPECT_EQ(tasks_with(graph, dpu::kFromMemory), 0U);
  Scales& scales = graph.tensors[graph.nodes[0].inputs[1]].quantization.channel_scales;
  std::vector<float> changed(scales.begin(), scales.end());
  changed[0] *= 1e-9F;
  scales = changed;
  EXPECT_EQ(tasks_with(graph, dpu::kFromMemory), 0U);
  changed[1] *= 5000;
  scales = changed;
  EXPECT_EQ(tasks_with(graph, dpu::kFromMemory), 1U);
  EXPECT_LE(max_error(graph), 1);
}

TEST(Layers, AnyScalesAndZeroPointsStayWithinOneLsb) {
  std::mt19937 random(1);
  const auto power = [&](float low, float high) {
    return std::pow(10.0F, std::uniform_real_distribution(low, high)(random));
  };
  for (int iteration = 0; iteration < 200; ++iteration) {
    const Activation activations[] = {Activation::kNone, Activation::kRelu, Activation::kRelu6};
    const int32_t taps = iteration % 5 < 2 ? 1 : 3;
    Graph graph = one_filter(Op::kDepthwiseConv2d, {1, 8, 8, 16}, {1, taps, taps, 16},
                             Convolution{kSame, activations[iteration % 3]}, iteration % 4 != 0);
    for (const TensorId id : {graph.inputs[0], graph.outputs[0]}) {
      Tensor& tensor = graph.tensors[id];
      tensor.quantization = {power(-2, 0),
                             static_cast<int32_t>(range_of(tensor.type).min + random() % 256)};
    }
    Quantization& weights = graph.tensors[graph.nodes[0].inputs[1]].quantization;
    if (!weights.is_per_channel()) weights.scale = power(-5, 0);
    weights.channel_scales =
        Scales::generate(weights.channel_scales.size(), [&](size_t) { return power(-8, 0); });
    EXPECT_LE(max_error(graph), 1) << iteration;
  }
}

TEST(Layers, PoolsAreExact) {
  const Window strided{Padding::kSame, {.stride = 2}, {.stride = 2}};
  for (const DType type : {DType::kUInt8, DType::kInt8}) {
    EXPECT_EQ(max_error(one_pool(Op::kAveragePool2d, {2, 9, 7, 40}, {strided, 2, 4}, type)), 0);
    const Pool clamped{strided, 3, 5, Activation::kRelu6};
    EXPECT_EQ(max_error(one_pool(Op::kMaxPool2d, {2, 9, 7, 40}, clamped, type)), 0);
  }
}

TEST(Layers, ConstantsAreBroadcastAndLongSumsAreCut) {
  for (const auto& [whole, part] : {std::pair{Shape{2, 5, 3, 20}, Shape{5, 1, 20}},
                                    std::pair{Shape{270001, 1}, Shape{270001, 1}}}) {
    TrialGraph g(DType::kUInt8);
    const Graph graph = g.finish(g.apply(Op::kAdd, {g.constant(part), g.input(whole)}, {}, 0.1F));
    EXPECT_LE(max_error(graph), 1);
  }
}

TEST(Layers, ReshapesCostNothingUnlessBothEndsArePorts) {
  TrialGraph g(DType::kInt8);
  const TensorId x = g.filter(Op::kConv2d, g.input({1, 3, 4, 8}), {20, 1, 1, 8}, kPlain);
  Graph graph = g.finish(g.apply(Op::kReshape, {x, g.integers({2}, {12, 20})}));
  EXPECT_EQ(compile_graph(graph).tasks.size(), 2U);
  graph.outputs.push_back(x);
  EXPECT_EQ(compile_graph(graph).tasks.size(), 3U);
  EXPECT_LE(max_error(graph), 1);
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
  TrialGraph g(DType::kInt8);
  const Graph graph = g.finish(silu(g, convolve(g, g.input({1, 3, 4, 8}), 8)));
  const Program good = compile_graph(graph);
  EXPECT_TRUE(is_valid(good, graph));
  void (*const changes[])(Program&) = {
      [](Program& p) { p = {}; },
      [](Program& p) { p.buffer_bytes.pop_back(); },
      [](Program& p) { p.buffer_bytes[1] = 16; },
      [](Program& p) { p.commands.resize(p.commands.size() - 16); },
      [](Program& p) { p.relocations[0].command = p.commands.size(); },
      [](Program& p) { p.relocations[0].buffer = p.buffer_bytes.size(); },
      [](Program& p) { p.tasks.pop_back(); },
      [](Program& p) { p.tasks[0].count = 2; },
      [](Program& p) { p.jobs[0].tasks.first = UINT32_MAX; },
      [](Program& p) { ++p.jobs[0].shares[1]; },
      [](Program& p) { std::swap(p.jobs[0].shares[0], p.jobs[0].shares[2]); },
      [](Program& p) { p.buffer_bytes.back() = 16; },
      [](Program& p) { p.features[0] = Feature{4}; },
      [](Program& p) { p.lookups[0].middle = 128; },
  };
  for (const auto& change : changes) {
    Program program = good;
    change(program);
    EXPECT_FALSE(is_valid(program, graph)) << &change - changes;
  }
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
  TrialGraph wide(DType::kInt16);
  EXPECT_EQ(refusal_of(wide.finish(wide.apply(Op::kRelu, {wide.input({4})}))),
            "it takes uint8 and int8, not int16");
  EXPECT_EQ(refusal_of(sum_of({4}, 0.1F)), "it broadcasts only constants");
  EXPECT_EQ(refusal_of(sum_of({3, 4}, 1e-5F)),
            "the output's scale is too fine beside the inputs' for 16-bit multipliers");
}

}  // namespace
}  // namespace linnet::rocket
