// SPDX-License-Identifier: Apache-2.0

#include "runtime/graph/topology.h"

#include <memory_resource>
#include <numeric>
#include <queue>
#include <unordered_map>

namespace linnet {

Topology::Topology(const Graph& graph)
    : producer_(graph.tensors.size(), kNoNode),
      first_reader_(graph.tensors.size() + 1),
      is_output_(graph.tensors.size()) {
  for (const Node& node : graph.nodes) {
    for_each_read(node, [&](TensorId id) { ++first_reader_[id]; });
  }
  std::partial_sum(first_reader_.begin(), first_reader_.end(), first_reader_.begin());
  readers_.resize(first_reader_.back());
  for (int index = static_cast<int>(graph.nodes.size()) - 1; index >= 0; --index) {
    for_each_read(graph.nodes[index], [&](TensorId id) { readers_[--first_reader_[id]] = index; });
    for (const TensorId id : graph.nodes[index].outputs) producer_[id] = index;
  }
  for (const TensorId id : graph.outputs) is_output_[id] = true;
}

Status sort_nodes(Graph& graph) {
  const Topology topology(graph);
  std::vector<int> awaited(graph.nodes.size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    for_each_read(graph.nodes[index], [&](TensorId id) {
      if (topology.producer(id) != kNoNode) ++awaited[index];
    });
    if (awaited[index] == 0) ready.push(index);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const TensorId id : graph.nodes[order.back()].outputs) {
      if (topology.producer(id) != order.back()) continue;
      for (const int reader : topology.readers(id)) {
        if (--awaited[reader] == 0) ready.push(reader);
      }
    }
  }
  if (order.size() != graph.nodes.size()) {
    const auto stuck = std::find_if(awaited.begin(), awaited.end(), [](int n) { return n > 0; });
    return invalid("the graph has a cycle at or before operation ",
                   graph.nodes[stuck - awaited.begin()].origin);
  }
  std::vector<Node> sorted;
  sorted.reserve(order.size());
  for (const int index : order) sorted.push_back(std::move(graph.nodes[index]));
  graph.nodes = std::move(sorted);
  return {};
}

Status validate_structure(const Graph& graph) {
  std::vector<bool> defined(graph.tensors.size());
  const auto exists = [&](TensorId id) { return id >= 0 && id < std::ssize(graph.tensors); };
  const auto define = [&](TensorId id) -> Status {
    LINNET_CHECK(exists(id), "tensor ", id, " does not exist");
    LINNET_CHECK(!defined[id], "tensor ", id, " gets its value from two places");
    defined[id] = true;
    return {};
  };
  for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) {
    const Tensor& tensor = graph.tensors[id];
    if (const Status status = validate(tensor); !status.ok()) {
      return status.within(tensor.name.empty() ? cat("tensor ", id)
                                               : cat("tensor '", tensor.name, "'"));
    }
    defined[id] = tensor.is_constant();
  }
  for (const TensorId id : graph.inputs) LINNET_TRY(define(id));
  for (const Node& node : graph.nodes) {
    TensorId missing = kNoTensor;
    for_each_read(node, [&](TensorId id) {
      if (!exists(id) || !defined[id]) missing = id;
    });
    LINNET_CHECK(missing == kNoTensor, "operation ", node.origin, " reads tensor ", missing,
                 ", which nothing has written");
    for (const TensorId id : node.outputs) LINNET_TRY(define(id));
  }
  for (const TensorId id : graph.outputs) {
    LINNET_CHECK(exists(id) && defined[id], "output tensor ", id, " is never written");
  }
  return {};
}

namespace {

// The body of `extract` and `take_out`. take_node and take_tensor copy or move from `graph`.
// local(id) is a reference to the tensor's id in the excerpt, which starts as kNoTensor.
template <typename TakeNode, typename TakeTensor, typename Local>
Excerpt extract_with(const Graph& graph, const Topology& topology, std::span<const int> nodes,
                     TakeNode take_node, TakeTensor take_tensor, Local local) {
  Excerpt excerpt;
  Graph& part = excerpt.graph;
  const auto inside = [&](int node) {
    return nodes.size() == graph.nodes.size() ||
           std::binary_search(nodes.begin(), nodes.end(), node);
  };
  const auto read = [&](TensorId& id) {
    if (id == kNoTensor) return;
    TensorId& copy = local(id);
    if (copy == kNoTensor) {
      copy = part.add(take_tensor(id));
      if (!part.tensors[copy].is_constant()) {
        excerpt.inputs.push_back(id);
        part.inputs.push_back(copy);
      }
    }
    id = copy;
  };
  part.nodes.reserve(nodes.size());
  part.tensors.reserve(std::min(graph.tensors.size(), 4 * nodes.size()));
  for (const int index : nodes) {
    Node& node = part.nodes.emplace_back(take_node(index));
    for (TensorId& id : node.inputs) read(id);
    for (TensorId& id : node.parameters) read(id);
    for (TensorId& id : node.outputs) {
      const TensorId copy = local(id) = part.add(take_tensor(id));
      const std::span<const int> readers = topology.readers(id);
      if (topology.is_output(id) || !std::all_of(readers.begin(), readers.end(), inside)) {
        excerpt.outputs.push_back(id);
        part.outputs.push_back(copy);
      }
      id = copy;
    }
  }
  return excerpt;
}

}  // namespace

Excerpt extract(const Graph& graph, const Topology& topology, std::span<const int> nodes) {
  std::pmr::monotonic_buffer_resource memory;
  std::pmr::unordered_map<TensorId, TensorId> local(&memory);
  return extract_with(
      graph, topology, nodes, [&](int index) { return graph.nodes[index]; },
      [&](TensorId id) { return graph.tensors[id]; },
      [&](TensorId id) -> TensorId& { return local.try_emplace(id, kNoTensor).first->second; });
}

Excerpt take_out(Graph& graph, const Topology& topology, std::span<const int> nodes) {
  if (nodes.size() < graph.nodes.size()) return extract(graph, topology, nodes);
  std::vector<TensorId> local(graph.tensors.size(), kNoTensor);
  const auto take_tensor = [&](TensorId id) {
    Tensor taken = std::move(graph.tensors[id]);
    graph.tensors[id] = {.type = taken.type, .shape = taken.shape, .data = taken.data};
    return taken;
  };
  return extract_with(
      graph, topology, nodes, [&](int index) { return std::move(graph.nodes[index]); }, take_tensor,
      [&](TensorId id) -> TensorId& { return local[id]; });
}

}  // namespace linnet
