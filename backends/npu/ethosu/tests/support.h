// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <gtest/gtest.h>

#include "backends/npu/ethosu/compiler.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/op.h"
#include "runtime/plan/test_graph.h"

namespace linnet::ethosu {

constexpr Window kSame{Padding::kSame};
// The simulated NPU's SRAM.
constexpr uint32_t kSramBytes = 96 * 1024;

inline const Device& npu_device() { return *must(linnet::find_device("linnet-ethos-u65")); }

inline npu::Binary compile_graph(const Graph& graph, const Target& target = {kSramBytes}) {
  std::vector<npu::NpuLayer> layers;
  layers.reserve(graph.nodes.size());
  for (const Node& node : graph.nodes) layers.push_back(must(npu::describe_layer(graph, node)));
  return must(compile(graph, layers, target));
}

// On random inputs, the outputs are at most `lsbs` from the reference device's.
inline void expect_within(int lsbs, const Graph& graph, const Device& device = npu_device()) {
  std::mt19937 random(1);
  std::vector<Tensor> inputs;
  std::vector<const void*> addresses;
  for (const TensorId id : graph.inputs) {
    inputs.push_back(npu::with_random_bytes(graph.tensors[id], random));
    addresses.push_back(inputs.back().data.get());
  }
  const std::vector<Tensor> actual = must(evaluate(device, graph, addresses, {}));
  const std::vector<Tensor> expected = run_on_reference(graph, inputs);
  for (size_t i = 0; i < expected.size(); ++i) {
    const Tensor& y = expected[i];
    for (int64_t j = 0; j < y.shape.elements(); ++j) {
      ASSERT_LE(std::abs(load_integer(y.type, actual[i].data.get(), j) -
                         load_integer(y.type, y.data.get(), j)),
                lsbs)
          << "element " << j << " of " << to_string(y.shape);
    }
  }
}

inline void expect_exact(const Graph& graph) { expect_within(0, graph); }

}  // namespace linnet::ethosu
