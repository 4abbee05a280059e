// SPDX-License-Identifier: Apache-2.0

// What the passes that need no shapes make of a graph. The random programs of backends/tests check
// that results stay the same.

#include "runtime/plan/call_tree.h"

#include <gtest/gtest.h>

#include "runtime/graph/pattern.h"
#include "runtime/plan/program.h"
#include "runtime/plan/test_graph.h"

namespace linnet {
namespace {

const Shape kAnyShape = Shape::unranked();

int64_t count(const Graph& graph, Op op) {
  return std::count_if(graph.nodes.begin(), graph.nodes.end(),
                       [&](const Node& node) { return node.op == op; });
}

CallTree tree_of(const Model& model) {
  must(validate(model));
  CallTree tree = build_call_tree(model, 0);
  must(validate_structure(tree.graph));
  return tree;
}

// Whether some stage has key inputs, and so is planned again for each of their values.
bool has_keys(const Graph& graph) {
  const StagedGraph staged = must(split_into_stages(tree_of({{graph}})));
  return std::any_of(staged.instructions.begin(), staged.instructions.end(),
                     [](const Instruction& each) { return !each.stage->keys.empty(); });
}

class Sketch : public TestGraph {
 public:
  TensorId index() { return input({}, DType::kInt32); }
  TensorId scalar(int32_t value) { return add(constant_tensor(DType::kInt32, {}, &value)); }
  TensorId plus(TensorId id, int32_t n) { return declare_one(Op::kAdd, {id, scalar(n)}); }
  TensorId pair(TensorId a, int32_t b) { return declare_one(Op::kPack, {a, scalar(b)}); }
  TensorId slice(TensorId x, TensorId begin, TensorId size) {
    return declare_one(Op::kSlice, {x, pair(begin, 0), pair(size, -1)});
  }
  TensorId read(int variable) {
    return declare(Op::kReadVariable, {}, {{}}, Reference{variable})[0];
  }
  void assign(int variable, TensorId x) {
    declare(Op::kAssignVariable, {x}, {}, Reference{variable});
  }
};

TEST(Pattern, MatchesATreeAndCapturesItsParts) {
  using namespace pattern;
  Sketch g;
  const TensorId x = g.input({1});
  const TensorId two = g.floats({1}, {2});
  const TensorId negated = g.declare_one(Op::kNeg, {x});
  const TensorId y = g.declare_one(Op::kMul, {negated, two});
  g.outputs = {y};
  const auto fits = [&](const auto& wanted) { return matches(g, Topology(g), y, wanted); };
  const Node* inner = nullptr;
  TensorId leaf = kNoTensor;
  TensorId factor = kNoTensor;
  const auto tree = node(std::array{Op::kAdd, Op::kMul}, nullptr,
                         only_use(node(Op::kNeg, &inner, any(&leaf))), constant(&factor));
  ASSERT_TRUE(fits(tree));
  EXPECT_EQ(std::tuple(inner, leaf, factor), std::tuple(g.nodes.data(), x, two));
  EXPECT_TRUE(fits(node(Op::kMul, nullptr)));
  EXPECT_FALSE(fits(node(Op::kAdd, nullptr)));
  EXPECT_FALSE(fits(node(Op::kMul, nullptr, constant())));
  EXPECT_FALSE(fits(node(Op::kMul, nullptr, any(), node(Op::kNeg, nullptr))));
  EXPECT_FALSE(fits(node(Op::kMul, nullptr, any(), any(), any())));
  EXPECT_FALSE(matches(g, Topology(g), kNoTensor, any()));

  g.outputs.push_back(negated);
  EXPECT_FALSE(fits(tree));
  g.nodes[1].channels_first = true;
  EXPECT_FALSE(fits(node(Op::kMul, nullptr)));
}

TEST(Positions, AreNoKeysWhereTheSizeIsFixed) {
  Sketch g;
  const TensorId x = g.input({9, 4});
  const TensorId at = g.index();
  g.outputs = {g.slice(x, at, g.scalar(2)),
               g.declare_one(Op::kStridedSlice,
                             {x, g.pair(at, 0), g.pair(g.plus(at, 1), 4), g.integers({1, 1})},
                             StridedSlice{.shrink_axis_mask = 1}),
               g.declare_one(Op::kRange, {at, g.plus(at, 3), g.scalar(1)})};
  EXPECT_FALSE(has_keys(g));
}

TEST(Positions, ASizeThatIsDataStaysAKey) {
  Sketch g;
  const TensorId x = g.input({9, 4});
  const TensorId at = g.index();
  for (const TensorId size : {g.index(), g.scalar(-1)}) {
    g.outputs = {g.slice(x, at, size)};
    EXPECT_TRUE(has_keys(g));
  }
}

TEST(Positions, TwoSlicesAroundAnUpdateBecomeOneSplice) {
  Sketch g;
  const TensorId x = g.input({9, 4});
  const TensorId at = g.index();
  const TensorId head = g.slice(x, g.scalar(0), at);
  const TensorId tail = g.slice(x, g.plus(at, 1), g.scalar(-1));
  g.outputs = {g.declare_one(Op::kConcatenation, {head, g.input({1, 4}), tail})};
  const Graph spliced = tree_of({{g}}).graph;
  EXPECT_EQ(count(spliced, Op::kSplice), 1);
  EXPECT_EQ(count(spliced, Op::kConcatenation) + count(spliced, Op::kDynamicSlice), 0);
  EXPECT_FALSE(has_keys(g));

  g.nodes.back().attributes = Axis{1};
  EXPECT_EQ(count(tree_of({{g}}).graph, Op::kSplice), 0);
}

TEST(Positions, AreLeftAloneWithoutACpu) {
  Sketch g;
  const TensorId x = g.input({9, 4});
  g.outputs = {g.slice(x, g.index(), g.scalar(2))};
  EXPECT_EQ(count(build_call_tree({{g}}, 0, {.has_cpu = false}).graph, Op::kSlice), 1);
}

// A loop that counts to 3 and carries a state. `step` gets the counter, the state and a tensor that
// never changes, and gives what is added to the state.
Model loop_of(const std::function<TensorId(Sketch&, TensorId, TensorId, TensorId)>& step) {
  Sketch g;
  g.index();
  g.input(kAnyShape);
  g.input(kAnyShape);
  Sketch condition = g;
  Sketch body = g;
  condition.outputs = condition.declare(Op::kLess, {0, condition.scalar(3)}, {{DType::kBool}});
  body.outputs = {body.plus(0, 1), body.declare_one(Op::kAdd, {1, step(body, 0, 1, 2)}), 2};
  g.outputs = g.declare(Op::kWhile, g.inputs, {g.like(0), {}, {}}, Subgraphs{1, 2});
  return {{g, condition, body}, {{}}};
}

TEST(Loops, WhatNoIterationChangesIsComputedBefore) {
  const CallTree tree = tree_of(loop_of([](Sketch& g, TensorId, TensorId state, TensorId fixed) {
    const TensorId outside = g.declare_one(Op::kTanh, {g.declare_one(Op::kNeg, {fixed})});
    return g.declare_one(Op::kMul, {outside, g.declare_one(Op::kNeg, {state})});
  }));
  const Graph& body = tree.callees[1].graph;
  EXPECT_EQ(std::pair(count(tree.graph, Op::kNeg), count(tree.graph, Op::kTanh)),
            std::pair(1L, 1L));
  EXPECT_EQ(std::pair(count(body, Op::kNeg), count(body, Op::kTanh)), std::pair(1L, 0L));
  EXPECT_EQ(body.inputs.size(), 4U);
  EXPECT_EQ(tree.callees[0].graph.inputs.size(), 4U);
}

TEST(Loops, WhatMayFailOrReadsAVariableStaysInside) {
  const CallTree tree = tree_of(loop_of([](Sketch& g, TensorId, TensorId, TensorId fixed) {
    const TensorId row = g.declare_one(Op::kGather, {fixed, g.scalar(7)});
    return g.declare_one(Op::kMul, {row, g.declare_one(Op::kNeg, {g.read(0)})});
  }));
  EXPECT_EQ(tree.graph.nodes.size(), 1U);
  EXPECT_TRUE(tree.uses_variables);
}

TEST(Loops, AllStepsOfASequenceAreMultipliedAtOnce) {
  for (const bool follows_counter : {true, false}) {
    const CallTree tree = tree_of(loop_of([&](Sketch& g, TensorId i, TensorId, TensorId sequence) {
      const TensorId at = follows_counter ? i : g.declare_one(Op::kMul, {i, i});
      return g.declare_one(Op::kFullyConnected, {g.declare_one(Op::kGather, {sequence, at}),
                                                 g.floats({2, 2}, {1, 2, 3, 4})});
    }));
    EXPECT_EQ(count(tree.graph, Op::kFullyConnected), follows_counter ? 1 : 0);
    EXPECT_EQ(count(tree.callees[1].graph, Op::kFullyConnected), follows_counter ? 0 : 1);
  }
}

TEST(Composites, AreReplacedByTheirDecompositionsHoweverTheyNest) {
  const auto twice = [](int decomposition) {
    Sketch g;
    const TensorId once = g.declare_one(Op::kComposite, {g.input({2})}, Composite{decomposition});
    g.outputs = {g.declare_one(Op::kComposite, {once}, Composite{decomposition})};
    return g;
  };
  Sketch inner;
  inner.outputs = {inner.declare_one(Op::kExp, {inner.input({2})})};
  const Graph graph =
      tree_of({.graphs = {twice(1), twice(2), inner}, .composites = {{"test.exp"}}}).graph;
  std::vector<int> origins;
  for (const Node& node : graph.nodes) origins.push_back(node.origin);
  EXPECT_EQ(origins, (std::vector{0, 0, 1, 1}));
  EXPECT_EQ(count(graph, Op::kExp), 4);
  EXPECT_EQ(graph.outputs, graph.nodes.back().outputs);
}

TEST(VariableReads, TakeTheLastValueUnlessACallMayHaveChangedIt) {
  Sketch g;
  const TensorId x = g.input({1});
  const TensorId first = g.read(0);
  g.outputs = {first, g.read(0)};
  g.assign(0, x);
  g.outputs.push_back(g.read(0));
  const TensorId other = g.outputs.emplace_back(g.read(1));
  g.declare(Op::kCallOnce, {}, {}, Subgraphs{1});
  const TensorId later = g.outputs.emplace_back(g.read(0));
  EXPECT_EQ(tree_of({{g, {}}, {{}, {}}}).graph.outputs,
            (std::vector{first, first, x, other, later}));
}

TEST(Duplicates, AreThoseWithEqualInputsAttributesAndEncodings) {
  Sketch g;
  const TensorId x = g.input({2});
  const auto sum = [&](float addend, Activation activation) {
    return g.declare_one(Op::kAdd, {x, g.floats({1}, {addend})}, FusedActivation{activation});
  };
  const auto quantized = [&](float scale) {
    return g.declare(Op::kQuantize, {x}, {{DType::kInt8, kAnyShape, {scale}}})[0];
  };
  g.outputs = {sum(1, Activation::kNone),
               sum(2, Activation::kNone),
               sum(1, Activation::kRelu),
               quantized(1),
               quantized(2),
               sum(1, Activation::kNone),
               quantized(2)};
  std::vector<TensorId> expected = g.outputs;
  expected[5] = expected[0];
  expected[6] = expected[4];
  EXPECT_EQ(tree_of({{g}}).graph.outputs, expected);
}

}  // namespace
}  // namespace linnet
