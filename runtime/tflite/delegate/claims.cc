// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/delegate/claims.h"

#include <optional>

#include "runtime/abi/arrays.h"
#include "runtime/base/log.h"
#include "runtime/ops/table.h"
#include "runtime/plan/partition.h"
#include "runtime/plan/resolve.h"
#include "runtime/plan/stages.h"
#include "runtime/plan/survey.h"
#include "runtime/tflite/delegate/host_model.h"
#include "runtime/tflite/delegate/kept_state.h"
#include "runtime/tflite/delegate/subgraphs.h"

namespace linnet::tflite {
namespace {

// A tensor's shape if the file's can be trusted, or else unranked. The host has not propagated
// shapes yet, and files leave many dimensions dynamic or omit the shapes of computed tensors.
Shape declared_shape(const TfLiteTensor& tensor, bool is_computed) {
  const std::span<const int> signature = values_of(tensor.dims_signature);
  const Result<Shape> shape = checked_shape(values_of(tensor.dims));
  const bool is_open = std::find(signature.begin(), signature.end(), -1) != signature.end();
  return !shape.ok() || is_open || (is_computed && shape->rank() == 0) ? Shape::unranked() : *shape;
}

bool can_resolve(const Graph& graph) {
  const auto is_static = [&](TensorId id) { return graph.tensors[id].shape.is_static(); };
  return std::all_of(graph.inputs.begin(), graph.inputs.end(), is_static) &&
         follows_from_input_shapes(graph);
}

// What trying the earlier nodes has shown about one of the host's tensors.
struct TensorFacts {
  Shape shape;
  // Constant folding computes it during planning, so no kernel does.
  bool is_folded = false;
};

// Refuses a graph with a node that no suitable device takes, and marks the tensors that are folded.
Status check_devices(const Graph& graph, const CompileOptions& options, bool may_use_reference,
                     std::vector<bool>& is_folded) {
  const Partitioning partitioning = partition(graph, Topology(graph), options);
  if (const std::vector<Refusal>& orphans = partitioning.orphans; !orphans.empty()) {
    return unsupported(orphans[0].device->info().name, ": ", orphans[0].reason);
  }
  is_folded.resize(graph.tensors.size());
  const auto has_value = [&](TensorId id) {
    return is_folded[id] || graph.tensors[id].is_constant();
  };
  for (const Region& region : partitioning.regions) {
    for (const int index : region.nodes) {
      const Node& node = graph.nodes[index];
      bool folds = !has_trait(node, kStateful);
      for_each_read(node, [&](TensorId id) { folds = folds && has_value(id); });
      folds = folds || has_trait(node, kReadsOnlyShape);
      for (const TensorId id : node.outputs) is_folded[id] = folds;
      if (folds || may_use_reference || region.device != &reference_device()) continue;
      return unsupported("its ", node.op, " would run on the slow reference kernels");
    }
  }
  return {};
}

// The node's graph with the file's default sizes in its dynamic dimensions, if the shape rules
// accept those. A device may accept a node's types and still refuse its shapes.
std::optional<Graph> with_default_shapes(const HostGraph& host, const HostModel& part) {
  Graph graph = part.model.graphs[0];
  for (size_t i = 0; i < part.inputs.size(); ++i) {
    const Result<Shape> dims =
        checked_shape(values_of(host.context().tensors[part.inputs[i]].dims));
    Shape& shape = graph.tensors[graph.inputs[i]].shape;
    if (!shape.is_static() && dims.ok()) shape = *dims;
  }
  if (!can_resolve(graph) || !resolve(graph).ok()) return std::nullopt;
  return graph;
}

// As `check_devices`, for the subgraphs that some nodes call.
Status check_callees(const HostGraph& host, HostModel part, const CompileOptions& options,
                     const std::vector<TensorFacts>& known) {
  Graph& graph = part.model.graphs[0];
  for (size_t i = 0; i < part.inputs.size(); ++i) {
    const int id = part.inputs[i];
    const Result<Shape> dims = checked_shape(values_of(host.context().tensors[id].dims));
    graph.tensors[graph.inputs[i]].shape =
        known[id].shape.is_static() || !dims.ok() ? known[id].shape : *dims;
  }
  const Program program(std::make_shared<Model>(std::move(part.model)), options);
  LINNET_ASSIGN(Report report, survey_placement(program, 0, false));
  if (const std::vector<Refusal>& orphans = report.entry.orphans; !orphans.empty()) {
    return unsupported(orphans[0].device->info().name, ": ", orphans[0].reason);
  }
  if (options.devices_named) return {};
  // A composite's decomposition has become part of the entry.
  report.subgraphs.emplace_back(0, std::move(report.entry));
  bool is_in_doubt = false;
  for (const auto& [index, placement] : report.subgraphs) {
    for (const Placement::Partition& partition : placement.partitions) {
      if (partition.device != &reference_device()) continue;
      is_in_doubt = true;
      if (placement.provisional) continue;
      return unsupported("part of subgraph ", index, " would run on the slow reference kernels");
    }
  }
  if (!is_in_doubt) return {};
  // A provisional placement also lists shape arithmetic, which constant folding will remove.
  for (const Graph& each : program.model().graphs) {
    std::vector<bool> is_folded;
    LINNET_TRY(check_devices(each, options, false, is_folded).within("in its subgraphs"));
  }
  return {};
}

// Checks whether we can run one node, with the shapes in `known`, and records there what follows
// for the node's outputs.
Status try_node(const HostGraph& host, const HostGraph::Operator& op, const CompileOptions& options,
                std::vector<TensorFacts>& known) {
  const HostGraph::Operator* const alone[] = {&op};
  LINNET_ASSIGN(HostModel part, translate_host(host, alone, op.outputs));
  LINNET_TRY(validate(part.model));
  if (!subgraphs_of(op).empty()) return check_callees(host, std::move(part), options, known);
  if (op.unpacks_constant) {  // It is folded away, so no device is asked.
    for (const int id : part.outputs) known[id].is_folded = true;
    return {};
  }

  Graph& graph = part.model.graphs[0];
  std::vector<bool> is_folded(graph.tensors.size());
  for (size_t i = 0; i < part.inputs.size(); ++i) {
    graph.tensors[graph.inputs[i]].shape = known[part.inputs[i]].shape;
    is_folded[graph.inputs[i]] = known[part.inputs[i]].is_folded;
  }
  // The host's kernels are faster than the reference device's.
  const bool may_use_reference = options.devices_named || !op.has_host_kernel;
  if (can_resolve(graph)) {
    LINNET_TRY(resolve(graph));
    const bool depends_on_data =
        std::any_of(graph.nodes.begin(), graph.nodes.end(),
                    [](auto& node) { return has_trait(node, kDataDependentShape); });
    for (size_t i = 0; i < part.outputs.size(); ++i) {
      known[part.outputs[i]].shape =
          depends_on_data ? Shape::unranked() : graph.tensors[graph.outputs[i]].shape;
    }
  } else if (const auto example =
                 may_use_reference ? std::nullopt : with_default_shapes(host, part)) {
    std::vector<bool> is_folded_there = is_folded;
    LINNET_TRY(check_devices(*example, options, false, is_folded_there));
  }
  LINNET_TRY(check_devices(graph, options, may_use_reference, is_folded));
  for (size_t i = 0; i < part.outputs.size(); ++i) {
    const TensorId id = graph.outputs[i];
    known[part.outputs[i]].is_folded = is_folded[id] || graph.tensors[id].is_constant();
  }
  return {};
}

// Returns the nodes to claim. A DEQUANTIZE or DENSIFY of weights that feeds one of the host's nodes
// is given back to the host, whose kernels need to see those weights as constant.
std::vector<int> collect_claims(const HostGraph& host, std::vector<Status>& verdicts) {
  std::vector<int> claimed;
  for (size_t position = verdicts.size(); position-- > 0;) {
    const HostGraph::Operator& op = host.operators()[position];
    if (verdicts[position].ok()) {
      claimed.push_back(op.index);
      continue;
    }
    for (const int id : op.inputs) {
      const HostGraph::Operator* producer = host.producer(id);
      if (producer == nullptr || !producer->unpacks_constant) continue;
      verdicts[producer - host.operators().data()] =
          unsupported("it unpacks weights for node ", op.index);
    }
  }
  std::reverse(claimed.begin(), claimed.end());
  return claimed;
}

// Of the partitions that the host would form from `claimed`, the one that holds all of `wanted`.
Result<const TfLiteDelegateParams*> partition_containing(TfLiteContext& context,
                                                         std::span<const int> claimed,
                                                         const std::set<int>& wanted) {
  TfLiteDelegateParams* subsets = nullptr;
  int count = 0;
  LINNET_CHECK(context.PreviewDelegatePartitioning(&context, make_array(claimed).get(), &subsets,
                                                   &count) == kTfLiteOk,
               "the host does not say how it would group the nodes");
  for (const TfLiteDelegateParams& subset : std::span(subsets, count)) {
    const std::span<const int> nodes = values_of(subset.nodes_to_replace);
    const auto is_wanted = [&](int node) { return wanted.contains(node); };
    if (std::count_if(nodes.begin(), nodes.end(), is_wanted) == std::ssize(wanted)) return &subset;
  }
  return unsupported("the host runs other nodes between the accesses to variables");
}

// The host's resource variables and ours are separate. So the stateful nodes are claimed all
// together or not at all, and only if they fall into one partition.
Status try_state(const HostGraph& host, const std::set<int>& stateful, std::span<const int> claimed,
                 const CompileOptions& options, const std::vector<TensorFacts>& known) {
  const TfLiteTensor* anchor = host.anchor();
  if (anchor == nullptr) return unsupported("its subgraph names no variable of its own");
  if (anchor->bytes != 0 && !holds_state(*anchor)) {
    return unsupported("the host may already have used its variables");
  }
  LINNET_TRY(check_variables_are_private(host));
  LINNET_ASSIGN(const TfLiteDelegateParams* subset,
                partition_containing(host.context(), claimed, stateful));
  LINNET_ASSIGN(HostModel part, translate_partition(host, *subset));
  LINNET_TRY(validate(part.model));
  const bool calls_only_once = std::all_of(stateful.begin(), stateful.end(), [&](int index) {
    const HostGraph::Operator& op = *host.operator_at(index);
    return op.code == kTfLiteBuiltinCallOnce || subgraphs_of(op).empty();
  });
  // The reference device supports every operation, and is fast enough for a subgraph that runs
  // once.
  if (calls_only_once && !options.devices_named) return {};
  return check_callees(host, std::move(part), options, known);
}

}  // namespace

std::vector<int> choose_nodes(const HostGraph& host, CompileOptions options) {
  const TfLiteContext& context = host.context();
  // Once we hold the variables we must claim their nodes again, however slow at the new shapes.
  options.devices_named |= host.anchor() != nullptr && holds_state(*host.anchor());
  std::vector<TensorFacts> known;
  for (int id = 0; id < static_cast<int>(context.tensors_size); ++id) {
    known.push_back({declared_shape(context.tensors[id], host.producer(id) != nullptr)});
  }
  std::vector<Status> verdicts;
  std::set<int> stateful;
  for (const HostGraph::Operator& op : host.operators()) {
    if (has_state(host, op)) stateful.insert(op.index);
    verdicts.push_back(stateful.contains(op.index) ? Status() : try_node(host, op, options, known));
  }
  std::vector<int> claimed = collect_claims(host, verdicts);
  if (!stateful.empty()) {
    const Status verdict = try_state(host, stateful, claimed, options, known);
    for (const int index : stateful) {
      verdicts[host.operator_at(index) - host.operators().data()] = verdict;
    }
    claimed = collect_claims(host, verdicts);
  }
  for (size_t i = 0; i < verdicts.size() && log_enabled(LogLevel::kInfo); ++i) {
    if (verdicts[i].ok()) continue;
    log(LogLevel::kInfo,
        cat("node ", host.operators()[i].index, " is left to the host: ", verdicts[i].message()));
  }
  return claimed;
}

}  // namespace linnet::tflite
