// SPDX-License-Identifier: Apache-2.0

// Jobs on the driver at hand: cores, faults, and features that a board may turn out to lack.
#include <climits>

#include "backends/npu/device.h"
#include "backends/npu/rocket/tests/support.h"
#include "backends/npu/rocket/trials.h"

namespace linnet::rocket {
namespace {

class InjectedFault {
 public:
  explicit InjectedFault(const std::string& faults) { setenv("NN_SIM_FAULTS", faults.c_str(), 1); }
  ~InjectedFault() { unsetenv("NN_SIM_FAULTS"); }
};

// It needs every feature, and its steps are long enough to be shared by rows and by channels.
Graph network() {
  TrialGraph g(DType::kInt8);
  const TensorId x = silu(g, convolve(g, g.input({1, 50, 47, 64}), 64, 3));
  const TensorId y = g.apply(Op::kAdd, {x, convolve(g, x, 64, 3)}, {}, 0.1F);
  const Pool pool{{Padding::kValid, {.stride = 4}, {.stride = 4}}, 4, 4};
  const TensorId deep = convolve(g, g.apply(Op::kMaxPool2d, {y}, pool), 300, 5);
  return g.finish(g.apply(Op::kAveragePool2d, {deep}, pool));
}

const std::vector<Feature> kAllFeatures(std::begin(kFeatures), std::end(kFeatures));

TEST(Features, EachOnesKnownAnswerJobsUseIt) {
  for (const Feature feature : {Feature::kFusedTables, Feature::kFusedSums, Feature::kMultiCore}) {
    for (const Graph& graph : feature_graphs(feature)) {
      EXPECT_EQ(compile_graph(graph, {feature}).features, std::vector{feature}) << cat(feature);
    }
  }
  EXPECT_GT(tasks_with(feature_graphs(Feature::kChainedTasks).at(0), cna::kReuseWeights), 0U);
}

TEST(Features, OneThatComesOutWrongIsDoneWithout) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto use = [](const char* fault_name) {
    setenv("LINNET_LOG", "info", 1);
    const InjectedFault fault(fault_name);
    std::fputs(cat("off by ", max_error_vs_layers(network()), "\n").c_str(), stderr);
    std::exit(testing::Test::HasFailure());
  };
  const auto succeeds = testing::ExitedWithCode(0);
  EXPECT_EXIT(use("wrong=fused"), succeeds, "without tables in.*without sums in.*off by 0\n");
  if (!is_rknpu()) return;
  EXPECT_EXIT(use("wrong=chained,wrong=fused"), succeeds, "without chained.*off by 0\n");
  EXPECT_EXIT(use("wrong=multicore,wrong=fused"), succeeds, "several cores.*off by 0\n");
}

TEST(Features, ThoseOfTheDriverAreAmongTheDevicesTrials) {
  const std::vector<std::string> names = npu::trial_names(npu());
  EXPECT_EQ(names.back(), to_string(is_rknpu() ? Feature::kMultiCore : Feature::kFusedSums));
  EXPECT_TRUE(npu::run_trial(npu(), names.size() - 1).value_or(unsupported("none")).ok());
}

// Offers a program's first `lists` lists as a cache entry. Returns the reason for refusing it, if
// any.
std::string refusal_of_saved(const Graph& graph, Program program, int lists = INT_MAX) {
  std::vector<std::byte> saved;
  program.for_each_list([&](const auto& list) {
    if (lists-- <= 0) return;
    const uint64_t length[] = {std::span(list).size_bytes()};
    std::ranges::copy(std::as_bytes(std::span(length)), std::back_inserter(saved));
    std::ranges::copy(std::as_bytes(std::span(list)), std::back_inserter(saved));
  });
  const Settings settings;
  return npu().compile(graph, {.settings = settings, .saved = saved}).status().message();
}

// The second entry lacks its last list.
TEST(Cache, AProgramInAnotherFormatOrForAnotherDriverIsRefused) {
  const Graph graph = one_filter(Op::kConv2d, {1, 3, 4, 8}, {8, 1, 1, 8}, kPlain);
  const Program programs[] = {compile_graph(graph), compile_graph(graph, kAllFeatures)};
  EXPECT_EQ(refusal_of_saved(graph, programs[is_rknpu()]), "");
  EXPECT_EQ(refusal_of_saved(graph, programs[is_rknpu()], 7), "the saved binary has another form");
  EXPECT_EQ(refusal_of_saved(graph, programs[!is_rknpu()]),
            "the saved binary is for another driver or NPU");
}

TEST(Cache, AProgramThatNeedsAFeatureThatFailsIsRefused) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto load = [] {
    const Graph graph = network();
    const Program program = is_rknpu() ? compile_graph(graph, kAllFeatures) : compile_graph(graph);
    const InjectedFault fault("wrong=fused");
    std::fputs(refusal_of_saved(graph, program).c_str(), stderr);
    std::exit(0);
  };
  EXPECT_EXIT(load(), testing::ExitedWithCode(0),
              "^the saved binary is for another driver or NPU$");
}

