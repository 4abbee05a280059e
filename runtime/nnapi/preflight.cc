// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/preflight.h"

#include "runtime/ops/table.h"
#include "runtime/plan/passes.h"

namespace linnet::nnapi {
namespace {

// An execution may omit an optional input of the model, whatever its declared shape.
bool may_have_omitted_input(const Node& node, const std::vector<bool>& is_input) {
  return std::strchr(row_of(node.op).signature, '?') != nullptr &&
         std::any_of(node.inputs.begin() + 1, node.inputs.end(),
                     [&](TensorId id) { return id != kNoTensor && is_input[id]; });
}

}  // namespace

std::map<int, Status> find_certain_failures(Graph graph) {
  remove_dead_nodes(graph);
  std::vector<bool> is_input(graph.tensors.size());
  for (const TensorId id : graph.inputs) is_input[id] = true;
  // As on Android, an output's declared shape is checked only at execution.
  for (const TensorId id : graph.outputs) graph.tensors[id].shape = Shape::unranked();

  std::map<int, Status> failures;
  for (const Node& node : std::exchange(graph.nodes, {})) {
    if (!is_resolvable(graph, node) || may_have_omitted_input(node, is_input)) continue;
    const Status status = resolve_node(graph, node).status();
    if (status.code() == Code::kInvalid) failures.emplace(node.origin, status);
    if (status.ok() && !has_trait(node, kDataDependentShape)) continue;
    for (const TensorId id : node.outputs) graph.tensors[id].shape = Shape::unranked();
  }
  return failures;
}

}  // namespace linnet::nnapi
