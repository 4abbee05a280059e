// SPDX-License-Identifier: Apache-2.0

// Tests of the placement report, and of cancellation and deadlines.

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "runtime/base/buffer.h"
#include "runtime/exec/session.h"
#include "runtime/plan/test_graph.h"

namespace linnet {
namespace {

TEST(Interruption, EndsAPartitionWithinALayer) {
  constexpr size_t kLayers = 8;
  TestGraph g;
  TensorId x = g.input({4, 4});
  // A transpose needs all of its input, so no two of these run as one.
  for (size_t i = 0; i < kLayers; ++i) {
    x = g.apply_one(Op::kSoftmax, {g.apply_one(Op::kTranspose, {x, g.integers({1, 0})})});
  }
  g.outputs = {x};
  const std::atomic<bool> cancelled = true;
  const Settings settings{.threads = 1};
  for (const char* name : {"linnet-cpu", "nnapi-reference"}) {
    const auto executable = must(must(find_device(name))->compile(g, {settings}));
    const auto instance = must(executable->instantiate());
    const Buffer workspace(executable->workspace_bytes());
    float elements[2][16] = {};
    const Value input{elements[0], 0, {4, 4}};
    Value output{elements[1], sizeof elements[1], {4, 4}};
    const auto layers_run = [&](const Interruption& interruption, bool finishes) {
      std::vector<LayerTime> profile;
      const Status status = instance->run(
          {std::array{&input}, std::array{&output}, workspace.data(), &profile, &interruption});
      EXPECT_EQ(status.code(), finishes ? Code::kOk : Code::kDeadline) << name;
      return profile.size();
    };
    EXPECT_LE(layers_run({.cancelled = &cancelled}, false), 1U) << name;
    EXPECT_LE(layers_run({.deadline = std::chrono::steady_clock::time_point()}, false), 1U) << name;
    EXPECT_GE(layers_run({}, true), kLayers) << name;
  }
}

// Takes NEG, and leaves the work to the reference device.
class Negator final : public Device {
 public:
  const DeviceInfo& info() const override { return info_; }
  Result<double> estimate(const Graph& /*graph*/, const Node& node) const override {
    if (node.op != Op::kNeg) return unsupported("it only negates");
    return 0.0;
  }
  Result<std::unique_ptr<Executable>> compile(Graph partition,
                                              const CompileContext& context) const override {
    if (is_broken) return error(Code::kFailed, "its compiler is broken");
    return reference_device().compile(std::move(partition), context);
  }

  bool is_broken = false;

 private:
  DeviceInfo info_{"negator", "1", DeviceKind::kAccelerator};
};

class Reports : public testing::Test {
 protected:
  ~Reports() override { std::filesystem::remove(path_); }

  Session compile(const Graph& graph) const {
    CompileOptions options{.settings = {.threads = 1}, .devices = {&negator_, &reference_device()}};
    options.settings.report = path_;
    return Session(must(Program::compile(std::make_shared<Model>(Model{{graph}}), options)));
  }
  bool last_line_has(std::string_view words) const {
    std::ifstream file(path_);
    std::string last;
    for (std::string line; std::getline(file, line);) last = line;
    return last.find(words) != std::string::npos;
  }

  Negator negator_;
  const std::string path_ = cat(testing::TempDir(), "linnet-report-", getpid());
};

TestGraph negation() {
  TestGraph g;
  g.outputs = {g.declare_one(Op::kNeg, {g.input({100})})};
  return g;
}

TEST_F(Reports, CountHowOftenAnAcceleratorCompilesAgain) {
  Session session = compile(negation());
  const auto run = [&](int32_t length) {
    std::vector<float> x(length);
    Value output;
    must(session.run(std::array{Value{x.data(), 0, {length}}}, {&output, 1}));
  };
  run(100);
  EXPECT_TRUE(last_line_has(R"("device":"negator")"));
  EXPECT_FALSE(last_line_has("recompilations"));
  setenv("LINNET_LOG", "info", 1);
  testing::internal::CaptureStderr();
  for (const int32_t length : {200, 100, 300, 200}) run(length);
  const std::string log = testing::internal::GetCapturedStderr();
  unsetenv("LINNET_LOG");
  EXPECT_NE(log.find("negator has compiled again for new shapes (2 so far)"), std::string::npos)
      << log;
  EXPECT_TRUE(last_line_has(R"("recompilations":2)"));
}

TEST_F(Reports, ListAnOperationWithTheReferenceIfAnyPartOfItRunsThere) {
  TestGraph g = negation();
  g.outputs = {g.declare_one(Op::kNeg, {g.declare_one(Op::kTanh, g.outputs)})};
  for (Node& node : g.nodes) node.origin = 0;
  compile(g);
  EXPECT_TRUE(last_line_has(R"({"device":"nnapi-reference","macs":0,"operations":[0],)"));
  EXPECT_TRUE(last_line_has("it only negates"));
}

TEST_F(Reports, ShowWhatFallsToTheReferenceAtCompilation) {
  negator_.is_broken = true;
  compile(negation());
  EXPECT_TRUE(last_line_has(R"([{"device":"nnapi-reference","macs":0,"operations":[0],)"));
  EXPECT_TRUE(last_line_has("its compiler is broken"));
}

}  // namespace
}  // namespace linnet
