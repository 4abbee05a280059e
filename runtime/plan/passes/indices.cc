// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/passes/indices.h"

#include "runtime/graph/elements.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/table.h"

namespace linnet {
namespace {

// Converters' index arithmetic is a few nodes deep. The bound keeps the passes linear.
constexpr int kDeepest = 8;

bool holds_indices(const Tensor& tensor) {
  return (tensor.type == DType::kInt32 || tensor.type == DType::kInt64) && !tensor.is_quantized();
}

// Small enough that sums of them cannot overflow.
std::optional<int64_t> small_constant(const Tensor& tensor) {
  if (!tensor.is_constant() || !holds_indices(tensor) || tensor.shape.elements() != 1) return {};
  const int64_t value = load_integer(tensor.type, tensor.data.get(), 0);
  return value >= INT32_MIN && value <= INT32_MAX ? std::optional(value) : std::nullopt;
}

const Node* index_producer(const Graph& graph, const Topology& topology, TensorId id) {
  if (topology.producer(id) == kNoNode || !holds_indices(graph.tensors[id])) return nullptr;
  const Node& node = graph.nodes[topology.producer(id)];
  const bool is_plain =
      node.is_decoded() && node.has_input(0) && holds_indices(graph.input_of(node, 0));
  return is_plain ? &node : nullptr;
}

bool is_widening_cast(const Graph& graph, const Node& node) {
  return node.op == Op::kCast &&
         element_size(graph.input_of(node, 0).type) <= element_size(graph.output_of(node).type);
}

bool append_terms(const Graph& graph, const Topology& topology, TensorId id, int depth,
                  std::vector<IndexTerm>& terms) {
  constexpr size_t kMostTerms = size_t{2} * kMaxRank;
  const Tensor& tensor = graph.tensors[id];
  if (tensor.is_constant()) {
    if (!holds_indices(tensor) || terms.size() + tensor.shape.elements() > kMostTerms) return false;
    for (const int64_t value : integer_values(tensor)) terms.push_back({kNoTensor, value});
    return true;
  }
  const Node* node = index_producer(graph, topology, id);
  if (node == nullptr || depth == kDeepest || terms.size() + node->inputs.size() > kMostTerms) {
    return false;
  }
  if (node->op == Op::kPack) {
    for (const TensorId part : node->inputs) terms.push_back(index_term(graph, topology, part));
    return true;
  }
  if (node->op == Op::kExpandDims ||
      (node->op == Op::kReshape && small_constant(graph.input_of(*node, 1)) == 1)) {
    terms.push_back(index_term(graph, topology, id));
    return true;
  }
  if (node->op != Op::kConcatenation && !is_widening_cast(graph, *node)) return false;
  return std::all_of(node->inputs.begin(), node->inputs.end(), [&](TensorId part) {
    return append_terms(graph, topology, part, depth + 1, terms);
  });
}

}  // namespace

IndexTerm index_term(const Graph& graph, const Topology& topology, TensorId id) {
  IndexTerm term{id};
  for (int depth = 0; depth < kDeepest; ++depth) {
    if (const std::optional<int64_t> value = small_constant(graph.tensors[term.unknown])) {
      return {kNoTensor, term.offset + *value};
    }
    const Node* node = index_producer(graph, topology, term.unknown);
    if (node == nullptr) break;
    if (has_trait(*node, kKeepsBytes) || is_widening_cast(graph, *node)) {
      term.unknown = node->inputs[0];
      continue;
    }
    if ((node->op != Op::kAdd && node->op != Op::kSub) ||
        node->get<FusedActivation>().activation != Activation::kNone) {
      break;
    }
    if (const std::optional<int64_t> right = small_constant(graph.input_of(*node, 1))) {
      term = {node->inputs[0], term.offset + (node->op == Op::kAdd ? *right : -*right)};
    } else if (const std::optional<int64_t> left = small_constant(graph.input_of(*node, 0));
               left && node->op == Op::kAdd) {
      term = {node->inputs[1], term.offset + *left};
    } else {
      break;
    }
  }
  return term;
}

std::optional<std::vector<IndexTerm>> index_terms(const Graph& graph, const Topology& topology,
                                                  TensorId id) {
  std::vector<IndexTerm> terms;
  if (!append_terms(graph, topology, id, 0, terms)) return std::nullopt;
  return terms;
}

std::vector<bool> find_shape_derived(const Graph& graph, std::span<const TensorId> given) {
  std::vector<bool> derived(graph.tensors.size());
  for (size_t id = 0; id < derived.size(); ++id) derived[id] = graph.tensors[id].is_constant();
  for (const TensorId id : given) derived[id] = true;
  for (const Node& node : graph.nodes) {
    bool follows = !has_trait(node, kStateful) && !has_trait(node, kDataDependentShape);
    if (!has_trait(node, kReadsOnlyShape)) {
      for_each_read(node, [&](TensorId id) { follows = follows && derived[id]; });
    }
    for (const TensorId id : node.outputs) derived[id] = follows;
  }
  return derived;
}

}  // namespace linnet
