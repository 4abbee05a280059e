// SPDX-License-Identifier: Apache-2.0

// Tables, products and sums, alone and in a convolution's task.
#include <numeric>

#include "backends/npu/rocket/tests/support.h"

namespace linnet::rocket {
namespace {

constexpr DType kTypes[] = {DType::kUInt8, DType::kInt8};

bool has(const Graph& graph, Feature feature) {
  return std::ranges::count(compile_graph(graph).features, feature) != 0;
}

// The simulator gives garbage at zero entries and flat stretches, of which these functions have
// plenty.
TEST(Tables, AreExactForAll256Inputs) {
  for (const DType type : kTypes) {
    for (const Op op : {Op::kHardSwish, Op::kRelu1, Op::kRelu6, Op::kAbs, Op::kQuantize}) {
      for (const float scale : {0.004F, 0.03F, 2.0F}) {
        TrialGraph g(type);
        const Graph graph = g.finish(g.apply(op, {g.input({256})}, {}, scale));
        std::array<uint8_t, 256> values;
        std::iota(values.begin(), values.end(), 0);
        Tensor x = graph.tensors[graph.inputs[0]];
        x.data = copy_constant(values.data(), values.size());
        EXPECT_EQ(largest_difference(must(run_on_npu(graph, {x})), run_on_reference(graph, {x})), 0)
            << cat(op, " ", scale);
      }
    }
  }
}

TEST(Tables, CoverAnyNumberOfAtoms) {
  for (const int32_t pixels : {1, 4096, 4099, 4096 * 64 + 4111}) {
    TrialGraph g(DType::kInt8);
    EXPECT_EQ(max_error(g.finish(g.apply(Op::kHardSwish, {g.input({pixels, 1})}, {}, 0.03F))), 0);
  }
}

TEST(Tables, AChainIsOneTask) {
  TrialGraph g(DType::kInt8);
  const TensorId x = g.apply(Op::kSub, {g.constant({1}), g.input({5, 40})}, {}, 0.08F);
  const Graph graph = g.finish(g.apply(Op::kQuantize, {silu(g, x)}, {}, 0.1F));
  EXPECT_EQ(task_count(graph), 1U);
  EXPECT_EQ(max_error_vs_layers(graph), 0);
}

TEST(Tables, InAConvolutionsTaskChangeNoBit) {
  for (const DType type : kTypes) {
    for (const Activation activation : {Activation::kNone, Activation::kRelu, Activation::kRelu6}) {
      TrialGraph g(type);
      const Graph graph =
          g.finish(silu(g, convolve(g, g.input({1, 30, 31, 20}), 40, 1, activation)));
      EXPECT_EQ(task_count(graph), 1U);
      EXPECT_EQ(max_error_vs_layers(graph), 0);
    }
  }
}

TEST(Tables, StayApartFromAResultThatOthersNeedOrAGainTooFine) {
  TrialGraph g(DType::kInt8);
  const TensorId x = convolve(g, g.input({1, 4, 5, 8}), 8);
  g.graph().outputs.push_back(x);
  TrialGraph h(DType::kUInt8);
  const TensorId per_tensor = h.filter(Op::kConv2d, h.input({1, 4, 5, 99}), {8, 3, 3, 99}, kPlain);
  for (const Graph& graph : {g.finish(silu(g, x)), h.finish(silu(h, per_tensor))}) {
    EXPECT_EQ(task_count(graph), 2U);
    EXPECT_EQ(max_error_vs_layers(graph), 0);
  }
}

TEST(Requantization, BetweenTheTypesAtOneScaleTakesNoTask) {
  TrialGraph g(DType::kInt8);
  const TensorId y = g.apply(Op::kQuantize, {convolve(g, g.input({1, 4, 5, 8}), 8)});
  g.graph().tensors[y].type = DType::kUInt8;
  g.graph().tensors[y].quantization.zero_point += 128;
  const Graph graph = g.finish(y);
  EXPECT_TRUE(compile_graph(graph).lookups.empty());
  EXPECT_EQ(max_error_vs_layers(graph), 0);
}

TEST(Binary, AnyScalesAndZeroPointsStayWithinOneLsb) {
  std::mt19937 random(1);
  for (uint32_t iteration = 0; iteration < 150; ++iteration) {
    const Op op = iteration % 3 == 0 ? Op::kSub : Op::kMul;
    const auto scale = [&] {
      return std::exp2(std::uniform_real_distribution(-7.F, -2.F)(random));
    };
    const auto channels = static_cast<int32_t>(1 + random() % 300);
    const Shape whole{static_cast<int32_t>(1 + random() % 40), channels};
    TrialGraph g(kTypes[iteration % 2], iteration);
    const Shape other = iteration % 3 == 1 ? Shape{channels} : whole;
    std::vector<TensorId> inputs{g.input(whole, scale()), iteration % 7 == 0
                                                              ? g.constant(other, scale())
                                                              : g.input(other, scale())};
    if (random() % 2 == 0) std::swap(inputs[0], inputs[1]);
    const Activation activations[] = {Activation::kNone, Activation::kRelu, Activation::kRelu6};
    const FusedActivation activation{activations[random() % 3]};
    EXPECT_LE(max_error(g.finish(g.apply(op, inputs, activation, scale()))), 1) << iteration;
  }
}

Graph residual(Op op, bool convolution_first, float output_scale, uint32_t seed = 1) {
  TrialGraph g(kTypes[seed % 2], seed);
  const TensorId x = g.input({2, 5, 7, 40}, seed % 4 < 2 ? 0.03F : 0.07F);
  const TensorId y = convolve(g, x, 40, 3, seed % 3 == 0 ? Activation::kRelu6 : Activation::kNone);
  const FusedActivation activation{seed % 5 == 0 ? Activation::kRelu : Activation::kNone};
  return g.finish(g.apply(op, {convolution_first ? y : x, convolution_first ? x : y}, activation,
                          output_scale));
}

// The convolution saturates, so its own range must still apply.
TEST(Residuals, InAConvolutionsTaskStayWithinOneLsb) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    const bool subtracts = seed % 7 == 0;
    const Graph graph = residual(subtracts ? Op::kSub : Op::kAdd, subtracts || seed % 3 == 1,
                                 0.032F + 0.002F * static_cast<float>(seed), seed);
    EXPECT_TRUE(has(graph, Feature::kFusedSums)) << seed;
    EXPECT_LE(max_error_vs_layers(graph), 1) << seed;
  }
}

