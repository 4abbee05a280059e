// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/resolve.h"

#include "runtime/graph/topology.h"
#include "runtime/ops/shape_rule.h"
#include "runtime/plan/fold.h"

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

// Resolves nodes one at a time, in topological order; see `resolve`.
class Resolver {
 public:
  Resolver(Graph& graph, const Folding& folding)
      : graph_(graph), may_defer_(folding.may_defer), folder_(graph, folding.weights) {}

  // Resolves a node, and appends to the graph what is left to run: nothing if it was folded, and
  // transposes too if it was NCHW.
  Status append(Node&& node) {
    if (node.late_decoder != nullptr) {
      LINNET_TRY((*node.late_decoder)(graph_, node).within(describe(node)));
      node.late_decoder = nullptr;
      node.parameters.clear();
    }
    if (node.channels_first) return append_between_transposes(std::move(node));
    if (!has_trait(node, kRunByRuntime)) {
      LINNET_TRY(infer_shapes(graph_, node));
      if (has_only_empty_outputs(graph_, node)) {
        for (const TensorId id : node.outputs) graph_.tensors[id].data = allocate_constant(0);
        return {};
      }
      if (has_trait(node, kReadsOnlyShape) ||
          (reads_only_constants(graph_, node) && !defers(node))) {
        return folder_.fold(node);
      }
    }
    graph_.nodes.push_back(std::move(node));
    return {};
  }

 private:
  bool defers(const Node& node) const {
    constexpr int64_t kMostFoldedElements = 16;
    const TensorId id = node.outputs[0];
    return may_defer_ != nullptr && id < std::ssize(*may_defer_) && (*may_defer_)[id] &&
           graph_.tensors[id].shape.elements() > kMostFoldedElements;
  }

  TensorId add_channels_last_twin(TensorId id) {
    const Tensor& tensor = graph_.tensors[id];
    return graph_.add({.type = tensor.type, .quantization = tensor.quantization});
  }

  Status append_transpose(TensorId from, std::span<const int32_t> order, TensorId to) {
    const TensorId permutation = graph_.add(int32_vector(order));
    return append({.op = Op::kTranspose, .inputs = {from, permutation}, .outputs = {to}});
  }

  Status append_between_transposes(Node node) {
    const OpRow& row = row_of(node.op);
    node.channels_first = false;
    for (size_t i = 0; (row.image_inputs >> i) != 0; ++i) {
      if ((row.image_inputs >> i & 1) == 0) continue;
      const Shape shape = graph_.input_of(node, i).shape;
      LINNET_CHECK(shape.rank() == 4, describe(node), ": input ", i, " has shape ", shape,
                   ", but needs rank 4");
      const TensorId twin = add_channels_last_twin(node.inputs[i]);
      LINNET_TRY(append_transpose(std::exchange(node.inputs[i], twin), kToChannelsLast, twin));
    }
    std::vector<std::pair<TensorId, TensorId>> twins;
    for (size_t i = 0; (row.image_outputs >> i) != 0; ++i) {
      if ((row.image_outputs >> i & 1) == 0) continue;
      const TensorId twin = add_channels_last_twin(node.outputs[i]);
      twins.emplace_back(twin, std::exchange(node.outputs[i], twin));
    }
    const std::string name = describe(node);
    LINNET_TRY(append(std::move(node)));
    for (const auto& [twin, original] : twins) {
      LINNET_TRY(append_transpose(twin, kToChannelsFirst, original).within(name));
    }
    return {};
  }

  Graph& graph_;
  const std::vector<bool>* may_defer_;
  ConstantFolder folder_;
};

bool reads_as_weights_only(const Node& reader, TensorId id) {
  const bool packs_weights = reader.op == Op::kConv2d || reader.op == Op::kDepthwiseConv2d ||
                             reader.op == Op::kFullyConnected ||
                             reader.op == Op::kTransposeConv2d || reader.op == Op::kBatchMatmul ||
                             reader.op == Op::kEmbeddingLookup;
  return reader.op == Op::kGather || (packs_weights && reader.inputs[0] != id);
}

// Kernels widen float16 weights as they use them, so a float32 copy would be wasted.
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

// A GATHER from a table that has stayed float16 picks its rows first, and then widens them.
void append_widening_gather(Graph& graph, Node gather) {
  const TensorId halves = graph.add({.type = DType::kFloat16});
  const TensorId floats = std::exchange(gather.outputs[0], halves);
  const int32_t origin = gather.origin;
  graph.nodes.push_back(std::move(gather));
  graph.nodes.push_back(
      {.op = Op::kCast, .inputs = {halves}, .outputs = {floats}, .origin = origin});
}

}  // namespace

void fold_constants(Graph& graph, const Folding& folding) {
  const auto folds = [&](const Node& node) { return reads_only_constants(graph, node); };
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(), folds)) return;
  const Topology topology(graph);
  Resolver resolver(graph, folding);
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  graph.nodes.reserve(nodes.size());
  for (Node& node : nodes) {
    if (node.op == Op::kGather && graph.input_of(node, 0).type != graph.output_of(node).type) {
      append_widening_gather(graph, std::move(node));
      continue;
    }
    if (folds(node)) {
      if (can_stay_float16(graph, nodes, topology, node)) {
        graph.tensors[node.outputs[0]] = graph.input_of(node, 0);
        continue;
      }
      if (resolver.append(Node(node)).ok()) continue;
    }
    graph.nodes.push_back(std::move(node));
  }
}

Status resolve(Graph& graph, const Folding& folding) {
  Resolver resolver(graph, folding);
  std::vector<Node> nodes = std::exchange(graph.nodes, {});
  graph.nodes.reserve(nodes.size());
  for (Node& node : nodes) LINNET_TRY(resolver.append(std::move(node)));
  return {};
}

bool is_resolvable(const Graph& graph, const Node& node) {
  bool is_known = !has_trait(node, kRunByRuntime);
  for_each_read(node, [&](TensorId id) { is_known &= graph.tensors[id].shape.is_static(); });
  for_each_shape_input(node, [&](TensorId id) { is_known &= graph.tensors[id].is_constant(); });
  return is_known;
}

Result<std::vector<Node>> resolve_node(Graph& graph, Node node) {
  std::vector<Node> others = std::exchange(graph.nodes, {});
  const Status status = Resolver(graph, {}).append(std::move(node));
  std::swap(others, graph.nodes);
  LINNET_TRY(status);
  return others;
}

}  // namespace linnet
