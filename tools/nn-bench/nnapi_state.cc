// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/nnapi_state.h"

#include <map>

#include "runtime/graph/elements.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/table.h"
#include "runtime/plan/passes/rewriting.h"

namespace linnet::bench {
namespace {

int variable_of(const Node& node) { return node.get<Reference>().index; }

Result<std::vector<Tensor>> initial_values(const CallTree& entry, const Model& model) {
  std::vector<Tensor> values = model.variables;
  for (const Node& call : entry.graph.nodes) {
    if (call.op != Op::kCallOnce) continue;
    const Graph& once = entry.callees[call.get<Subgraphs>().first].graph;
    for (const Node& node : once.nodes) {
      LINNET_CHECK(node.op == Op::kAssignVariable && once.input_of(node, 0).is_constant(),
                   "cannot express ", describe(call), ": it does more than assign constants");
      values[variable_of(node)] = once.input_of(node, 0);
    }
  }
  return values;
}

void fill_with_zeros(Tensor& tensor) {
  const std::shared_ptr<void> data = allocate_constant(tensor.bytes());
  for (int64_t i = 0; i < tensor.shape.elements(); ++i) store_real(tensor, data.get(), i, 0);
  tensor.data = data;
}

}  // namespace

Result<std::vector<Tensor>> expose_variables(CallTree& entry, const Model& model) {
  LINNET_ASSIGN(const std::vector<Tensor> initial, initial_values(entry, model));
  Graph& graph = entry.graph;
  std::map<int, TensorId> first_reads;
  std::map<int, TensorId> latest;
  replace_nodes(graph, [&](const Node& node) -> std::vector<TensorId> {
    if (node.op == Op::kAssignVariable) latest[variable_of(node)] = node.inputs[0];
    if (node.op != Op::kReadVariable) return {};
    const auto [known, is_new] = latest.try_emplace(variable_of(node), node.outputs[0]);
    if (!is_new) return {known->second};
    first_reads.insert(*known);
    return {};
  });
  std::erase_if(graph.nodes, [](const Node& node) {
    return node.op == Op::kAssignVariable || node.op == Op::kReadVariable ||
           node.op == Op::kCallOnce;
  });

  std::vector<Tensor> states;
  for (const auto& [variable, id] : first_reads) {
    LINNET_CHECK(initial[variable].shape.is_static(), "cannot express variable ", variable,
                 ": it has no first value");
    graph.tensors[id].shape = initial[variable].shape;
    graph.inputs.push_back(id);
    graph.outputs.push_back(latest[variable]);
    Tensor& state = states.emplace_back(graph.tensors[id]);
    state.data = initial[variable].data;
    if (!state.is_constant()) fill_with_zeros(state);
  }
  return states;
}

}  // namespace linnet::bench