TEST(Residuals, StayApartWhereTheSkippedRoundingWouldShowOrTheSignIsWrong) {
  for (const Graph& graph : {residual(Op::kAdd, true, 0.02F), residual(Op::kSub, false, 0.1F)}) {
    EXPECT_FALSE(has(graph, Feature::kFusedSums));
    EXPECT_EQ(max_error_vs_layers(graph), 0);
  }
}

void expect_first_task_to_have(const Graph& graph, const std::map<uint16_t, uint32_t>& registers) {
  const Program program = compile_graph(graph);
  for (const auto& [address, value] : registers) {
    EXPECT_EQ(values_of(program, {address, 0, 32, ""}).at(0), value) << std::hex << address;
  }
}

// No recording has these tasks, so the expected values come from the sources of Mesa and
// iree-rocket.
TEST(Registers, AResidualsAreMesasAndATablesAreIreeRockets) {
  constexpr uint32_t kSurface = 2 * 5 * 7;
  constexpr uint32_t kNotch = kSurface + 7 * (10 - 5);
  expect_first_task_to_have(residual(Op::kAdd, true, 0.1F), {{0x4070, 0x904202c0},
                                                             {0x5034, 0x40000004},
                                                             {0x5038, kSurface * 16},
                                                             {0x5040, kSurface << 4},
                                                             {0x5044, 0x7d00},
                                                             {0x504c, kNotch << 4},
                                                             {0x506c, kNotch << 4}});
  TrialGraph g(DType::kInt8);
  expect_first_task_to_have(g.finish(g.apply(Op::kHardSwish, {g.input({4, 16})})),
                            {{0x400c, 0x1e5},
                             {0x4040, 0x53},
                             {0x4050, 2},
                             {0x4060, 0x20040},
                             {0x4070, 0x302},
                             {0x4080, 0},
                             {0x4108, 0x68},
                             {0x410c, 0x50500},
                             {0x4110, 0xffffc000},
                             {0x4114, 0},
                             {0x4118, 0},
                             {0x411c, 0x4000},
                             {0x5034, 1},
                             {0x5044, 0x7801}});
}

TEST(Estimates, LeaveOutWhatJoinsTheTaskBeforeIt) {
  TrialGraph g(DType::kInt8);
  const TensorId x = g.input({1, 8, 8, 16});
  const TensorId y = silu(g, convolve(g, x, 16));
  const Graph graph = g.finish(g.apply(Op::kMul, {y, g.apply(Op::kHardSwish, {x})}));
  std::vector<bool> is_free;
  for (const Node& node : graph.nodes) is_free.push_back(must(npu().estimate(graph, node)) == 0);
  EXPECT_EQ(is_free, (std::vector{false, true, true, false, false}));
}

}  // namespace
}  // namespace linnet::rocket
