#include "runtime/plan/resolve.h"

#include "runtime/device/device.h"
#include "runtime/graph/single_node.h"
#include "runtime/graph/topology.h"
#include "runtime/ops/shape_rule.h"

namespace linnet {
namespace {

constexpr int32_t kToChannelsLast[] = {0, 2, 3, 1};
constexpr int32_t kToChannelsFirst[] = {0, 3, 1, 2};

bool reads_only_constants(const Graph& graph, const Node& node) {
  bool constant = !has_trait(node, kStateful);
  for_each_read(node, [&](TensorId id) { constant = constant && graph.tensors[id].is_constant(); });
  return constant;
}

bool has_only_empty_outputs(const Graph& graph, const Node& node) {
  return std::all_of(node.outputs.begin(), node.outputs.end(),
                     [&](TensorId id) { return graph.tensors[id].shape.elements() == 0; });
}

Status fold(Graph& graph, const Node& node) {
  if (has_trait(node, kKeepsBytes)) {
    graph.tensors[node.outputs[0]].data = graph.input_of(node, 0).data;
    return {};
  }
  Graph single = graph_of_one(graph, node);
  single.inputs.clear();  // Only their shapes are read.
  LINNET_ASSIGN(std::vector<Tensor> results, evaluate(reference_device(), single, {}, {}));
  for (size_t i = 0; i < results.size(); ++i)
    graph.tensors[node.outputs[i]] = std::move(results[i]);
  return {};
}

TensorId add_channels_last_twin(Graph& graph, TensorId id) {
  const Tensor& tensor = graph.tensors[id];
  return graph.add({.type = tensor.type, .quantization = tensor.quantization});
}

Status append_resolved(Graph& graph, Node node);

Status append_transpose(Graph& graph, TensorId from, std::span<const int32_t> order, TensorId to) {
  const TensorId permutation = graph.add(int32_vector(order));
  return append_resolved(graph,
                         {.op = Op::kTranspose, .inputs = {from, permutation}, .outputs = {to}});
}

Status append_between_transposes(Graph& graph, Node node) {
  const OpRow& row = row_of(node.op);
  node.channels_first = false;
  for (size_t i = 0; (row.image_inputs >> i) != 0; ++i) {
    if ((row.image_inputs >> i & 1) == 0) continue;
    const Shape shape = graph.input_of(node, i).shape;
    LINNET_CHECK(shape.rank() == 4, describe(node), ": input ", i, " has shape ", shape,
                 ", but needs rank 4");
    const TensorId twin = add_channels_last_twin(graph, node.inputs[i]);
    LINNET_TRY(append_transpose(graph, std::exchange(node.inputs[i], twin), kToChannelsLast, twin));
  }
  std::vector<std::pair<TensorId, TensorId>> twins;
  for (size_t i = 0; (row.image_outputs >> i) != 0; ++i) {
    if ((row.image_outputs >> i & 1) == 0) continue;
    const TensorId twin = add_channels_last_twin(graph, node.outputs[i]);
    twins.emplace_back(twin, std::exchange(node.outputs[i], twin));
  }
  const std::string name = describe(node);
  LINNET_TRY(append_resolved(graph, std::move(node)));
  for (const auto& [twin, original] : twins) {
    LINNET_TRY(append_transpose(graph, twin, kToChannelsFirst, original).within(name));
  }
  return {};
}

// Appends the nodes that are left to run, which may be none.
Status append_resolved(Graph& graph, Node node) {
  if (node.late_decoder != nullptr) {
    LINNET_TRY((*node.late_decoder)(graph, node).within(describe(node)));
    node.late_decoder = nullptr;
    node.parameters.clear();
  }
  if (node.channels_first) return append_between_transposes(graph, std::move(node));
  if (!has_trait(node, kRunByRuntime)) {
    LINNET_TRY(infer_shapes(graph, node));
    if (has_only_empty_outputs(graph, node)) {
      for (const TensorId id : node.outputs) graph.tensors[id].data = allocate_constant(0);
      return {};
    }
    if (has_trait(node, kReadsOnlyShape) || reads_only_constants(graph, node)) {
      return fold(graph, node);
    }
  }
  graph.nodes.push_back(std::move(node));
  return {};
}

bool reads_as_weights_only(const Node& reader, TensorId id) {
  const bool packs_weights = reader.op == Op::kConv2d || reader.op == Op::kDepthwiseConv2d ||
                             reader.op == Op::kFullyConnected || reader.op == Op::kTransposeConv2d;
  return packs_weights && reader.inputs[0] != id;
}

// Kernels widen float16 weights as they pack them, so a float32 copy would be wasted.
bool can_stay_float16(const Graph& graph, const std::vector<Node>& nodes, const Topology& topology,
                      const Node& node) {
  if (node.op != Op::kDequantize || graph.input_of(node, 0).type != DType::kFloat16) return false;
  const TensorId id = node.outputs[0];
  const std::span<const int> readers = topology.readers(id);
  return !topology.is_output(id) &&
         graph.tensors[id].shape.is_compatible_with(graph.input_of(node, 0).shape) &&
         std::all_of(readers.begin(), readers.end(),
                     [&](int reader) { return reads_as_weights_only(nodes[reader], id); });
}

}  // namespace

void fold_constants(Graph& graph) {
  const Topology topology(graph);
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  graph.nodes.reserve(nodes.size());
  for (Node& node : nodes) {
    if (reads_only_constants(graph, node)) {
      if (can_stay_float16(graph, nodes, topology, node)) {
        graph.tensors[node.outputs[0]] = graph.input_of(node, 0);
        continue;
      }
      if (append_resolved(graph, node).ok()) continue;
    }
    graph.nodes.push_back(std::move(node));
  }
}

Status resolve(Graph& graph) {
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  graph.nodes.reserve(nodes.size());
  for (Node& node : nodes) LINNET_TRY(append_resolved(graph, std::move(node)));
  return {};
}

}  // namespace linnet
