// SPDX-License-Identifier: Apache-2.0

#include "tools/nn-bench/nnapi_model.h"

#include "runtime/graph/constants.h"
#include "runtime/graph/topology.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/table.h"
#include "runtime/plan/passes.h"
#include "tools/nn-bench/nnapi_state.h"
#include "tools/nn-bench/nnapi_writer.h"
#include "tools/nn-bench/text.h"

namespace linnet::bench {
namespace {

using Ids = std::vector<TensorId>;
using Positions = std::vector<size_t>;

Ids pick(const Ids& ids, const Positions& positions) {
  Ids picked;
  for (const size_t position : positions) picked.push_back(ids[position]);
  return picked;
}

bool is_call(const Node& node) { return node.op == Op::kIf || node.op == Op::kWhile; }

CallTree& callee_of(CallTree& caller, const Node& call, int which) {
  return caller.callees[call.get<Subgraphs>().first + which];
}

// Translates a tree of graphs into an NnapiModel, and collects the reasons why operations cannot be
// expressed.
class Translator {
 public:
  // Gives every tensor its shape, as far as that follows from the inputs'.
  void infer_shapes(CallTree& tree) {
    Graph& graph = tree.graph;
    bool has_shapes = true;
    for (Node& node : std::exchange(graph.nodes, {})) {
      if (!has_shapes) {
        if (!is_call(node) && !has_trait(node, kReadsOnlyShape))
          note(node, check_expressible(node.op));
        continue;
      }
      const Status status = is_call(node) ? append_call(tree, node) : append(graph, node);
      note(node, status);
      has_shapes = status.ok();
    }
    remove_dead_nodes(graph);
  }

  // Returns the graph's index in the model.
  int write(CallTree& tree) {
    NnapiWriter writer(tree.graph, model_);
    for (const Node& node : tree.graph.nodes) {
      writer.set_origin(node.origin);
      note(node, is_call(node) ? write_call(tree, node, writer) : writer.write(node));
    }
    const Status status = writer.finish();
    if (!status.ok() && obstacles_.empty())
      obstacles_[Op::kCast] = "an output: " + status.message();
    return writer.index();
  }

  Status check() const {
    std::vector<std::string> reasons;
    for (const auto& [op, reason] : obstacles_) reasons.push_back(reason);
    return reasons.empty() ? Status() : unsupported("cannot express ", join(reasons, "; "));
  }

  NnapiModel take() { return std::move(model_); }

 private:
  void note(const Node& node, const Status& status) {
    if (!status.ok()) obstacles_.emplace(node.op, cat(describe(node), ": ", status.message()));
  }

  static Status append(Graph& graph, const Node& node) {
    if (!is_resolvable(graph, node) || has_trait(node, kDataDependentShape)) {
      LINNET_TRY(check_expressible(node.op));
      return unsupported("its shape depends on data");
    }
    LINNET_ASSIGN(const std::vector<Node> nodes, resolve_node(graph, node));
    graph.nodes.insert(graph.nodes.end(), nodes.begin(), nodes.end());
    return {};
  }

  Status append_call(CallTree& tree, const Node& call) {
    Graph& graph = tree.graph;
    const size_t first = call.op == Op::kIf ? 1 : 0;
    for (const int which : {0, 1}) {
      CallTree& callee = callee_of(tree, call, which);
      LINNET_CHECK(!callee.uses_variables, "its subgraphs use variables");
      Graph& inner = callee.graph;
      for (size_t i = 0; i < inner.inputs.size(); ++i) {
        inner.tensors[inner.inputs[i]].shape = graph.input_of(call, first + i).shape;
      }
      infer_shapes(callee);
      LINNET_CHECK(obstacles_.empty(), "it calls such a subgraph");
    }
    const Graph& last = callee_of(tree, call, 1).graph;
    const Graph& other = call.op == Op::kIf ? callee_of(tree, call, 0).graph : last;
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      const Shape& shape = last.tensors[last.outputs[i]].shape;
      LINNET_CHECK(
          shape == other.tensors[(call.op == Op::kIf ? other.outputs : other.inputs)[i]].shape,
          "its shapes depend on data");
      graph.tensors[call.outputs[i]].shape = shape;
    }
    graph.nodes.push_back(call);
    return {};
  }

  // Writes an IF or WHILE, and its subgraphs. Constant arguments have been copied into the
  // subgraphs, so only the arguments that they still read are passed. NNAPI wants a loop's carried
  // values first.
  Status write_call(CallTree& tree, const Node& call, NnapiWriter& writer) {
    const bool is_loop = call.op == Op::kWhile;
    const Ids arguments(call.inputs.begin() + (is_loop ? 0 : 1), call.inputs.end());
    Graph& first = callee_of(tree, call, 0).graph;
    Graph& second = callee_of(tree, call, 1).graph;
    Positions results;
    Positions passed;
    for (size_t i = 0; i < call.outputs.size(); ++i) {
      const bool is_fixed = is_loop && second.outputs[i] == second.inputs[i];
      if (is_fixed) writer.alias(call.outputs[i], arguments[i]);
      if (!is_fixed) results.push_back(i);
    }
    if (is_loop) passed = results;
    second.outputs = pick(second.outputs, results);
    const Topology topologies[] = {Topology(first), Topology(second)};
    const auto uses = [](const Topology& topology, TensorId id) {
      return !topology.readers(id).empty() || topology.is_output(id);
    };
    for (size_t i = 0; i < arguments.size(); ++i) {
      const bool is_used =
          uses(topologies[0], first.inputs[i]) || uses(topologies[1], second.inputs[i]);
      if (is_used && std::ranges::count(passed, i) == 0) passed.push_back(i);
    }

    Ids inputs;
    if (!is_loop) inputs.push_back(writer.operand(call.inputs[0]));
    for (const int which : {0, 1}) {
      CallTree& callee = callee_of(tree, call, which);
      callee.graph.inputs = pick(callee.graph.inputs, passed);
      inputs.push_back(writer.reference(write(callee)));
    }
    for (const TensorId id : pick(arguments, passed)) inputs.push_back(writer.operand(id));
    Ids outputs;
    for (const TensorId id : pick(call.outputs, results)) outputs.push_back(writer.operand(id));
    return writer.write(call.op, inputs, outputs);
  }

  NnapiModel model_;
  std::map<Op, std::string> obstacles_;  // The first reason for each kind of operation.
};

}  // namespace

Result<NnapiModel> express_in_nnapi(const Model& original, int entry) {
  Model model = original;
  for (Graph& graph : model.graphs) LINNET_TRY(make_resident(graph));
  CallTree tree = build_call_tree(model, entry, {.has_cpu = false, .keeps_names = true});
  LINNET_ASSIGN(std::vector<Tensor> states, expose_variables(tree, model));
  Translator translator;
  translator.infer_shapes(tree);
  LINNET_TRY(translator.check());
  for (size_t i = 0; i < states.size(); ++i) {
    const Tensor& next = tree.graph.tensors[tree.graph.outputs.end()[-std::ssize(states) + i]];
    LINNET_CHECK(next.shape == states[i].shape, "cannot express a variable whose shape changes");
  }
  translator.write(tree);
  LINNET_TRY(translator.check());
  NnapiModel expressed = translator.take();
  expressed.states = std::move(states);
  return expressed;
}

}  // namespace linnet::bench
