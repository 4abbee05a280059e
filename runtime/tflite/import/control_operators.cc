// SPDX-License-Identifier: Apache-2.0

// Control flow, composites and resource variables.
#include <algorithm>

#include "runtime/tflite/import/operators.h"
#include "runtime/tflite/import/tensors.h"

namespace linnet::tflite {
namespace {

Status expect_all_present(Operation& op) {
  return op.expect(op.inputs.size(), op.inputs.size(), op.outputs.size());
}

Result<Callee> callee_of(const Operation& op, int subgraph, std::span<const TensorId> arguments) {
  return op.scope.builder().callee(subgraph, op.scope.graph(), arguments, op.scope.depth() + 1);
}

// Emits the node without the handles, which pass from the callee's results to the operator's
// outputs.
Status emit_call(Operation& op, const Callee& callee, const Attributes& callees) {
  const std::vector<TensorId>& results = callee.results;
  const Graph& graph = op.scope.builder().model().graphs[callee.graph];
  LINNET_CHECK(results.size() == op.outputs.size(), "it has ", op.outputs.size(),
               " outputs, but its subgraph has ", results.size());
  Node node{op.op, op.inputs, {}, callees};
  std::erase_if(node.inputs, is_handle);
  for (size_t i = 0; i < results.size(); ++i) {
    LINNET_CHECK(is_handle(results[i]) == (op.outputs[i] == kNoTensor), "output ", i,
                 " differs in type from its subgraph's");
    if (is_handle(results[i])) {
      op.outputs[i] = results[i];
      continue;
    }
    if (op.declared_output(i).type == kTfLiteVariant) {
      op.outputs[i] = op.temporary(graph.tensors[graph.outputs[node.outputs.size()]].type);
    }
    node.outputs.push_back(op.outputs[i]);
  }
  return op.emit(std::move(node));
}

Status branch(Operation& op) {
  LINNET_TRY(expect_all_present(op));
  LINNET_CHECK(!op.inputs.empty() && !is_handle(op.inputs[0]), "it has no condition");
  const auto& params = op.params<TfLiteIfParams>();
  const auto arguments = std::span(op.inputs).subspan(1);
  LINNET_ASSIGN(const Callee then, callee_of(op, params.then_subgraph_index, arguments));
  LINNET_ASSIGN(const Callee otherwise, callee_of(op, params.else_subgraph_index, arguments));
  if (then.results != otherwise.results)
    return unsupported("its branches give different outputs or resource handles");
  return emit_call(op, then, Subgraphs{then.graph, otherwise.graph});
}

Status loop(Operation& op) {
  LINNET_TRY(expect_all_present(op));
  const auto& params = op.params<TfLiteWhileParams>();
  LINNET_ASSIGN(const Callee condition, callee_of(op, params.cond_subgraph_index, op.inputs));
  LINNET_ASSIGN(const Callee body, callee_of(op, params.body_subgraph_index, op.inputs));
  const auto carries = [](TensorId input, TensorId result) {
    return result == (is_handle(input) ? input : kNoTensor);
  };
  if (!std::equal(op.inputs.begin(), op.inputs.end(), body.results.begin(), body.results.end(),
                  carries)) {
    return unsupported("its body does not give back the values and resource handles that it takes");
  }
  return emit_call(op, body, Subgraphs{condition.graph, body.graph});
}

Status call_once(Operation& op) {
  LINNET_TRY(op.expect(0, 0, 0));
  LINNET_ASSIGN(const Callee setup,
                callee_of(op, op.params<TfLiteCallOnceParams>().init_subgraph_index, {}));
  return emit_call(op, setup, Subgraphs{setup.graph});
}

// Import rules need to see which arguments are constant, so the decomposition is translated anew
// for each composite.
Result<Callee> decomposition_of(const Operation& op, int subgraph) {
  ModelBuilder& builder = op.scope.builder();
  const int depth = op.scope.depth() + 1;
  LINNET_TRY(builder.check_call(subgraph, op.inputs.size(), depth));
  Graph graph;
  std::vector<TensorId> arguments = op.inputs;
  for (TensorId& id : arguments) {
    if (is_handle(id)) continue;
    const Tensor& given = op.tensor(id);
    id = graph.inputs.emplace_back(graph.add({given.type, given.shape, given.quantization}));
    if (given.is_constant()) id = graph.add(given);
  }
  LINNET_ASSIGN(std::vector<TensorId> results,
                Scope(builder, subgraph, graph, depth).run(arguments));
  for (TensorId& result : results) {
    if (!is_handle(result)) graph.outputs.push_back(std::exchange(result, kNoTensor));
  }
  builder.model().graphs.push_back(std::move(graph));
  return Callee{static_cast<int>(builder.model().graphs.size() - 1), std::move(results)};
}

Status composite(Operation& op) {
  LINNET_TRY(expect_all_present(op));
  const auto& params = op.params<TfLiteStablehloCompositeParams>();
  LINNET_ASSIGN(const Callee decomposition, decomposition_of(op, params.subgraph_index));
  std::vector<CompositeDescription>& descriptions = op.scope.builder().model().composites;
  descriptions.push_back({params.name != nullptr ? params.name : "",
                          params.version,
                          {params.attributes, params.attributes + params.attributes_size}});
  return emit_call(op, decomposition,
                   Composite{decomposition.graph, static_cast<int32_t>(descriptions.size() - 1)});
}

// A copy of the callee's graph with one more input, the case index, which it ignores.
Graph with_index_input(const Operation& op, const Callee& callee) {
  Graph graph = op.scope.builder().model().graphs[callee.graph];
  graph.inputs.push_back(graph.add({.type = DType::kInt32}));
  return graph;
}

// A graph with the signature of `taken` and one IF: it calls the first of `branches` if its last
// input equals `index`, and otherwise the second.
Graph choice_between(const Graph& taken, int32_t index, Subgraphs branches) {
  Graph graph;
  const auto twin = [&](TensorId id) {
    return graph.add(
        {.type = taken.tensors[id].type, .quantization = taken.tensors[id].quantization});
  };
  std::ranges::transform(taken.inputs, std::back_inserter(graph.inputs), twin);
  std::ranges::transform(taken.outputs, std::back_inserter(graph.outputs), twin);
  std::vector<TensorId> operands = {graph.add({.type = DType::kBool})};
  const TensorId wanted = graph.add(constant_tensor(DType::kInt32, {}, &index));
  graph.nodes.push_back({Op::kEqual, {graph.inputs.back(), wanted}, operands});
  operands.insert(operands.end(), graph.inputs.begin(), graph.inputs.end());
  graph.nodes.push_back({Op::kIf, operands, graph.outputs, branches});
  return graph;
}

// STABLEHLO_CASE becomes a chain of IFs. An index that is out of range takes the last branch.
Status numbered_branch(Operation& op) {
  LINNET_TRY(expect_all_present(op));
  LINNET_CHECK(!op.inputs.empty() && !is_handle(op.inputs[0]), "it has no index");
  const auto& params = op.params<TfLiteStablehloCaseParams>();
  LINNET_CHECK(
      params.num_branches > 0 && params.num_branches <= std::size(params.branch_subgraph_indices),
      "it has ", params.num_branches, " branches");
  std::rotate(op.inputs.begin(), op.inputs.begin() + 1, op.inputs.end());
  ModelBuilder& builder = op.scope.builder();
  const auto add = [&](Graph graph) {
    builder.model().graphs.push_back(std::move(graph));
    return static_cast<int32_t>(builder.model().graphs.size() - 1);
  };
  std::optional<Callee> chain;
  for (auto index = static_cast<int32_t>(params.num_branches); index-- > 0;) {
    const int subgraph = params.branch_subgraph_indices[index];
    LINNET_ASSIGN(const Callee branch,
                  callee_of(op, subgraph, std::span(op.inputs).first(op.inputs.size() - 1)));
    LINNET_TRY(builder.charge(subgraph));
    if (chain && chain->results != branch.results)
      return unsupported("its branches give different outputs or resource handles");
    const int32_t taken = add(with_index_input(op, branch));
    chain = {chain
                 ? add(choice_between(builder.model().graphs[taken], index, {taken, chain->graph}))
                 : taken,
             branch.results};
  }
  builder.model().composites.push_back({"stablehlo.case"});
  op.op = Op::kComposite;
  return emit_call(
      op, *chain,
      Composite{chain->graph, static_cast<int32_t>(builder.model().composites.size() - 1)});
}

Status variable_handle(Operation& op) {
  LINNET_TRY(op.expect(0, 0));
  LINNET_CHECK(op.outputs[0] == kNoTensor, "its output is not a resource handle");
  const auto& params = op.params<TfLiteVarHandleParams>();
  const std::string_view container = params.container ? params.container : "";
  const std::string_view name = params.shared_name ? params.shared_name : "";
  op.outputs[0] = handle_of(op.scope.builder().resource_variable(container, name));
  return {};
}

// A handle has no element type, so each read or assignment sets the variable's type.
Result<Reference> access(const Operation& op, TensorId value) {
  LINNET_CHECK(is_handle(op.inputs[0]) && value >= 0, "it needs a resource handle and a tensor");
  if (op.tensor(value).type == DType::kString) return unsupported("a variable cannot hold strings");
  const int variable = variable_of(op.inputs[0]);
  op.scope.builder().variable(variable).type = op.tensor(value).type;
  return Reference{variable};
}

Status assign_variable(Operation& op) {
  LINNET_TRY(op.expect(2, 2, 0));
  LINNET_ASSIGN(const Reference variable, access(op, op.inputs[1]));
  return op.emit(op.op, {op.inputs[1]}, {}, variable);
}

Status read_variable(Operation& op) {
  LINNET_TRY(op.expect(1, 1));
  LINNET_ASSIGN(const Reference variable, access(op, op.outputs[0]));
  // A fully static declared shape lets the nodes after the read be planned before the first run.
  const SourceTensor& declared = op.declared_output(0);
  const auto& signature = declared.shape_signature;
  if (!declared.shape.empty() && std::count(signature.begin(), signature.end(), -1) == 0) {
    op.scope.graph().tensors[op.outputs[0]].shape = declared_shape(declared);
  }
  return op.emit(op.op, {}, op.outputs, variable);
}

constexpr OperatorRow kRows[] = {
    {kTfLiteBuiltinAssignVariable, Op::kAssignVariable, assign_variable, true},
    {kTfLiteBuiltinCallOnce, Op::kCallOnce, call_once, true},
    {kTfLiteBuiltinIf, Op::kIf, branch, true},
    {kTfLiteBuiltinReadVariable, Op::kReadVariable, read_variable, true},
    {kTfLiteBuiltinStablehloCase, Op::kIf, numbered_branch, true},
    {kTfLiteBuiltinStablehloComposite, Op::kComposite, composite, true},
    {kTfLiteBuiltinVarHandle, Op::kCount, variable_handle, true},
    {kTfLiteBuiltinWhile, Op::kWhile, loop, true},
};

}  // namespace

std::span<const OperatorRow> control_operators() { return kRows; }

}  // namespace linnet::tflite
