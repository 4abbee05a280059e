// SPDX-License-Identifier: Apache-2.0

#include <cmath>
#include <map>

#include "runtime/graph/topology.h"
#include "runtime/ops/op.h"
#include "runtime/plan/passes.h"
#include "runtime/plan/passes/layouts.h"

// Layout propagation. Each TRANSPOSE is removed, and its output treated as its input stored in
// another layout. Real transposes are inserted only where a reader needs a different layout. A
// backward sweep collects the layouts that each tensor's readers prefer. A forward sweep then runs
// each node in its cheapest layout, counting the transposes of its inputs and the unmet preferences
// for its outputs.

namespace linnet {
namespace {

// Costs are in bytes moved.
constexpr double kNodeCost = 256;
constexpr double kReshapeCost = 1;
// How many layouts are weighed for one tensor or node, which keeps the time linear.
constexpr size_t kMostLayouts = 6;

double transposing_cost(const Tensor& tensor) {
  return kNodeCost + static_cast<double>(tensor.bytes());
}

bool is_plain_transpose(const Graph& graph, const Node& node) {
  return node.op == Op::kTranspose && !graph.output_of(node).quantization.is_per_channel() &&
         same_encoding(graph.input_of(node, 0), graph.output_of(node));
}

struct Preference {
  Layout layout;
  double penalty;  // What any other order of the elements would cost the readers.
};

// The backward sweep. Gives the layouts that each tensor's readers prefer.
std::vector<std::vector<Preference>> find_preferences(const Graph& graph) {
  std::vector<std::vector<Preference>> preferences(graph.tensors.size());
  const auto prefer = [&](TensorId id, const Layout& layout, double penalty) {
    if (id == kNoTensor || graph.tensors[id].is_constant()) return;
    std::vector<Preference>& list = preferences[id];
    const double limit = transposing_cost(graph.tensors[id]);
    for (Preference& preference : list) {
      if (!same_order(graph.tensors[id].shape, preference.layout, layout)) continue;
      preference.penalty = std::min(preference.penalty + penalty, limit);
      return;
    }
    if (list.size() < kMostLayouts) list.push_back({layout, std::min(penalty, limit)});
  };
  const Layout plain = identity_permutation();
  for (const TensorId id : graph.outputs) {
    if (graph.tensors[id].shape.is_static()) prefer(id, plain, INFINITY);
  }
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (is_plain_transpose(graph, *node)) {
      const Permutation back = inverse(*permutation_of(graph, *node));
      for (const Preference& preference : preferences[node->outputs[0]]) {
        prefer(node->inputs[0], compose(preference.layout, back), preference.penalty);
      }
      continue;
    }
    const size_t movable = count_movable_inputs(graph, *node);
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (i >= movable || graph.input_of(*node, i).shape.rank() != movable_rank(graph, *node)) {
        prefer(node->inputs[i], plain, INFINITY);
        continue;
      }
      for (const TensorId output : node->outputs) {
        for (const Preference& preference : preferences[output]) {
          const std::optional<Layout> layout = layout_before(graph, *node, preference.layout);
          prefer(node->inputs[i], layout.value_or(plain), preference.penalty);
        }
      }
    }
  }
  return preferences;
}

// The forward sweep, which rebuilds the graph's list of nodes.
class TransposeMover {
 public:
  explicit TransposeMover(Graph& graph)
      : graph_(graph), topology_(graph), preferences_(find_preferences(graph)) {
    storage_.reserve(graph.tensors.size());
    for (TensorId id = 0; id < std::ssize(graph.tensors); ++id) storage_.push_back({id, plain_});
  }

  void run() {
    std::vector<Node> nodes = std::exchange(graph_.nodes, {});
    graph_.nodes.reserve(nodes.size());
    for (Node& node : nodes) {
      if (is_plain_transpose(graph_, node)) {
        const Storage& input = storage_[node.inputs[0]];
        storage_[node.outputs[0]] = {input.id, compose(input.layout, *permutation_of(graph_, node)),
                                     std::max(node.origin, input.origin)};
      } else {
        append(std::move(node));
      }
    }
    for (TensorId& id : graph_.outputs) id = in_layout(id, plain_);
  }

 private:
  // Where a tensor of the original graph is in the new one.
  struct Storage {
    TensorId id;
    Layout layout;
    int32_t origin = -1;  // Node::origin of a removed TRANSPOSE, for the one that may replace it.
  };

  void append(Node node) {
    const size_t movable = count_movable_inputs(graph_, node);
    const Layout layout = movable > 0 ? cheapest_layout(node, movable) : plain_;
    const int rank = movable > 0 ? movable_rank(graph_, node) : 0;
    const size_t original_tensors = storage_.size();
    if (layout != plain_) {
      const Layout after = *layout_after(graph_, node, layout);
      adapt_parameters(graph_, node, layout);
      for (TensorId& id : node.outputs) {
        storage_[id] = {add_like(id, stored_shape(graph_.tensors[id].shape, after)), after};
        id = storage_[id].id;
      }
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      TensorId& id = node.inputs[i];
      if (id == kNoTensor || std::cmp_greater_equal(id, original_tensors)) continue;
      id = i < movable ? as_operand(id, rank, layout) : in_layout(id, plain_);
    }
    graph_.nodes.push_back(std::move(node));
  }

