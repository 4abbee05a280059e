// SPDX-License-Identifier: Apache-2.0

#include <gtest/gtest.h>

#include "runtime/base/buffer.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/tally.h"
#include "runtime/plan/arena.h"
#include "runtime/plan/program.h"
#include "runtime/plan/test_graph.h"

namespace linnet {
namespace {

using Numbers = std::vector<int>;

// The largest count exceeds kMostFitted, so both placement algorithms run.
TEST(Arena, BuffersThatMeetInTimeNeverOverlap) {
  std::mt19937 random(7);
  for (const int count : {1, 40, 800}) {
    std::vector<Lifetime> lifetimes;
    for (int i = 0; i < count; ++i) {
      const int first = static_cast<int>(random() % 200);
      lifetimes.push_back({random() % 5000, first, first + static_cast<int>(random() % 20)});
    }
    const ArenaLayout layout = plan_arena(lifetimes);
    const auto end_of = [&](int i) { return layout.offsets[i] + lifetimes[i].bytes + kArenaSlack; };
    for (int i = 0; i < count; ++i) {
      ASSERT_EQ(layout.offsets[i] % kBufferAlignment, 0U);
      ASSERT_LE(end_of(i), layout.size);
      for (int j = 0; j < i; ++j) {
        ASSERT_TRUE(lifetimes[i].last < lifetimes[j].first ||
                    lifetimes[j].last < lifetimes[i].first || end_of(i) <= layout.offsets[j] ||
                    end_of(j) <= layout.offsets[i]);
      }
    }
  }
}

TEST(Arena, AChainNeedsTwoBuffersAndNoneForItsEnds) {
  TestGraph g;
  TensorId x = g.input({256});
  for (int i = 0; i < 9; ++i) x = g.apply_one(Op::kNeg, {x});
  g.outputs = {x};
  const ArenaLayout layout = plan_arena(intermediate_lifetimes(g));
  EXPECT_EQ(layout.size, 2 * (1024 + kArenaSlack));
  EXPECT_EQ(layout.offsets[g.inputs[0]], ArenaLayout::kElsewhere);
  EXPECT_EQ(layout.offsets[x], ArenaLayout::kElsewhere);
}

StagedGraph staged(const Graph& graph) { return must(split_into_stages({0, graph})); }

// A node that the runtime runs is a stage of its own here.
std::vector<Numbers> operations_by_stage(const Graph& graph) {
  std::vector<Numbers> result;
  for (const StagedGraph all = staged(graph); const Instruction& instruction : all.instructions) {
    result.emplace_back();
    for (const Node& node :
         instruction.stage ? instruction.stage->graph.nodes : std::vector{instruction.node}) {
      result.back().push_back(node.origin);
    }
  }
  return result;
}

TEST(Stages, ArithmeticOnShapesNeedsNoCut) {
  TestGraph g;
  const TensorId x = g.input({Shape::kUnknown, 3});
  const TensorId shape = g.declare(Op::kShape, {x}, {{DType::kInt32}})[0];
  g.outputs = {
      g.declare_one(Op::kReshape, {x, g.declare_one(Op::kReverse, {shape, g.integers({0})})})};
  EXPECT_EQ(operations_by_stage(g), (std::vector<Numbers>{{0, 1, 2}}));
}

TEST(Stages, AShapeComputedFromDataIsAKeyOfTheNextStage) {
  TestGraph g;
  const TensorId x = g.input({6});
  const TensorId shape = g.declare_one(Op::kAbs, {g.input({2}, DType::kInt32)});
  g.outputs = {g.declare_one(Op::kReshape, {x, shape}), g.declare_one(Op::kNeg, {x})};
  EXPECT_EQ(operations_by_stage(g), (std::vector<Numbers>{{0, 2}, {1}}));
  EXPECT_EQ(staged(g).instructions[1].stage->keys, Numbers{1});
}

TEST(Stages, DeclaredShapesDoNotResolveANodeWhoseAxesArriveLater) {
  TestGraph g;
  const TensorId x = g.input({2, 3});
  const Tensor y{DType::kFloat32, {2}};
  g.declare(Op::kMean, {x, g.input({1}, DType::kInt32)}, {y});
  g.declare(Op::kMean, {x, g.integers({1})}, {y});
  EXPECT_FALSE(is_resolved(g, g.nodes[0]));
  EXPECT_TRUE(is_resolved(g, g.nodes[1]));
}

TEST(Stages, StatefulNodesKeepTheirOrder) {
  TestGraph g;
  const TensorId found = g.declare(Op::kWhere, {g.input({4})}, {{DType::kInt64}})[0];
  g.declare(Op::kAssignVariable, {found}, {});
  g.outputs = g.declare(Op::kReadVariable, {}, {{DType::kInt64}});
  EXPECT_EQ(operations_by_stage(g), (std::vector<Numbers>{{0}, {1}, {2}}));
  EXPECT_EQ(staged(g).instructions[0].stage->is_dynamic, std::vector<bool>{true});
}

// Takes every node but TANH in a nanosecond, and leaves the work to the reference device.
class FakeAccelerator final : public Device {
 public:
  explicit FakeAccelerator(double launch_ns, double transfer_ns_per_byte = 0)
      : info_{"fake", "1", DeviceKind::kAccelerator, launch_ns, transfer_ns_per_byte} {}

