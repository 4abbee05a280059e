// SPDX-License-Identifier: Apache-2.0

#include <unordered_map>

#include "runtime/graph/constants.h"
#include "runtime/ops/slicing.h"
#include "runtime/ops/table.h"
#include "runtime/plan/passes.h"
#include "runtime/plan/passes/rewriting.h"

// The passes that take away work that has no effect.

namespace linnet {
namespace {

// Equal for two nodes only if their results are.
Digest digest_of(const Graph& graph, const Node& node) {
  Fingerprint fingerprint;
  add_operation(fingerprint, node);
  fingerprint.add(node.inputs.size());
  for (const TensorId id : node.inputs) {
    const bool is_constant = id != kNoTensor && graph.tensors[id].is_constant();
    fingerprint.add(is_constant ? kNoTensor - 1 : id);
    if (!is_constant) continue;
    hash_tensor_type(fingerprint, graph.tensors[id]);
    hash_constant(fingerprint, graph.tensors[id].data.get(), graph.tensors[id].bytes());
  }
  for (const TensorId id : node.outputs) hash_tensor_type(fingerprint, graph.tensors[id]);
  return fingerprint.digest();
}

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
  std::unordered_map<Digest, const Node*, Digest::Hash> originals;
  const auto original_of = [&](const Node& node) {
    return originals.try_emplace(digest_of(graph, node), &node).first->second;
  };
  // Duplicates have the same first non-constant input. So a node is hashed only once a second node
  // with that input turns up.
  std::vector<bool> is_read(graph.tensors.size());
  std::vector<const Node*> waiting(graph.tensors.size());
  const auto is_computed = [&](TensorId id) {
    return id != kNoTensor && !graph.tensors[id].is_constant();
  };
  replace_nodes(graph, [&](const Node& node) -> std::vector<TensorId> {
    if (has_trait(node, kStateful) || has_trait(node, kDataDependentShape) || !node.is_decoded()) {
      return {};
    }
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
