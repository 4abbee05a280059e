// SPDX-License-Identifier: Apache-2.0

#include "runtime/graph/model_size.h"
#include "runtime/graph/topology.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/table.h"

namespace linnet {
namespace {

Status match_types(const Graph& a, std::span<const TensorId> a_ids, const Graph& b,
                   std::span<const TensorId> b_ids) {
  LINNET_CHECK(a_ids.size() == b_ids.size(), a_ids.size(), " tensors meet a subgraph's ",
               b_ids.size());
  for (size_t i = 0; i < a_ids.size(); ++i) {
    if (a_ids[i] == kNoTensor) continue;
    const DType ours = a.tensors[a_ids[i]].type;
    const DType theirs = b.tensors[b_ids[i]].type;
    LINNET_CHECK(ours == theirs, "a tensor of ", ours, " meets a subgraph's ", theirs);
  }
  return {};
}

class ModelValidator {
 public:
  explicit ModelValidator(const Model& model)
      : model_(model), heights_(model.graphs.size()), sizes_(model.graphs.size()) {}

  Status run() {
    LINNET_CHECK(!model_.graphs.empty(), "the model has no graph");
    ModelSize whole;
    for (const Graph& graph : model_.graphs) LINNET_TRY(whole.add(size_of(graph)));
    for (const Graph& graph : model_.graphs) LINNET_TRY(validate_structure(graph));
    for (const Tensor& variable : model_.variables) LINNET_TRY(validate(variable));
    for (int index = 0; index < std::ssize(model_.graphs); ++index) LINNET_TRY(visit(index, 1));
    return {};
  }

 private:
  static constexpr int kVisiting = -1;

  static ModelSize size_of(const Graph& graph) {
    return {std::ssize(graph.nodes), std::ssize(graph.tensors)};
  }

  // Checks a graph and its callees, and notes how deep they nest and how large they are. A callee
  // is counted once per call site, since each gets its own compiled copy: a few graphs can make
  // 2^64 calls.
  Status visit(int index, int depth) {
    LINNET_CHECK(index >= 0 && index < std::ssize(heights_), "subgraph ", index, " does not exist");
    LINNET_CHECK(heights_[index] != kVisiting, "subgraph ", index, " calls itself");
    LINNET_CHECK(depth + std::max(heights_[index] - 1, 0) <= kMaxSubgraphDepth,
                 "subgraphs nest deeper than ", kMaxSubgraphDepth);
    if (heights_[index] > 0) return {};
    heights_[index] = kVisiting;
    int height = 1;
    const Graph& graph = model_.graphs[index];
    sizes_[index] = size_of(graph);
    for (const Node& node : graph.nodes) {
      for (const int callee : callees_of(node)) {
        LINNET_TRY(visit(callee, depth + 1));
        height = std::max(height, heights_[callee] + 1);
        LINNET_TRY(
            sizes_[index].add(sizes_[callee]).within("with a subgraph counted at each call"));
      }
      Status status = check_signature(graph, node);
      if (status.ok()) status = check_references(graph, node);
      if (!status.ok()) return status.within(describe(node));
    }
    heights_[index] = height;
    return {};
  }

  Status check_call(const Graph& graph, std::span<const TensorId> inputs,
                    std::span<const TensorId> outputs, int index) const {
    const Graph& callee = model_.graphs[index];
    LINNET_TRY(match_types(graph, inputs, callee, callee.inputs));
    return match_types(graph, outputs, callee, callee.outputs);
  }

  Status check_loop(const Graph& graph, const Node& node) const {
    const Graph& condition = model_.graphs[node.get<Subgraphs>().first];
    const int body = node.get<Subgraphs>().second;
    LINNET_TRY(match_types(graph, node.inputs, condition, condition.inputs));
    LINNET_CHECK(condition.outputs.size() == 1 &&
                     condition.tensors[condition.outputs[0]].type == DType::kBool,
                 "the condition must give one bool");
    const size_t carried = model_.graphs[body].outputs.size();
    LINNET_CHECK(node.outputs.size() <= carried && carried <= node.inputs.size(), "the body has ",
                 carried, " outputs, for ", node.inputs.size(), " inputs and ", node.outputs.size(),
                 " outputs");
    const std::span<const TensorId> inputs = node.inputs;
    LINNET_TRY(match_types(graph, node.outputs, graph, inputs.first(node.outputs.size())));
    return check_call(graph, inputs, inputs.first(carried), body);
  }

  Status check_references(const Graph& graph, const Node& node) const {
    const auto reference = [&] { return static_cast<size_t>(node.get<Reference>().index); };
    switch (node.op) {
      case Op::kIf: {
        const Subgraphs& subgraphs = node.get<Subgraphs>();
        const auto inputs = std::span(node.inputs).subspan(1);
        LINNET_TRY(check_call(graph, inputs, node.outputs, subgraphs.first));
        return check_call(graph, inputs, node.outputs, subgraphs.second);
      }
      case Op::kWhile:
        return check_loop(graph, node);
      case Op::kComposite:
        LINNET_CHECK(
            static_cast<size_t>(node.get<Composite>().description) < model_.composites.size(),
            "it has no description");
        return check_call(graph, node.inputs, node.outputs, node.get<Composite>().decomposition);
      case Op::kCallOnce:
        return check_call(graph, node.inputs, node.outputs, node.get<Subgraphs>().first);
      case Op::kExternal:
        LINNET_CHECK(reference() < model_.externals.size(), "external ", reference(),
                     " does not exist");
        return {};
      case Op::kAssignVariable:
      case Op::kReadVariable: {
        const size_t index = reference();
        LINNET_CHECK(index < model_.variables.size(), "variable ", index, " does not exist");
        const DType type =
            graph.tensors[node.inputs.empty() ? node.outputs[0] : node.inputs[0]].type;
        LINNET_CHECK(type == model_.variables[index].type, "variable ", index, " is not ", type);
        return {};
      }
      default:
        return {};
    }
  }

  const Model& model_;
  std::vector<int> heights_;
  std::vector<ModelSize> sizes_;
};

}  // namespace

std::vector<int> callees_of(const Node& node) {
  if (node.op == Op::kIf || node.op == Op::kWhile) {
    return {node.get<Subgraphs>().first, node.get<Subgraphs>().second};
  }
  if (node.op == Op::kComposite) return {node.get<Composite>().decomposition};
  if (node.op == Op::kCallOnce) return {node.get<Subgraphs>().first};
  return {};
}

Status validate(const Model& model) { return ModelValidator(model).run(); }

}  // namespace linnet