TEST(KnownAnswers, EachTableIsCheckedWhenItIsLoaded) {
  for (const bool is_fused : {false, true}) {
    TrialGraph g(DType::kInt8);
    const TensorId x = g.input({1, 3, 4, 8});
    const Graph graph = g.finish(silu(g, is_fused ? convolve(g, x, 8) : x));
    EXPECT_EQ(max_error_vs_layers(graph), 0);
    const InjectedFault fault(is_fused ? "wrong=fused" : "wrong=table");
    const std::string message = run_on_npu(graph, random_inputs(graph)).status().message();
    EXPECT_TRUE(message.starts_with("this NPU computes a table wrongly")) << message;
  }
}

TEST(KnownAnswers, EachEncodingsOwnJobsUseIt) {
  for (const npu::Trial& trial : encoding_trials()) {
    for (const Graph& graph : trial.graphs()) {
      EXPECT_TRUE(std::ranges::any_of(graph.nodes, [&](const Node& node) {
        return trial.covers(must(npu::describe_layer(graph, node)));
      })) << trial.name;
      EXPECT_LE(max_error(graph), 1) << trial.name;
    }
  }
}

TEST(Cores, ShareLongStepsEvenlyAndLeaveShortOnesChained) {
  const Program program = compile_graph(network(), kAllFeatures);
  std::vector<std::array<uint32_t, kCores>> shares;
  for (const JobPlan& job : program.jobs) shares.push_back(job.shares);
  ASSERT_EQ(shares.size(), 5U);
  for (const size_t convolution : {0, 1, 3})
    EXPECT_EQ(shares[convolution], (std::array{1U, 1U, 1U}));
  for (const size_t pool : {2, 4}) EXPECT_EQ(shares[pool][1] + shares[pool][2], 0U);
}

TEST(Cores, ShareTablesSumsAndProductsToo) {
  TrialGraph g(DType::kInt8);
  const TensorId x = g.input({1, 101, 103, 50});
  const TensorId sum = g.apply(Op::kSub, {g.apply(Op::kHardSwish, {x}), x}, {}, 0.07F);
  const Graph graph = g.finish(g.apply(Op::kMul, {sum, x}, {}, 0.2F));
  const Program program = compile_graph(graph, kAllFeatures);
  EXPECT_EQ(
      std::ranges::count_if(program.jobs, [](const JobPlan& job) { return job.shares[2] > 0; }), 3);
  EXPECT_EQ(max_error_vs_layers(graph), 0);
}

TEST(Jobs, AnyOneThatIsDroppedOrHangsIsNoticed) {
  // Each image is a task, and a job has room for some 4,000.
  const Graph graph = one_filter(Op::kConv2d, {4100, 1, 1, 2}, {2, 1, 1, 2}, kPlain);
  ASSERT_EQ(compile_graph(graph).jobs.size(), 2U);
  EXPECT_LE(max_error(graph), 1);
  for (const char* name : {"refuse@1", "refuse@2", "hang@2"}) {
    const InjectedFault fault(name);
    const Status status = run_on_npu(graph, random_inputs(graph)).status();
    EXPECT_EQ(status.code(), Code::kFailed) << name;
    EXPECT_NE(status.message().find(is_rknpu() ? "cannot run a job" : "a job hung or was dropped"),
              std::string::npos);
  }
}

}  // namespace
}  // namespace linnet::rocket
