// SPDX-License-Identifier: Apache-2.0

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "backends/cpu/target.h"
#include "runtime/base/buffer.h"
#include "runtime/base/weight_store.h"
#include "runtime/plan/test_graph.h"

namespace linnet {
namespace {

TEST(Precompute, LayersWithTheSameWeightsPackThemOnce) {
  std::mt19937 random(1);
  const Tensor weights = random_constant({DType::kFloat32, {256, 256}}, random);
  TestGraph g;
  g.outputs = {g.input({1, 256})};
  for (int step = 0; step < 8; ++step) {
    g.outputs = {g.apply_one(Op::kFullyConnected, {g.outputs[0], g.add(weights)})};
  }
  const Device& cpu = *must(find_device("linnet-cpu"));
  const Settings settings{.threads = 1};
  WeightStore store;
  const auto first = must(cpu.compile(g, {.settings = settings, .weights = &store}));
  const auto second = must(cpu.compile(g, {.settings = settings, .weights = &store}));
  EXPECT_GT(first->footprint(), weights.bytes());
  EXPECT_LT(first->footprint(), 2 * weights.bytes());
  EXPECT_LT(second->footprint(), weights.bytes() / 4);
}

namespace fs = std::filesystem;

// One layer whose weights are all equal, so that each output is the weight times the depth.
class WeightCache : public testing::Test {
 protected:
  static constexpr int kSide = 600;

  ~WeightCache() override { fs::remove_all(settings_.cache_dir); }

  // Compiles as a new process would, and tells whether the weights were mapped.
  bool maps(float weight, int side = kSide) {
    std::vector<float> x(side, 1);
    std::vector<float> y(side);
    TestGraph g;
    const TensorId weights = g.add(
        constant_tensor(DType::kFloat32, {side, side}, std::vector(side * side, weight).data()));
    g.outputs = {g.apply_one(Op::kFullyConnected, {g.input({1, side}), weights})};
    g.tensors[g.outputs[0]].shape = {1, side};
    WeightStore store;
    const auto executable = must(
        must(find_device("linnet-cpu"))->compile(g, {.settings = settings_, .weights = &store}));
    const Buffer workspace(executable->workspace_bytes());
    Value values[] = {{x.data(), 4 * x.size(), {1, side}}, {y.data(), 4 * y.size(), {1, side}}};
    Value* const operands[] = {&values[0], &values[1]};
    EXPECT_TRUE(must(executable->instantiate())
                    ->run({{operands, 1}, {operands + 1, 1}, workspace.data()})
                    .ok());
    EXPECT_EQ(y, std::vector(side, weight * static_cast<float>(side)));
    std::ifstream mappings("/proc/self/maps");
    return std::string(std::istreambuf_iterator<char>(mappings), {}).find(settings_.cache_dir) !=
           std::string::npos;
  }
  fs::path first_file() const { return *fs::directory_iterator(settings_.cache_dir); }

  Settings settings_{.threads = 1,
                     .cache_dir = cat(testing::TempDir(), "linnet-weights-", getpid())};
};

TEST_F(WeightCache, ALaterStartMapsWhatFitsIt) {
  for (const bool is_warm : {false, true}) {
    for (const std::string& isa : cpu::available_isas()) {
      settings_.isa = isa;
      EXPECT_EQ(maps(1), is_warm) << isa;
      EXPECT_EQ(maps(2), is_warm) << isa;
    }
    settings_.threads = 2;
  }
}

TEST_F(WeightCache, ACutOrDamagedEntryIsRebuilt) {
  EXPECT_FALSE(maps(1));
  const auto size = static_cast<std::streamoff>(fs::file_size(first_file()));
  for (const std::streamoff position : {std::streamoff{4}, size / 2, size - 1}) {
    std::fstream(first_file()).seekp(position).put('\x55');
    EXPECT_FALSE(maps(1));
    EXPECT_TRUE(maps(1));
    fs::resize_file(first_file(), position);
    EXPECT_FALSE(maps(1));
    EXPECT_TRUE(maps(1));
  }
}

TEST_F(WeightCache, FewWeightsLeaveNoFile) {
  EXPECT_FALSE(maps(1, 100));
  EXPECT_FALSE(fs::exists(settings_.cache_dir));
}

}  // namespace
}  // namespace linnet
