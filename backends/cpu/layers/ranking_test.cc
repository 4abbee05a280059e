// SPDX-License-Identifier: Apache-2.0

#include <cmath>

#include "backends/cpu/test_harness.h"

namespace linnet::cpu {
namespace {

Tensor floats(RandomGraph& graph, const Shape& shape, const std::function<float()>& draw) {
  Tensor tensor = graph.filled({}, shape);
  std::generate_n(const_cast<float*>(tensor.values<float>()), shape.elements(), draw);
  return tensor;
}

TEST(CpuRanking, TopKSettlesTiesAndNans) {
  for (uint32_t seed = 0; seed < 100; ++seed) {
    RandomGraph graph(seed);
    const Shape shape{graph.between(1, 5), graph.pick({1, 7, 40, 300})};
    const DType type = graph.pick({DType::kFloat32, DType::kFloat32, DType::kFloat16, DType::kInt8,
                                   DType::kUInt8, DType::kInt16, DType::kInt32});
    const Tensor encoding = graph.encoding(type);
    const auto special = [&] {
      return graph.pick({0.F, -0.F, 1.F, -1.F, INFINITY, -INFINITY, NAN});
    };
    const TensorId x = type == DType::kFloat32 && graph.chance(50)
                           ? graph.input(floats(graph, shape, special))
                           : graph.input(encoding, shape);
    const int k = graph.between(1, graph.chance(50) ? shape[1] : std::min(shape[1], 5));
    const TensorId y = graph.add_with_outputs(Op::kTopKV2, {x, graph.integers({k})},
                                              {encoding, {DType::kInt32}}, TopK{graph.chance(50)});
    ASSERT_TRUE(graph.agrees({y, y + 1}, 0, 0));
  }
}

TensorId add_suppression(RandomGraph& graph, std::optional<float> sigma) {
  const int boxes = graph.pick({1, 9, 120});
  const bool has_ties = graph.chance(30);
  const auto score = [&] {
    return has_ties ? graph.pick({-0.5F, 0.F, 0.25F, 0.5F, NAN}) : graph.between(-1.F, 1.F);
  };
  std::vector inputs = {graph.input({}, {boxes, 4}), graph.input(floats(graph, {boxes}, score)),
                        graph.integers({graph.pick({1, 10, 200})}),
                        graph.scalar(graph.pick({0.F, 0.3F, 1.F})),
                        graph.scalar(graph.pick({-INFINITY, -0.3F, 0.F, 0.4F}))};
  std::vector<Tensor> outputs = {{DType::kInt32}, {DType::kInt32}};
  if (sigma) {
    inputs.push_back(graph.input(floats(graph, {1}, [&] { return *sigma; })));
    outputs.insert(outputs.begin() + 1, Tensor());
  }
  return graph.add_with_outputs(Op::kNonMaxSuppression, inputs, outputs, {});
}

TEST(CpuRanking, NonMaxSuppression) {
  for (uint32_t seed = 0; seed < 150; ++seed) {
    RandomGraph graph(seed);
    if (seed % 3 == 0) {
      const TensorId y = add_suppression(graph, std::nullopt);
      ASSERT_TRUE(graph.agrees({y, y + 1}, 0, 0));
    } else {
      const TensorId y = add_suppression(graph, graph.pick({0.F, 0.05F, 0.5F}));
      ASSERT_TRUE(graph.agrees({y, y + 1, y + 2}, 0, 0));
    }
  }
  RandomGraph graph(0);
  EXPECT_TRUE(graph.fails_at_execution(add_suppression(graph, -1), "sigma -1 is negative"));
}

}  // namespace
}  // namespace linnet::cpu
