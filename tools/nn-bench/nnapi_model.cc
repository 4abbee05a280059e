#include "tools/nn-bench/nnapi_model.h"

#include <map>

#include "runtime/graph/constants.h"
#include "runtime/ops/table.h"
#include "runtime/plan/passes.h"
#include "runtime/plan/resolve.h"
#include "runtime/plan/stages.h"
#include "tools/nn-bench/nnapi_writer.h"
#include "tools/nn-bench/text.h"

namespace linnet::bench {
namespace {

// The first reason for each kind of operation.
using Obstacles = std::map<Op, std::string>;

void note(Obstacles& obstacles, const Node& node, const Status& status) {
  if (!status.ok()) obstacles.emplace(node.op, cat(describe(node), ": ", status.message()));
}

Status refusal(const Obstacles& obstacles) {
  std::vector<std::string> reasons;
  for (const auto& [op, reason] : obstacles) reasons.push_back(reason);
  return unsupported("cannot express ", join(reasons, "; "));
}

// Whether all shapes follow from those of the inputs.
bool can_resolve(const Graph& graph) {
  return follows_from_input_shapes(graph) &&
         std::none_of(graph.nodes.begin(), graph.nodes.end(), [](const Node& node) {
           return has_trait(node, kRunByRuntime) || has_trait(node, kDataDependentShape);
         });
}

}  // namespace

Result<NnapiModel> express_in_nnapi(Graph graph, const Model& model) {
  inline_composites(graph, model);
  LINNET_TRY(make_resident(graph));
  fold_constants(graph);
  Obstacles obstacles;
  if (!graph.nodes.empty() && !can_resolve(graph)) {
    for (const Node& node : graph.nodes) {
      if (!has_trait(node, kReadsOnlyShape)) note(obstacles, node, check_expressible(node.op));
    }
    return obstacles.empty() ? unsupported("cannot express shapes that depend on data")
                             : refusal(obstacles);
  }
  LINNET_TRY(resolve(graph));
  remove_dead_nodes(graph);
  const Topology topology(graph);
  for (const TensorId id : graph.outputs) {
    LINNET_CHECK(topology.producer(id) != kNoNode &&
                     std::count(graph.outputs.begin(), graph.outputs.end(), id) == 1,
                 "cannot express output '", graph.tensors[id].name,
                 "': NNAPI needs an operation to write each output");
  }
  NnapiWriter writer(graph);
  for (const Node& node : graph.nodes) note(obstacles, node, writer.write(node));
  if (!obstacles.empty()) return refusal(obstacles);
  return std::move(writer).finish();
}

}  // namespace linnet::bench