  const DeviceInfo& info() const override { return info_; }
  Result<double> estimate(const Graph& /*graph*/, const Node& node) const override {
    if (node.op == Op::kTanh) return unsupported("no \"table\"\n");
    return 1.0;
  }
  Result<std::unique_ptr<Executable>> compile(Graph partition,
                                              const CompileContext& context) const override {
    return reference_device().compile(std::move(partition), context);
  }

 private:
  DeviceInfo info_;
};

CompileOptions with_fallback(const Device& device, bool named = false) {
  return {.settings = {.threads = 1},
          .devices = {&device, &reference_device()},
          .devices_named = named};
}

// 0 NEG feeds 1 TANH and 2 EXP; 3 ADD joins them.
TestGraph diamond(const Shape& shape = {100}) {
  TestGraph g;
  const TensorId top = g.declare_one(Op::kNeg, {g.input(shape)});
  g.outputs = {
      g.declare_one(Op::kAdd, {g.declare_one(Op::kTanh, {top}), g.declare_one(Op::kExp, {top})})};
  return g;
}

std::shared_ptr<const Model> model_of(const Graph& graph) {
  return std::make_shared<Model>(Model{{graph}});
}

std::string partitions_of(const Graph& graph, const CompileOptions& options) {
  const auto program = must(Program::compile(model_of(graph), options));
  std::string text;
  for (const Placement::Partition& partition : program->report().entry.partitions) {
    text += cat(text.empty() ? "" : "; ", partition.device->info().name);
    for (const int operation : partition.operations) text += cat(" ", operation);
  }
  return text;
}

TEST(Partition, RegionsAreAsLargeAsTheyCanBeWithoutACycle) {
  EXPECT_EQ(partitions_of(diamond(), with_fallback(FakeAccelerator(0))),
            "fake 0 2; nnapi-reference 1; fake 3");
}

TEST(Partition, ARegionThatDoesNotPayGoesBackToTheCpu) {
  for (const FakeAccelerator& slow : {FakeAccelerator(1e6), FakeAccelerator(0, 1e3)}) {
    EXPECT_EQ(partitions_of(diamond(), with_fallback(slow)), "nnapi-reference 0 1 2 3");
  }
}

TEST(Partition, AnEndThatOnlyAddsToTheTransfersGoesBackToTheCpu) {
  TestGraph g;
  TensorId x = g.input({100});
  for (int i = 0; i < 4; ++i) x = g.declare_one(Op::kExp, {x});
  g.outputs = {g.declare_one(Op::kTile, {x, g.integers({100})})};
  EXPECT_EQ(partitions_of(g, with_fallback(FakeAccelerator(0, 3))),
            "fake 0 1 2 3; nnapi-reference 4");
}

TEST(Partition, ANamedDeviceTakesAllThatItCanWhateverItCosts) {
  EXPECT_EQ(partitions_of(diamond(), with_fallback(FakeAccelerator(1e6), true)),
            "fake 0 2; nnapi-reference 1; fake 3");
}

TEST(Partition, AnOperationThatNoNamedDeviceTakesIsNamed) {
  const FakeAccelerator fake(0);
  const CompileOptions options{.devices = {&fake}, .devices_named = true};
  const Status status = Program::compile(model_of(diamond()), options).status();
  EXPECT_EQ(status.code(), Code::kUnsupported);
  EXPECT_TRUE(status.message().starts_with("fake cannot run operation 1 (TANH)"));
  const std::vector<Refusal> refusals =
      must(Program::forecast(model_of(diamond()), options)).orphans;
  ASSERT_EQ(refusals.size(), 1U);
  EXPECT_EQ(refusals[0].operation, 1);
}

TEST(Partition, RegionsOfRandomGraphsHoldEachNodeOnceAfterItsProducers) {
  std::mt19937 random(3);
  const FakeAccelerator fake(300);
  for (int round = 0; round < 100; ++round) {
    TestGraph g;
    g.input({4});
    const auto any = [&] { return static_cast<TensorId>(random() % g.tensors.size()); };
    for (int i = 0; i < 30; ++i) {
      g.outputs = {random() % 3 == 0 ? g.apply_one(Op::kTanh, {any()})
                                     : g.apply_one(Op::kAdd, {any(), any()})};
    }
    std::vector<Node> unordered = g.nodes;
    const Partitioning result = partition(g, Topology(g), with_fallback(fake));
    g.nodes.clear();
    for (const Region& region : result.regions) {
      for (const int index : region.nodes) {
        EXPECT_TRUE(region.device != &fake || unordered[index].op != Op::kTanh);
        g.nodes.push_back(unordered[index]);
      }
    }
    ASSERT_EQ(g.nodes.size(), unordered.size());
    must(validate_structure(g));
  }
}

TEST(Report, FoldedFusedAndDeadOperationsEachStandInOnePartition) {
  TestGraph g;
  const TensorId x = g.input({100});
  const TensorId folded = g.declare_one(Op::kExp, {g.floats({1}, {2})});
  const TensorId sum = g.declare_one(Op::kAdd, {g.declare_one(Op::kTanh, {x}), folded});
  g.outputs = {g.declare_one(Op::kRelu, {sum})};
  g.declare_one(Op::kNeg, {sum});
  EXPECT_EQ(partitions_of(g, with_fallback(FakeAccelerator(0))), "nnapi-reference 1; fake 0 2 3 4");
}

TEST(Report, GivesMultiplyAddsAndKeepsReasonsAsText) {
  TestGraph g;
  const TensorId weights = g.floats({2, 3}, {1, 2, 3, 4, 5, 6});
  g.outputs = {
      g.declare_one(Op::kTanh, {g.declare_one(Op::kFullyConnected, {g.input({5, 3}), weights})})};
  const FakeAccelerator fake(0);
  const auto program = must(Program::compile(model_of(g), with_fallback(fake)));
  const std::string json = to_json(program->report());
  EXPECT_NE(json.find(R"({"device":"fake","macs":30,"operations":[0],)"), std::string::npos)
      << json;
  EXPECT_NE(json.find(R"("operation":1,"reason":"no \"table\"\n")"), std::string::npos) << json;
  const std::string table = to_table(program->report());
  EXPECT_EQ(std::count(table.begin(), table.end(), '\n'), 4) << table;
}

// The TANH cuts the diamond in two. Each tensor has 400 bytes, and each node takes a nanosecond.
TEST(Report, GivesEachPartitionsEstimateAndCopies) {
  const FakeAccelerator fake(5000, 2);
  const auto program = must(Program::compile(model_of(diamond()), with_fallback(fake, true)));
  const std::string json = to_json(program->report());
  for (const char* partition : {R"([0,2],"estimate_ns":7402,"bytes_in":400,"bytes_out":800})",
                                R"([3],"estimate_ns":7401,"bytes_in":800,"bytes_out":400})",
                                R"("bytes_in":0,"bytes_out":0})"}) {
    EXPECT_NE(json.find(partition), std::string::npos) << json;
  }
}

TEST(Report, MultiplyAddsDoNotOverflow) {
  TestGraph g;
  const TensorId x = g.input({1, 1 << 15, 1 << 14, 1});
  // Each has 2^58 of them.
  for (int i = 0; i < 32; ++i) g.apply_one(Op::kConv2d, {x, x}, Convolution{{Padding::kSame}});
  EXPECT_GT(tally_of(g).macs, int64_t{1} << 48);
}

TEST(Report, IsProvisionalWhileShapesAreUnknown) {
  const FakeAccelerator fake(0);
  for (const int32_t size : {100, Shape::kUnknown}) {
    const auto program = must(Program::compile(model_of(diamond({size})), with_fallback(fake)));
    EXPECT_EQ(program->report().entry.provisional, size == Shape::kUnknown);
  }
}

TEST(Report, AFileThatCannotBeWrittenIsNamed) {
  const std::string path = testing::TempDir() + "no such folder/report";
  EXPECT_NE(write_report({}, path).message().find(path), std::string::npos);
}

TEST(Program, PrepareGivesTheOutputShapesOrTheirFault) {
  TestGraph g;
  g.outputs = {g.declare_one(Op::kAdd, {g.input(Shape::unranked()), g.input(Shape::unranked())})};
  const auto program = must(Program::compile(model_of(g), must(options_from({}))));
  EXPECT_EQ(must(program->prepare(std::vector<Shape>{{2, 1}, {3}})), (std::vector<Shape>{{2, 3}}));
  EXPECT_EQ(program->prepare(std::vector<Shape>{{2}, {3}}).status().message(),
            "operation 0 (ADD): shapes [2] and [3] do not broadcast");
}

}  // namespace
}  // namespace linnet
