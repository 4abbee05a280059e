// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/chains.h"

#include <gtest/gtest.h>

#include "backends/npu/trials.h"
#include "runtime/ops/op.h"
#include "runtime/plan/test_graph.h"

namespace linnet::npu {
namespace {

std::vector<Chain> chains_of(const Graph& graph) {
  std::vector<NpuLayer> layers;
  for (const Node& node : graph.nodes) layers.push_back(must(describe_layer(graph, node)));
  return find_chains(graph, layers);
}

TensorId silu(TrialGraph& g, TensorId x) {
  return g.apply(Op::kMul, {x, g.apply(Op::kLogistic, {x}, {}, 0.01F)}, {}, 0.03F);
}

TEST(Chains, ATableGivesWhatItsLayersGive) {
  for (const DType type : {DType::kUInt8, DType::kInt8}) {
    TrialGraph g(type);
    const TensorId x = g.input({1, 9, 11, 20});
    const TensorId scaled = g.apply(Op::kSub, {g.constant({1, 1}), silu(g, x)}, {}, 0.08F);
    const Graph graph = g.finish(g.apply(Op::kMaximum, {scaled, x}));
    const std::vector<Chain> chains = chains_of(graph);
    ASSERT_EQ(chains.size(), 1U);
    EXPECT_EQ(chains[0].layers, (std::vector{0, 1, 2, 3}));
    EXPECT_TRUE(chains[0].owns_input);

    std::mt19937 random(1);
    const Tensor input = random_constant(graph.tensors[x], random);
    const Tensor expected = run_on_reference(graph, {input})[0];
    const std::array<uint8_t, 256> table = must(table_of(graph, chains[0]));
    for (size_t i = 0; i < input.bytes(); ++i) {
      const auto index = static_cast<uint8_t>(input.values<uint8_t>()[i] - range_of(type).min);
      ASSERT_EQ(table[index], expected.values<uint8_t>()[i]);
    }
  }
}

TEST(Chains, EachResultThatIsNeededHasItsOwn) {
  TrialGraph g(DType::kInt8);
  const TensorId x = g.input({4, 8});
  const TensorId first = silu(g, x);
  const TensorId second = g.apply(Op::kHardSwish, {first});
  g.graph().outputs.push_back(first);
  const std::vector<Chain> chains = chains_of(g.finish(second));
  ASSERT_EQ(chains.size(), 2U);
  EXPECT_EQ(chains[0].layers, (std::vector{0, 1}));
  EXPECT_EQ(chains[1].layers, (std::vector{0, 1, 2}));
  EXPECT_EQ(chains[1].input, x);
  EXPECT_FALSE(chains[0].owns_input || chains[1].owns_input);
}

TEST(Chains, EndAtASecondTensorOrAListOfConstants) {
  for (const bool is_constant : {false, true}) {
    TrialGraph g(DType::kUInt8);
    const TensorId x = g.input({4, 8});
    const TensorId y = silu(g, x);
    const TensorId other = is_constant ? g.constant({8}) : g.input({4, 8});
    const std::vector<Chain> chains = chains_of(g.finish(g.apply(Op::kAdd, {y, other})));
    ASSERT_EQ(chains.size(), 1U);
    EXPECT_EQ(chains[0].output, y);
  }
}

}  // namespace
}  // namespace linnet::npu
