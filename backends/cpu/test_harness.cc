// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/test_harness.h"

#include "backends/cpu/builder.h"
#include "backends/cpu/device.h"
#include "backends/cpu/target.h"
#include "runtime/base/buffer.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/shape_rule.h"
#include "runtime/plan/passes.h"

namespace linnet::cpu {
namespace {

// Compiles and runs the graph on linnet-cpu. Each output buffer ends at a protected page.
Result<std::vector<Tensor>> run_tuned(const Graph& graph, const std::vector<Tensor>& inputs,
                                      const Settings& settings, bool is_relaxed = false) {
  for (const Node& node : graph.nodes) LINNET_TRY(device().estimate(graph, node).status());
  LINNET_ASSIGN(const auto executable,
                device().compile(graph, {.settings = settings, .relaxed = is_relaxed}));
  LINNET_CHECK(executable->workspace_bytes() < 256 << 20, "the workspace is out of all proportion");
  const Buffer workspace(executable->workspace_bytes());
  std::memset(workspace.data(), 0xff, workspace.size());  // NaNs, so that stray reads show.
  LINNET_ASSIGN(const auto instance, executable->instantiate());
  std::vector<Tensor> results;
  for (const TensorId id : graph.outputs) {
    results.push_back(graph.tensors[id]);
    results.back().data = guarded(results.back().bytes());
  }
  std::vector<Value> values;
  std::vector<Value*> addresses;
  for (const auto* side : {&inputs, &std::as_const(results)}) {
    for (const Tensor& tensor : *side) {
      values.push_back({const_cast<void*>(tensor.data.get()), tensor.bytes(), tensor.shape});
    }
  }
  for (Value& value : values) addresses.push_back(&value);
  const std::span all(addresses);
  // Twice, since a run must not depend on what the last one left behind.
  for (int run = 0; run < 2; ++run) {
    LINNET_TRY(
        instance->run({all.first(inputs.size()), all.subspan(inputs.size()), workspace.data()}));
  }
  return results;
}

Status check_isa(const Graph& graph, const std::vector<Tensor>& inputs,
                 const std::vector<Tensor>& expected, const std::string& isa, int lsbs,
                 double tolerance, bool is_relaxed = false) {
  LINNET_ASSIGN(const auto alone, run_tuned(graph, inputs, {.threads = 1, .isa = isa}, is_relaxed));
  LINNET_ASSIGN(const auto shared,
                run_tuned(graph, inputs, {.threads = 3, .isa = isa}, is_relaxed));
  for (size_t i = 0; i < expected.size(); ++i) {
    LINNET_TRY(compare(expected[i], alone[i], lsbs, tolerance).within(cat("output ", i)));
    LINNET_TRY(compare(alone[i], shared[i], 0, 0).within("three threads against one"));
  }
  return {};
}

// Runs the graph with every tensor as an output, and checks each node against the reference on the
// tuned inputs. The fused graph must then give the same result.
Status check_each_layer(const Graph& graph, const std::vector<Tensor>& inputs,
                        const std::string& isa, double tolerance) {
  Graph exposed = graph;
  exposed.outputs.clear();
  for (const Node& node : graph.nodes) {
    exposed.outputs.insert(exposed.outputs.end(), node.outputs.begin(), node.outputs.end());
  }
  LINNET_ASSIGN(const auto results, run_tuned(exposed, inputs, {.threads = 1, .isa = isa}));
  std::vector<Tensor> known = graph.tensors;
  for (size_t i = 0; i < inputs.size(); ++i) known[graph.inputs[i]] = inputs[i];
  for (size_t i = 0; i < results.size(); ++i) known[exposed.outputs[i]] = results[i];
  for (const Node& node : graph.nodes) {
    LINNET_ASSIGN(const auto expected, reference_results(node, known));
    for (size_t i = 0; i < expected.size(); ++i) {
      LINNET_TRY(compare(expected[i], known[node.outputs[i]], 1, tolerance).within(describe(node)));
    }
  }
  return check_isa(graph, inputs, {known[graph.outputs[0]]}, isa, 0, tolerance);
}

}  // namespace

Tensor RandomGraph::encoding(DType type, float scale) {
  Tensor tensor{.type = type};
  if (!is_8_bit(type)) return tensor;
  const int offset = chance(25) ? pick({0, 255}) : between(96, 160);
  tensor.quantization = {scale * between(0.5F, 2.F),
                         static_cast<int32_t>(range_of(type).min) + offset};
  return tensor;
}

Tensor RandomGraph::filled(Tensor encoding, const Shape& shape) {
  encoding.shape = shape;
  const std::shared_ptr<void> data = guarded(encoding.bytes());
  const IntegerRange range = range_of(encoding.type);
  const uint32_t extremes_in_four = pick({0, 0, 1, 4});
  for (int64_t i = 0, count = shape.elements(); i < count; ++i) {
    const auto bits = static_cast<uint32_t>(random_());
    if (is_float(encoding.type)) {
      store_real(encoding, data.get(), i, bits * 0x1p-31 - 1);
    } else if (!is_8_bit(encoding.type)) {
      store_integer(encoding.type, data.get(), i, static_cast<int>(bits % 2001) - 1000);
    } else if (bits >> 30 < extremes_in_four) {
      store_integer(encoding.type, data.get(), i, (bits & 1) != 0 ? range.min : range.max);
    } else {
      store_integer(encoding.type, data.get(), i, bits);
    }
  }
  encoding.data = data;
  return encoding;
}

TensorId RandomGraph::input(Tensor contents) {
  inputs_.push_back(contents);
  contents.data = nullptr;
  return graph_.inputs.emplace_back(graph_.add(std::move(contents)));
}

TensorId RandomGraph::add_with_outputs(Op op, std::vector<TensorId> inputs,
                                       const std::vector<Tensor>& encodings,
                                       const Attributes& attributes) {
  Node node{op, std::move(inputs), {}, attributes, static_cast<int32_t>(graph_.nodes.size())};
  for (const Tensor& output_encoding : encodings) {
    node.outputs.push_back(
        graph_.add({.type = output_encoding.type, .quantization = output_encoding.quantization}));
  }
  if (status_.ok()) status_ = check_signature(graph_, node);
  if (status_.ok()) status_ = infer_shapes(graph_, node);
  return graph_.nodes.emplace_back(std::move(node)).outputs[0];
}

Graph RandomGraph::graph_for(std::vector<TensorId> outputs) const {
  Graph graph = graph_;
  graph.outputs = std::move(outputs);
  remove_dead_nodes(graph);
  return graph;
}

Result<std::vector<Tensor>> RandomGraph::run_reference(const Graph& graph) const {
  LINNET_TRY(status_);
  std::vector<const void*> data;
  for (const Tensor& input : inputs_) data.push_back(input.data.get());
  return evaluate(reference_device(), graph, data, {});
}

testing::AssertionResult RandomGraph::agrees(const std::vector<TensorId>& outputs, int lsbs,
                                             double tolerance) {
  const Graph graph = graph_for(outputs);
  const Status status = [&]() -> Status {
    LINNET_ASSIGN(const auto expected, run_reference(graph));
    for (const std::string& isa : available_isas()) {
      LINNET_TRY(check_isa(graph, inputs_, expected, isa, lsbs, tolerance, is_relaxed).within(isa));
    }
    return {};
  }();
  return verdict(graph, status);
}

testing::AssertionResult RandomGraph::agrees_layer_by_layer(TensorId output, double tolerance) {
  const Graph graph = graph_for({output});
  Status status = status_;
  for (const std::string& isa : available_isas()) {
    if (status.ok()) status = check_each_layer(graph, inputs_, isa, tolerance).within(isa);
  }
  return verdict(graph, status);
}

testing::AssertionResult RandomGraph::has_layers(const std::vector<TensorId>& outputs,
                                                 std::string_view name, int count) {
  const Graph graph = graph_for(outputs);
  if (!status_.ok()) return verdict(graph, status_);
  const Network network = Builder::build(graph, *select_target({}, is_relaxed), {});
  const auto found =
      std::ranges::count_if(network.layers, [&](const auto& layer) { return layer->name == name; });
  return verdict(graph, found == count ? Status() : invalid(found, " layers are named ", name));
}

testing::AssertionResult RandomGraph::reference_gives(TensorId output,
                                                      const std::vector<float>& values) {
  const Graph graph = graph_for({output});
  const Status status = [&]() -> Status {
    LINNET_ASSIGN(const auto results, run_reference(graph));
    const Tensor& y = results[0];
    LINNET_CHECK(y.shape.elements() == std::ssize(values), "the shape is ", y.shape);
    std::vector<float> reals(values.size());
    for (int64_t i = 0; i < std::ssize(reals); ++i)
      reals[i] = static_cast<float>(load_real(y, y.data.get(), i));
    return compare(constant_tensor(DType::kFloat32, y.shape, values.data()),
                   constant_tensor(DType::kFloat32, y.shape, reals.data()), 0, 1e-6);
  }();
  return verdict(graph, status);
}

testing::AssertionResult RandomGraph::fails_at_execution(TensorId output, std::string_view cause) {
  Graph graph = graph_;
  graph.outputs = {output};
  const std::string message = run_tuned(graph, inputs_, {.threads = 3}).status().message();
  const bool names_cause = message.find(cause) != std::string::npos;
  return verdict(graph, names_cause ? status_ : invalid("the outcome is '", message, "'"));
}

testing::AssertionResult RandomGraph::verdict(const Graph& graph, const Status& status) const {
  if (status.ok()) return testing::AssertionSuccess();
  return testing::AssertionFailure() << cat("seed ", seed_, ": ", status.message(), listing(graph));
}

}  // namespace linnet::cpu
