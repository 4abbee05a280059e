// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/call_tree.h"

#include "runtime/ops/attributes.h"
#include "runtime/ops/table.h"
#include "runtime/plan/passes.h"
#include "runtime/plan/passes/rewriting.h"
#include "runtime/plan/resolve.h"

namespace linnet {
namespace {

Graph without_names(const Graph& source) {
  Graph graph{{}, source.nodes, source.inputs, source.outputs};
  graph.tensors.reserve(source.tensors.size());
  for (const Tensor& tensor : source.tensors) {
    graph.add({tensor.type, tensor.shape, tensor.quantization, tensor.data});
  }
  return graph;
}

// For each argument of a call's subgraphs: the constant that it always is, or null.
std::vector<const Tensor*> constant_arguments(const Model& model, const Graph& caller,
                                              const Node& call) {
  std::vector<const Tensor*> constants;
  for (size_t i = call.op == Op::kIf ? 1 : 0; i < call.inputs.size(); ++i) {
    bool is_fixed = call.has_input(i) && caller.input_of(call, i).is_constant();
    if (call.op == Op::kWhile) {
      const Graph& body = model.graphs[call.get<Subgraphs>().second];
      is_fixed &= i >= body.outputs.size() || body.outputs[i] == body.inputs[i];
    }
    constants.push_back(is_fixed ? &caller.input_of(call, i) : nullptr);
  }
  return constants;
}

// Makes the callee's nodes read these constants in place of the matching inputs.
void read_as_constants(Graph& callee, std::span<const Tensor* const> constants) {
  if (constants.empty()) return;
  std::vector<TensorId> replacement(callee.tensors.size());
  std::iota(replacement.begin(), replacement.end(), 0);
  for (size_t i = 0; i < constants.size(); ++i) {
    const Tensor& input = callee.tensors[callee.inputs[i]];
    if (constants[i] != nullptr && same_encoding(input, *constants[i]) &&
        input.shape.is_compatible_with(constants[i]->shape)) {
      replacement[callee.inputs[i]] = callee.add(*constants[i]);
    }
  }
  for (Node& node : callee.nodes) replace_reads(node, [&](TensorId id) { return replacement[id]; });
}

class CallTreeBuilder {
 public:
  CallTreeBuilder(const Model& model, const CallTreeOptions& options)
      : model_(model), options_(options) {}

  // Copies a graph and runs the passes that need no shapes on it, and on its callees.
  CallTree build(int source, std::span<const Tensor* const> constants) const {
    const Graph& original = model_.graphs[source];
    CallTree tree{source, options_.keeps_names ? original : without_names(original)};
    Graph& graph = tree.graph;
    const auto run = [&](const char* name, const auto& pass) {
      pass(graph);
      log_.after(name, graph);
    };
    read_as_constants(graph, constants);
    run("inline_composites", [&](Graph& same) { inline_composites(same, model_); });
    run("fold_constants", [&](Graph& same) { fold_constants(same, {model_.weights.get()}); });
    const auto is_run_by_runtime = [](const Node& node) { return has_trait(node, kRunByRuntime); };
    if (std::any_of(graph.nodes.begin(), graph.nodes.end(), is_run_by_runtime)) {
      run("forward_variables", forward_variables);
      run("hoist_invariants", [&](Graph& /*same*/) { add_callees(tree); });
    }
    if (options_.has_cpu) run("make_positions_data", make_positions_data);
    run("remove_dead_nodes", remove_dead_nodes);
    run("fuse_activations", fuse_activations);
    run("merge_duplicates", merge_duplicates);
    return tree;
  }

 private:
  // Builds a tree for each subgraph that a node calls, and hoists invariants out of loops.
  void add_callees(CallTree& tree) const {
    Graph& graph = tree.graph;
    for (Node& node : std::exchange(graph.nodes, {})) {
      tree.uses_variables |= node.op == Op::kReadVariable || node.op == Op::kAssignVariable;
      const auto first = static_cast<int32_t>(tree.callees.size());
      for (const int source : callees_of(node)) {
        tree.callees.push_back(build(source, constant_arguments(model_, graph, node)));
        tree.uses_variables |= tree.callees.back().uses_variables;
      }
      if (std::ssize(tree.callees) > first) node.attributes = Subgraphs{first, first + 1};
      if (node.op == Op::kWhile) {
        Graph& body = tree.callees[first + 1].graph;
        // NNAPI lets a loop carry more values than it gives back.
        for (size_t i = node.outputs.size(); i < body.outputs.size(); ++i) {
          node.outputs.push_back(graph.add({.type = body.tensors[body.outputs[i]].type}));
        }
        if (options_.has_cpu) {
          hoist_invariants(graph, node, tree.callees[first].graph, body, graph.nodes);
        }
      }
      graph.nodes.push_back(std::move(node));
    }
  }

  const Model& model_;
  const CallTreeOptions& options_;
  const GraphLog log_;
};

}  // namespace

CallTree build_call_tree(const Model& model, int entry, const CallTreeOptions& options) {
  return CallTreeBuilder(model, options).build(entry, {});
}

}  // namespace linnet
