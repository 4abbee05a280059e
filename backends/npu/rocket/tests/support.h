// SPDX-License-Identifier: Apache-2.0

// For the tests of the RK3588's backend, which run under nn-sim with either driver.
#pragma once

#include <gtest/gtest.h>

#include "backends/npu/rocket/program.h"
#include "runtime/graph/topology.h"
#include "runtime/ops/op.h"
#include "runtime/plan/test_graph.h"

namespace linnet::rocket {

using npu::TrialGraph;

inline constexpr Window kSame{Padding::kSame};
inline constexpr Convolution kPlain{kSame};

inline const Device& npu() { return *must(find_device("linnet-rk3588")); }

// For `rocket`, unless the features say otherwise.
inline Program compile_graph(const Graph& graph, const std::vector<Feature>& features = {
                                                     Feature::kFusedTables, Feature::kFusedSums}) {
  std::vector<npu::NpuLayer> layers;
  for (const Node& node : graph.nodes) layers.push_back(must(npu::describe_layer(graph, node)));
  const auto allows = [&](Feature each) { return std::ranges::count(features, each) != 0; };
  return must(compile_program(graph, layers, {!allows(Feature::kMultiCore), allows}));
}

// The field's value in each task that sets its register.
inline std::vector<uint32_t> values_of(const Program& program, const Field& field) {
  std::vector<uint32_t> values;
  for (const IndexRange& task : program.tasks) {
    const auto commands = std::span(program.commands).subspan(task.first, task.count);
    const auto found = std::find_if(commands.begin(), commands.end(),
                                    [&](const Command& c) { return c.address == field.address; });
    if (found != commands.end()) values.push_back((found->value & field.mask()) >> field.low);
  }
  return values;
}

inline size_t tasks_with(const Graph& graph, const Field& flag) {
  const std::vector<uint32_t> values = values_of(compile_graph(graph), flag);
  return std::count(values.begin(), values.end(), 1U);
}

inline Result<std::vector<Tensor>> run_on_npu(const Graph& graph,
                                              const std::vector<Tensor>& inputs) {
  std::vector<const void*> addresses;
  for (const Tensor& input : inputs) addresses.push_back(input.data.get());
  return evaluate(npu(), graph, addresses, {});
}

inline std::vector<Tensor> random_inputs(const Graph& graph) {
  std::mt19937 random(1);
  std::vector<Tensor> inputs;
  for (const TensorId id : graph.inputs) {
    inputs.push_back(npu::with_random_bytes(graph.tensors[id], random));
  }
  return inputs;
}

inline int64_t largest_difference(const std::vector<Tensor>& actual,
                                  const std::vector<Tensor>& expected) {
  int64_t lsbs = 0;
  for (size_t output = 0; output < actual.size(); ++output) {
    const Tensor& y = actual[output];
    for (int64_t i = 0; i < y.shape.elements(); ++i) {
      lsbs = std::max(lsbs, std::abs(load_integer(y.type, y.data.get(), i) -
                                     load_integer(y.type, expected[output].data.get(), i)));
    }
  }
  return lsbs;
}

// The largest difference from the reference device, in LSBs.
inline int64_t max_error(const Graph& graph) {
  for (const Node& node : graph.nodes) must(npu().estimate(graph, node));
  const std::vector<Tensor> inputs = random_inputs(graph);
  return largest_difference(must(run_on_npu(graph, inputs)), run_on_reference(graph, inputs));
}

inline Graph one_filter(Op op, const Shape& input, const Shape& weights,
                        const Attributes& attributes, bool per_channel = true) {
  TrialGraph g(per_channel ? DType::kInt8 : DType::kUInt8);
  return g.finish(g.filter(op, g.input(input), weights, attributes, per_channel));
}

inline Graph one_pool(Op op, const Shape& input, const Pool& pool, DType type = DType::kUInt8) {
  TrialGraph g(type);
  return g.finish(g.apply(op, {g.input(input)}, pool));
}

inline bool is_rknpu() {
  const char* driver = getenv("NN_SIM_DRIVER");
  return driver != nullptr && std::string_view(driver) == "rknpu";
}

// Without the task that writes the completion marker.
inline size_t task_count(const Graph& graph) { return compile_graph(graph).tasks.size() - 1; }

inline std::string refusal_of(const Graph& graph) {
  return npu().estimate(graph, graph.nodes.back()).status().message();
}

inline TensorId silu(TrialGraph& g, TensorId x) {
  const TensorId gate = g.apply(Op::kLogistic, {x}, {}, 1.0F / 256);
  g.graph().tensors[gate].quantization.zero_point = range_of(g.graph().tensors[x].type).min;
  return g.apply(Op::kMul, {x, gate}, {}, g.graph().tensors[x].quantization.scale);
}

// With a multiplier per channel, and a scale at which a SiLU bends.
inline TensorId convolve(TrialGraph& g, TensorId x, int32_t outputs, int32_t taps = 1,
                         Activation activation = Activation::kNone) {
  const int32_t inputs = g.graph().tensors[x].shape.back();
  const TensorId y =
      g.filter(Op::kConv2d, x, {outputs, taps, taps, inputs}, Convolution{kSame, activation}, true);
  float& scale = g.graph().tensors[y].quantization.scale;
  g.graph().tensors[g.graph().nodes.back().inputs[1]].quantization.multiply_scales(0.08F / scale);
  scale = 0.05F;
  return y;
}

// The largest difference of the graph's outputs from what its layers give when each runs alone.
inline int64_t max_error_vs_layers(const Graph& graph) {
  std::vector<Tensor> known = graph.tensors;
  const std::vector<Tensor> inputs = random_inputs(graph);
  for (size_t i = 0; i < inputs.size(); ++i) known[graph.inputs[i]] = inputs[i];
  const Topology topology(graph);
  for (int node = 0; node < std::ssize(graph.nodes); ++node) {
    const Excerpt layer = extract(graph, topology, {&node, 1});
    std::vector<Tensor> given;
    for (const TensorId id : layer.inputs) given.push_back(known[id]);
    const std::vector<Tensor> results = must(run_on_npu(layer.graph, given));
    EXPECT_LE(largest_difference(results, run_on_reference(layer.graph, given)), 1) << node;
    for (size_t i = 0; i < results.size(); ++i) known[layer.outputs[i]] = results[i];
  }
  std::vector<Tensor> expected;
  for (const TensorId id : graph.outputs) expected.push_back(known[id]);
  return largest_difference(must(run_on_npu(graph, inputs)), expected);
}

}  // namespace linnet::rocket
