// SPDX-License-Identifier: Apache-2.0

// Cases that the sweep's small models do not reach, and the reasons for refusals. It runs under
// nn-sim.
#include "backends/npu/ethosu/tests/support.h"

namespace linnet::ethosu {
namespace {

using npu::TrialGraph;

Graph residual_block(const Shape& shape) {
  const int32_t depth = shape.back();
  TrialGraph g(DType::kInt8);
  const TensorId x = g.input(shape);
  TensorId y = g.filter(Op::kConv2d, x, {depth, 3, 3, depth}, Convolution{kSame}, true);
  y = g.filter(Op::kDepthwiseConv2d, y, {1, 5, 5, depth}, Convolution{kSame});
  y = g.apply(Op::kMaxPool2d, {g.apply(Op::kHardSwish, {y})}, Pool{kSame, 3, 3});
  return g.finish(g.apply(Op::kAdd, {x, y}, {}, 2));
}

TEST(Jobs, APartitionIsOneJobThatUsesTheSram) {
  const npu::Binary binary = compile_graph(residual_block({1, 20, 20, 32}), {kSramBytes});
  ASSERT_EQ(binary.section<JobRecord>(kJobs).size(), 1U);
  EXPECT_EQ(binary.section<JobRecord>(kJobs)[0].sram_bytes, kSramBytes);
  EXPECT_LE(binary.section<uint64_t>(kScratchBytes)[0], 128U);
}

TEST(Jobs, AnNpuWithoutSramIsNotAskedForIt) {
  const npu::Binary binary = compile_graph(residual_block({1, 20, 20, 32}), {});
  EXPECT_EQ(binary.section<JobRecord>(kJobs)[0].regions >> kSramRegion & 1, 0U);
}

// At 256 multiply-adds a nanosecond, this one layer takes more than 600 ms.
TEST(Jobs, ALayerThatWouldOutlastTheDriverIsSplit) {
  TrialGraph g(DType::kUInt8);
  const Graph graph = g.finish(
      g.filter(Op::kConv2d, g.input({1, 1024, 1024, 128}), {128, 3, 3, 128}, Convolution{kSame}));
  EXPECT_GE(compile_graph(graph, {kSramBytes}).section<JobRecord>(kJobs).size(), 6U);
}

TEST(Jobs, SplittingChangesNoResult) {
  constexpr double kShortJobNs = 4000;
  static const Device* const device = find_device(kShortJobNs);
  ASSERT_NE(device, nullptr);
  for (const Shape& shape : {Shape{1, 21, 17, 32}, Shape{2, 3, 5, 40}}) {
    const Graph graph = residual_block(shape);
    EXPECT_GT(compile_graph(graph, {kSramBytes, kShortJobNs}).section<JobRecord>(kJobs).size(), 8U);
    expect_within(0, graph, *device);
  }
}

TEST(Sizes, BeyondARegisterAreCut) {
  TrialGraph g(DType::kUInt8);
  expect_exact(g.finish(g.apply(Op::kSub, {g.input({150001}), g.input({1})}, {}, 0.1F)));
}

// Doubling gives many exact halves, and tripling divides by odd numbers.
TEST(Resizes, RoundAsTheReferenceDoes) {
  for (const auto& [type, size] :
       {std::pair{DType::kUInt8, 12}, {DType::kInt8, 12}, {DType::kUInt8, 18}}) {
    TrialGraph g(type);
    expect_exact(g.finish(
        g.apply(Op::kResizeBilinear, {g.input({1, 6, 6, 32}), g.integers({2}, {size, size})})));
  }
}

TEST(Cache, ABinaryThatPointsOutsideItselfIsRefused) {
  const Graph graph = residual_block({1, 5, 5, 16});
  const npu::Binary good = compile_graph(graph, {kSramBytes});
  EXPECT_TRUE(is_valid(good, graph));
  EXPECT_FALSE(is_valid({}, graph));
  EXPECT_FALSE(is_valid(good, residual_block({1, 6, 5, 16})));
  for (const Section section : {kCommands, kJobs, kPorts, kScratchBytes, kRevision}) {
    npu::Binary cut = good;
    cut.sections[section].pop_back();
    EXPECT_FALSE(is_valid(cut, graph)) << section;
  }
  // The second port has region 4.
  for (const uint32_t region : {kConstantRegion, kScratchRegion, kSramRegion, 4, kRegionCount}) {
    npu::Binary moved = good;
    std::memcpy(moved.sections[kPorts].data(), &region, sizeof region);
    EXPECT_FALSE(is_valid(moved, graph)) << region;
  }
}

// A binary that lacks the revision's section, and one of another revision.
TEST(Cache, ABinaryOfAnotherCompilerIsRefused) {
  const Graph graph = residual_block({1, 5, 5, 16});
  npu::Binary binary = compile_graph(graph);
  binary.sections.pop_back();
  EXPECT_FALSE(is_valid(binary, graph));
  binary.append(std::vector{kCompilerRevision + 1});
  EXPECT_FALSE(is_valid(binary, graph));
}

// Biases of 36 bits bring factors as small as these back into range.
TEST(Int16, TinyFactorsAreWithinOneLsb) {
  for (const double factor : {0x1.3p-22, 0x1.7p-28, 0x1.5p-34}) {
    TrialGraph g(DType::kInt16);
    Graph graph = g.finish(g.filter(Op::kFullyConnected, g.input({4, 64}), {64, 64}));
    const Node& node = graph.nodes[0];
    graph.tensors[node.outputs[0]].quantization.scale =
        static_cast<float>(graph.input_of(node, 0).quantization.scale *
                           graph.input_of(node, 1).quantization.scale / factor);
    std::vector<int64_t> biases(64);
    for (int i = 0; i < 64; ++i) biases[i] = (i - 32) * int64_t{2'000'000'011};
    graph.tensors[node.inputs[2]] = constant_tensor(DType::kInt64, {64}, biases.data());
    expect_within(1, graph);
  }
}

template <typename Build>
std::string refusal_of(const Shape& shape, Build&& build, DType type = DType::kUInt8) {
  TrialGraph g(type);
  const Graph graph = g.finish(build(g, g.input(shape)));
  return npu_device().estimate(graph, graph.nodes.back()).status().message();
}

// It needs a process in which no known-answer job has run.
TEST(Refusals, AKindOfLayerThatTheDriverRejectsLeavesTheOthers) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto try_both = [] {
    setenv("NN_SIM_FAULTS", "reject=depthwise", 1);
    const std::string resize = refusal_of({1, 4, 4, 4}, [](TrialGraph& g, TensorId x) {
      return g.apply(Op::kResizeBilinear, {x, g.integers({2}, {8, 8})});
    });
    const std::string convolution = refusal_of({1, 4, 4, 4}, [](TrialGraph& g, TensorId x) {
      return g.filter(Op::kConv2d, x, {4, 1, 1, 4}, Convolution{kSame});
    });
    std::exit(!resize.starts_with("this kernel's driver rejects") || !convolution.empty());
  };
  EXPECT_EXIT(try_both(), testing::ExitedWithCode(0), "rejects uint8 .*; it will refuse them");
}

TEST(Refusals, OfInt16LayersNameWhatTakes8Bits) {
  const auto logistic = [](TrialGraph& g, TensorId x) { return g.apply(Op::kLogistic, {x}); };
  EXPECT_EQ(refusal_of({1, 4}, logistic, DType::kInt16), "its table takes 8 bits");
  const auto join = [](TrialGraph& g, TensorId x) {
    return g.apply(Op::kConcatenation, {x, g.input({1, 4}, 0.02F)}, Axis{0});
  };
  EXPECT_EQ(refusal_of({1, 4}, join, DType::kInt16), "its 16-bit tensors differ in scale");
}

TEST(Refusals, NameTheLimit) {
  EXPECT_EQ(refusal_of({1, 20, 20, 4},
                       [](TrialGraph& g, TensorId x) {
                         return g.apply(Op::kAveragePool2d, {x}, Pool{kSame, 9, 9});
                       }),
            "its window spans 9 pixels, and the limit is 8 with padding");
  EXPECT_EQ(refusal_of({1, 80, 1, 4},
                       [](TrialGraph& g, TensorId x) {
                         return g.filter(Op::kConv2d, x, {1, 65, 1, 4}, Convolution{kSame});
                       }),
            "its kernel spans 65 pixels, and the limit is 64");
  EXPECT_EQ(
      refusal_of({1, 4, 4, 4},
                 [](TrialGraph& g, TensorId x) {
                   return g.apply(Op::kConv2d, {x, g.input({1, 1, 1, 4})}, Convolution{kSame});
                 }),
      "the weights are not constant");
  EXPECT_EQ(refusal_of({1, 257},
                       [](TrialGraph& g, TensorId x) {
                         return g.apply(Op::kMean, {x, g.integers({1}, {1})});
                       }),
            "its 257 elements fit no window of 256 by 256");
  EXPECT_EQ(refusal_of({1, 3, 1, 1},
                       [](TrialGraph& g, TensorId x) {
                         return g.apply(Op::kResizeBilinear, {x, g.integers({2}, {1 << 28, 1})});
                       }),
            "resizing [1,3,1,1] to [1,268435456,1,1] needs more than 1024 different kernels");
}

}  // namespace
}  // namespace linnet::ethosu
