#include <numeric>
#include <unordered_map>

#include "runtime/graph/topology.h"
#include "runtime/ops/slicing.h"
#include "runtime/ops/table.h"
#include "runtime/plan/passes.h"

// The passes that take away work that has no effect.

namespace linnet {
namespace {

// Offers each node in turn to visit(node), which returns the tensors that replace its outputs, or
// none to keep it. A node's inputs have been replaced by the time it is offered, and if it is kept
// it stays at that address.
template <typename Visit>
void replace_nodes(Graph& graph, Visit&& visit) {
  std::vector<TensorId> replacement(graph.tensors.size());
  std::iota(replacement.begin(), replacement.end(), 0);
  auto next = graph.nodes.begin();
  for (Node& node : graph.nodes) {
    if (&node != &*next) *next = std::move(node);
    for (TensorId& id : next->inputs) id = id == kNoTensor ? id : replacement[id];
    const std::vector<TensorId> twins = visit(*next);
    for (size_t i = 0; i < twins.size(); ++i) replacement[next->outputs[i]] = twins[i];
    if (twins.empty()) ++next;
  }
  graph.nodes.erase(next, graph.nodes.end());
  for (TensorId& id : graph.outputs) id = replacement[id];
}

// Bytes that are equal for two nodes only if their results are.
class Fingerprint {
 public:
  Fingerprint(const Graph& graph, const Node& node) {
    bytes_.reserve(kUsualSize);
    append(node.op);
    append(node.attributes);  // With their type: zeros differ from the defaults of unset ones.
    append(node.inputs.size());
    for (const TensorId id : node.inputs) {
      const bool by_value = id != kNoTensor && graph.tensors[id].is_constant() &&
                            graph.tensors[id].bytes() <= kLongestByValue;
      append(by_value);
      if (by_value) {
        const Tensor& constant = graph.tensors[id];
        append_form(constant);
        append_list(std::span(constant.values<std::byte>(), constant.bytes()));
      } else {
        append(id);
      }
    }
    for (const TensorId id : node.outputs) append_form(graph.tensors[id]);
  }

  std::string take() { return std::move(bytes_); }

 private:
  // Axes, shapes and scalars often come as a fresh constant for each use.
  static constexpr size_t kLongestByValue = 64;
  static constexpr size_t kUsualSize = 288;

  template <typename T>
  void append(const T& value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  template <typename T>
  void append_list(std::span<const T> values) {
    append(values.size());
    bytes_.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
  }
  void append_form(const Tensor& tensor) {
    append(tensor.type);
    append_list(std::span(tensor.shape.begin(), tensor.shape.end()));
    append(tensor.quantization.scale);
    append(tensor.quantization.zero_point);
    append(tensor.quantization.channel_axis);
    append_list(std::span(tensor.quantization.channel_scales));
  }

  std::string bytes_;
};

bool keeps_order_if_nothing_is_added_or_lost(const Graph& graph, const Node& node) {
  switch (node.op) {
    case Op::kBroadcastTo:
    case Op::kCast:
    case Op::kConcatenation:
    case Op::kMirrorPad:
    case Op::kPack:
    case Op::kPad:
    case Op::kPadV2:
    case Op::kSlice:
    case Op::kSplit:
    case Op::kTile:
    case Op::kUnpack:
      return true;
    case Op::kStridedSlice: {
      const Slicing slicing = *slicing_of(graph, node);
      return std::all_of(slicing.axes.begin(), slicing.axes.end(),
                         [](const AxisSlice& axis) { return axis.step > 0; });
    }
    default:
      return has_trait(node, kKeepsBytes);
  }
}

bool only_reshapes(const Graph& graph, const Node& node) {
  if (node.outputs.size() != 1 || !keeps_order_if_nothing_is_added_or_lost(graph, node)) {
    return false;
  }
  const Tensor& x = graph.input_of(node, 0);
  const Tensor& y = graph.output_of(node);
  return x.shape.elements() == y.shape.elements() && same_encoding(x, y);
}

}  // namespace

void remove_dead_nodes(Graph& graph) {
  std::vector<bool> needed(graph.tensors.size());
  for (const TensorId id : graph.outputs) needed[id] = true;
  auto live = graph.nodes.rbegin();
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto is_needed = [&](TensorId id) -> bool { return needed[id]; };
    if (has_trait(*node, kStateful) ||
        std::any_of(node->outputs.begin(), node->outputs.end(), is_needed)) {
      for_each_read(*node, [&](TensorId id) { needed[id] = true; });
      if (live != node) *live = std::move(*node);
      ++live;
    }
  }
  graph.nodes.erase(graph.nodes.begin(), live.base());
}

void merge_duplicates(Graph& graph) {
  std::unordered_map<std::string, const Node*> originals;
  const auto original_of = [&](const Node& node) {
    return originals.try_emplace(Fingerprint(graph, node).take(), &node).first->second;
  };
  // Duplicates start with the same computed tensor, so its first reader can wait for a second.
  std::vector<bool> is_read(graph.tensors.size());
  std::vector<const Node*> waiting(graph.tensors.size());
  const auto is_computed = [&](TensorId id) {
    return id != kNoTensor && !graph.tensors[id].is_constant();
  };
  replace_nodes(graph, [&](const Node& node) -> std::vector<TensorId> {
    if (has_trait(node, kStateful) || has_trait(node, kDataDependentShape)) return {};
    const auto first = std::find_if(node.inputs.begin(), node.inputs.end(), is_computed);
    if (first != node.inputs.end()) {
      if (!is_read[*first]) {
        is_read[*first] = true;
        waiting[*first] = &node;
        return {};
      }
      if (const Node* earlier = std::exchange(waiting[*first], nullptr)) original_of(*earlier);
    }
    const Node* original = original_of(node);
    return original == &node ? std::vector<TensorId>() : original->outputs;
  });
}

void simplify_reshapes(Graph& graph) {
  std::vector<TensorId> reshaped_from(graph.tensors.size(), kNoTensor);
  replace_nodes(graph, [&](Node& node) -> std::vector<TensorId> {
    if (!only_reshapes(graph, node)) return {};
    const TensorId input = node.inputs[0];
    const TensorId source = reshaped_from[input] != kNoTensor ? reshaped_from[input] : input;
    const Shape shape = graph.output_of(node).shape;
    if (graph.tensors[source].shape == shape) return {source};
    reshaped_from[node.outputs[0]] = source;
    if (source != input || !has_trait(node, kKeepsBytes)) {
      node.op = Op::kReshape;
      node.inputs = {source, graph.add(int32_vector({shape.begin(), shape.end()}))};
      node.attributes = {};
    }
    return {};
  });
}

}  // namespace linnet
