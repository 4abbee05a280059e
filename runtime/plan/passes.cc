// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/passes.h"

#include "runtime/base/log.h"
#include "runtime/ops/listing.h"
#include "runtime/ops/op.h"

namespace linnet {
namespace {

bool has_any(const Graph& graph, std::initializer_list<Op> ops) {
  return std::any_of(graph.nodes.begin(), graph.nodes.end(), [&](const Node& node) {
    return std::find(ops.begin(), ops.end(), node.op) != ops.end();
  });
}

}  // namespace

GraphLog::GraphLog() : is_enabled_(log_enabled(LogLevel::kDebug)) {}

void GraphLog::write(const char* pass, const Graph& graph) {
  log(LogLevel::kDebug, cat("graph after ", pass, ":"));
  for (const std::string& line : list_graph(graph)) log(LogLevel::kDebug, "  " + line);
}

void optimize(Graph& graph, const Folding& folding, const GraphLog& log) {
  const auto run = [&](const char* name, void (*pass)(Graph&)) {
    pass(graph);
    log.after(name, graph);
  };
  // Passes that count a tensor's readers need the dead ones gone.
  if (has_any(graph, {Op::kTranspose})) {
    run("remove_dead_nodes", remove_dead_nodes);
    run("move_transposes", move_transposes);
    fold_constants(graph, folding);
  }
  run("simplify_reshapes", simplify_reshapes);
  if (has_any(graph, {Op::kPad, Op::kPadV2})) run("fold_padding", fold_padding);
  run("remove_dead_nodes", remove_dead_nodes);
  // A transpose or a reshape may have stood between a layer and its activation.
  run("fuse_activations", fuse_activations);
}

}  // namespace linnet
