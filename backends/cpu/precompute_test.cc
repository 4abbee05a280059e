#include <gtest/gtest.h>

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

}  // namespace
}  // namespace linnet
