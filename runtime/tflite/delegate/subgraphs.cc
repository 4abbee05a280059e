// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/delegate/subgraphs.h"

#include <algorithm>

namespace linnet::tflite {
namespace {

using VariableName = std::pair<std::string_view, std::string_view>;

template <typename Params>
Params params_of(const SourceOperator& op) {
  return op.params != nullptr ? *static_cast<const Params*>(op.params) : Params{};
}

VariableName name_of(const SourceOperator& handle) {
  const auto params = params_of<TfLiteVarHandleParams>(handle);
  return {params.container ? params.container : "", params.shared_name ? params.shared_name : ""};
}

bool has_own_state(const SourceOperator& op) {
  return op.code == kTfLiteBuiltinVarHandle || op.code == kTfLiteBuiltinReadVariable ||
         op.code == kTfLiteBuiltinAssignVariable || op.code == kTfLiteBuiltinCallOnce;
}

bool is_same(const SourceOperator& a, const SourceOperator& b) {
  return a.code == b.code && std::ranges::equal(a.inputs, b.inputs) &&
         std::ranges::equal(a.outputs, b.outputs) && subgraphs_of(a) == subgraphs_of(b) &&
         (a.code != kTfLiteBuiltinVarHandle || name_of(a) == name_of(b));
}

// A TfLiteContext does not give its subgraph's index, so the operators are compared. Of identical
// subgraphs this finds the first; the other then counts as sharing its variables.
Result<int> index_of(const HostGraph& host, const SourceModel& model) {
  const auto found =
      std::find_if(model.subgraphs.begin(), model.subgraphs.end(), [&](const auto& subgraph) {
        return std::equal(subgraph.operators.begin(), subgraph.operators.end(),
                          host.operators().begin(), host.operators().end(), is_same);
      });
  if (found == model.subgraphs.end()) return unsupported("the host has changed its graph");
  return static_cast<int>(found - model.subgraphs.begin());
}

// What a program can invoke: the main subgraph, signatures, and whatever no operator calls.
Result<std::vector<int>> entry_points(const SourceModel& model) {
  std::vector<bool> is_callee(model.subgraphs.size());
  for (const SourceSubgraph& subgraph : model.subgraphs) {
    for (const SourceOperator& op : subgraph.operators) {
      if (op.code == kTfLiteBuiltinStablehloWhile) {
        return unsupported("the model has StableHLO control flow, which may reach its variables");
      }
      for (const size_t index : subgraphs_of(op)) {
        if (index < is_callee.size()) is_callee[index] = true;
      }
    }
  }
  is_callee[0] = false;
  for (const Signature& signature : model.signatures) is_callee[signature.subgraph] = false;
  std::vector<int> entries;
  for (int index = 0; index < std::ssize(is_callee); ++index) {
    if (!is_callee[index]) entries.push_back(index);
  }
  return entries;
}

std::set<VariableName> variables_from(const SourceModel& model, std::vector<int> roots) {
  std::set<VariableName> names;
  for (const int index : reachable_from(model, std::move(roots))) {
    for (const SourceOperator& op : model.subgraphs[index].operators) {
      if (op.code == kTfLiteBuiltinVarHandle) names.insert(name_of(op));
    }
  }
  return names;
}

}  // namespace

std::vector<int> subgraphs_of(const SourceOperator& op) {
  switch (op.code) {
    case kTfLiteBuiltinIf: {
      const auto params = params_of<TfLiteIfParams>(op);
      return {params.then_subgraph_index, params.else_subgraph_index};
    }
    case kTfLiteBuiltinWhile: {
      const auto params = params_of<TfLiteWhileParams>(op);
      return {params.cond_subgraph_index, params.body_subgraph_index};
    }
    case kTfLiteBuiltinCallOnce:
      return {params_of<TfLiteCallOnceParams>(op).init_subgraph_index};
    case kTfLiteBuiltinStablehloComposite:
      return {params_of<TfLiteStablehloCompositeParams>(op).subgraph_index};
    case kTfLiteBuiltinStablehloReduceWindow:
      return {params_of<TfLiteStablehloReduceWindowParams>(op).body_subgraph_index};
    case kTfLiteBuiltinStablehloScatter:
      return {params_of<TfLiteStablehloScatterParams>(op).update_computation_subgraph_index};
    case kTfLiteBuiltinStablehloCase: {
      const auto params = params_of<TfLiteStablehloCaseParams>(op);
      const int32_t* first = params.branch_subgraph_indices;
      return {first, first + std::min<size_t>(params.num_branches,
                                              std::size(params.branch_subgraph_indices))};
    }
    default:
      return {};
  }
}

std::set<int> reachable_from(const SourceModel& model, std::vector<int> roots) {
  std::set<int> reached;
  while (!roots.empty()) {
    const int index = roots.back();
    roots.pop_back();
    if (index < 0 || index >= std::ssize(model.subgraphs) || !reached.insert(index).second)
      continue;
    for (const SourceOperator& op : model.subgraphs[index].operators) {
      for (const int callee : subgraphs_of(op)) roots.push_back(callee);
    }
  }
  return reached;
}

bool has_state(const HostGraph& host, const SourceOperator& op) {
  if (has_own_state(op)) return true;
  std::vector<int> callees = subgraphs_of(op);
  if (callees.empty()) return false;
  const Result<const SourceModel*> model = host.storage()->source();
  if (!model.ok()) return true;
  const std::set<int> reached = reachable_from(**model, std::move(callees));
  return std::any_of(reached.begin(), reached.end(), [&](int index) {
    const std::vector<SourceOperator>& operators = (*model)->subgraphs[index].operators;
    return std::any_of(operators.begin(), operators.end(), has_own_state);
  });
}

Status check_variables_are_private(const HostGraph& host) {
  LINNET_ASSIGN(const SourceModel* model, host.storage()->source());
  LINNET_ASSIGN(const int own, index_of(host, *model));
  LINNET_ASSIGN(std::vector<int> others, entry_points(*model));
  std::erase(others, own);
  const std::set<VariableName> theirs = variables_from(*model, std::move(others));
  for (const VariableName& name : variables_from(*model, {own})) {
    if (theirs.contains(name)) {
      return unsupported("other subgraphs share variable '", printable(name.second), "'");
    }
  }
  return {};
}

}  // namespace linnet::tflite