  Layout cheapest_layout(const Node& node, size_t movable) {
    std::vector<Layout>& candidates = candidates_;
    candidates.clear();
    const auto consider = [&](const std::optional<Layout>& layout) {
      if (layout && candidates.size() <= kMostLayouts &&
          std::find(candidates.begin(), candidates.end(), *layout) == candidates.end()) {
        candidates.push_back(*layout);
      }
    };
    // The first candidate wins a tie. A unary node so keeps its producer's layout, and can be fused
    // into it.
    if (node.inputs.size() > 1) consider(plain_);
    const int rank = movable_rank(graph_, node);
    for (size_t i = 0; i < movable; ++i) {
      if (graph_.input_of(node, i).shape.rank() == rank) consider(storage_[node.inputs[i]].layout);
    }
    consider(plain_);
    for (const Preference& preference : preferences_[node.outputs[0]]) {
      consider(layout_before(graph_, node, preference.layout));
    }
    if (candidates.size() == 1) return plain_;
    Layout best = plain_;
    double least = INFINITY;
    for (const Layout& layout : candidates) {
      const double cost = cost_in_layout(node, movable, layout);
      if (cost < least) std::tie(best, least) = std::pair(layout, cost);
    }
    return best;
  }

  double cost_in_layout(const Node& node, size_t movable, const Layout& layout) const {
    const std::optional<Layout> after = layout_after(graph_, node, layout);
    if (!after) return INFINITY;
    double cost = 0;
    for (size_t i = 0; i < movable; ++i) {
      cost += operand_cost(node.inputs[i], movable_rank(graph_, node), layout);
    }
    for (const TensorId id : node.outputs) {
      for (const Preference& preference : preferences_[id]) {
        if (!same_order(graph_.tensors[id].shape, preference.layout, *after)) {
          cost += preference.penalty;
        }
      }
    }
    return cost;
  }

  // The cost of the nodes that as_operand would add. A tensor's readers may share a transpose, so
  // the cost is divided among them.
  double operand_cost(TensorId id, int rank, const Layout& layout) const {
    const Tensor& tensor = graph_.tensors[id];
    if (tensor.is_constant()) return 0;
    const Storage& storage = storage_[id];
    const Layout& first = tensor.shape.rank() == rank ? layout : plain_;
    double cost = 0;
    if (first != storage.layout && !transposed_.contains({storage.id, route(storage, first)})) {
      cost =
          same_order(tensor.shape, storage.layout, first) ? kReshapeCost : transposing_cost(tensor);
    }
    if (!same_order(widened(tensor.shape, rank), first, layout)) cost += transposing_cost(tensor);
    return cost / static_cast<double>(topology_.readers(id).size());
  }

  static Shape widened(const Shape& shape, int rank) {
    Shape result;
    for (int axis = shape.rank() - rank; axis < shape.rank(); ++axis) {
      result.push_back(axis < 0 ? 1 : shape[axis]);
    }
    return result;
  }

  // The permutation of a TRANSPOSE from the stored tensor to another layout.
  static Permutation route(const Storage& storage, const Layout& layout) {
    return compose(storage.layout, inverse(layout));
  }

  // An input of a node that runs in a layout of rank `rank`, to which the input may broadcast.
  TensorId as_operand(TensorId id, int rank, const Layout& layout) {
    const Shape shape = graph_.tensors[id].shape;
    if (shape.rank() == rank) return in_layout(id, layout);
    const TensorId plain = in_layout(id, plain_);
    if (layout == plain_ || shape.elements() == 1) return plain;
    return transposed(reshaped(plain, widened(shape, rank), -1), inverse(layout), -1);
  }

  TensorId in_layout(TensorId id, const Layout& layout) {
    const Storage& storage = storage_[id];
    return transposed(storage.id, route(storage, layout), storage.origin);
  }

  TensorId transposed(TensorId id, const Permutation& permutation, int32_t origin) {
    if (permutation == plain_) return id;
    const auto [entry, is_new] = transposed_.try_emplace({id, permutation});
    if (!is_new) return entry->second;
    const Shape from = graph_.tensors[id].shape;
    const Shape to = permuted(from, permutation);
    if (same_order(from, plain_, inverse(permutation))) {
      return entry->second = reshaped(id, to, origin);
    }
    const std::span<const int32_t> order(permutation.data(), from.rank());
    return entry->second = add_node(Op::kTranspose, id, order, to, origin);
  }

  TensorId reshaped(TensorId id, const Shape& shape, int32_t origin) {
    if (graph_.tensors[id].shape == shape) return id;
    return add_node(Op::kReshape, id, {shape.begin(), shape.end()}, shape, origin);
  }

  TensorId add_node(Op op, TensorId input, std::span<const int32_t> parameter, const Shape& shape,
                    int32_t origin) {
    const TensorId output = add_like(input, shape);
    if (shape.elements() == 0) {
      graph_.tensors[output].data = allocate_constant(0);
    } else {
      graph_.nodes.push_back({.op = op,
                              .inputs = {input, graph_.add(int32_vector(parameter))},
                              .outputs = {output},
                              .origin = origin});
    }
    return output;
  }

  TensorId add_like(TensorId id, const Shape& shape) {
    Tensor tensor = graph_.tensors[id];
    tensor.shape = shape;
    tensor.data = nullptr;
    return graph_.add(std::move(tensor));
  }

  Graph& graph_;
  const Layout plain_ = identity_permutation();
  // These three are indexed by the tensors of the original graph.
  const Topology topology_;
  const std::vector<std::vector<Preference>> preferences_;
  std::vector<Storage> storage_;
  std::map<std::pair<TensorId, Permutation>, TensorId> transposed_;
  std::vector<Layout> candidates_;  // A member only to reuse its allocation.
};

}  // namespace

void move_transposes(Graph& graph) { TransposeMover(graph).run(); }

}  // namespace linnet
