// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/stages.h"

#include <unordered_map>

#include "runtime/graph/constants.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/table.h"
#include "runtime/plan/passes/indices.h"
#include "runtime/plan/slots.h"

namespace linnet {
namespace {

// Levels run in order. Each has some nodes that the runtime runs, followed by the nodes of one
// stage.
struct Level {
  std::vector<int> runtime_nodes;
  std::vector<int> device_nodes;
};

// Keeps the nodes that the runtime runs in order where that matters. Accesses to different
// variables may be reordered, so all of a streaming model's reads come first and its assignments
// last.
class RuntimeOrder {
 public:
  // Returns the node's level, which is at least `level`.
  int place(const Node& node, bool calls_variables, int level) {
    if (node.op == Op::kReadVariable || node.op == Op::kAssignVariable) {
      int& last = last_access_[node.get<Reference>().index];
      last = std::max({level, last, last_barrier_});
      last_any_access_ = std::max(last_any_access_, last);
      return last;
    }
    last_call_ = std::max({level, last_call_, calls_variables ? last_any_access_ : 0});
    if (calls_variables) last_barrier_ = last_call_;
    return last_call_;
  }

 private:
  std::unordered_map<int32_t, int> last_access_;
  int last_any_access_ = 0;
  int last_call_ = 0;
  int last_barrier_ = 0;
};

std::span<CallTree> callees_in(CallTree& tree, const Node& node) {
  const std::vector<int> indices = callees_of(node);
  return std::span(tree.callees).subspan(indices.empty() ? 0 : indices[0], indices.size());
}

bool calls_variables(CallTree& tree, const Node& node) {
  const std::span<CallTree> callees = callees_in(tree, node);
  return std::any_of(callees.begin(), callees.end(),
                     [](const CallTree& callee) { return callee.uses_variables; });
}

// Puts each node into the earliest level at which its inputs are available. `is_derived` is from
// find_shape_derived.
std::vector<Level> assign_levels(CallTree& tree, const std::vector<bool>& is_derived) {
  // The first level that can use a tensor: as a device node's data, as a value that decides a
  // shape, and as an input of a node that the runtime runs.
  struct FirstLevel {
    int as_data = 0;
    int as_key = 0;
    int for_runtime = 0;
  };
  const Graph& graph = tree.graph;
  std::vector<FirstLevel> first(graph.tensors.size());
  std::vector<Level> levels(1);
  RuntimeOrder order;
  int last_stateful = 0;
  for (int index = 0; index < std::ssize(graph.nodes); ++index) {
    const Node& node = graph.nodes[index];
    const bool is_runtime = has_trait(node, kRunByRuntime);
    int level = 0;
    for_each_read(node, [&](TensorId id) {
      level = std::max(level, is_runtime ? first[id].for_runtime : first[id].as_data);
    });
    for_each_shape_input(node, [&](TensorId id) { level = std::max(level, first[id].as_key); });
    if (is_runtime) {
      level = order.place(node, calls_variables(tree, node), level);
    } else if (has_trait(node, kStateful)) {
      level = last_stateful = std::max(level, last_stateful);
    }
    for (const TensorId id : node.outputs) {
      first[id] = {level + (has_trait(node, kDataDependentShape) ? 1 : 0),
                   level + (is_runtime || is_derived[id] ? 0 : 1), level + (is_runtime ? 0 : 1)};
    }
    if (level == std::ssize(levels)) levels.emplace_back();
    (is_runtime ? levels[level].runtime_nodes : levels[level].device_nodes).push_back(index);
  }
  return levels;
}

// Per tensor: whether planning needs its value.
std::vector<bool> find_shape_deciders(const Graph& graph, const std::vector<bool>& is_derived,
                                      std::span<const TensorId> needed_later = {}) {
  std::vector<bool> decides(graph.tensors.size());
  for (const TensorId id : needed_later) decides[id] = true;
  const auto mark = [&](TensorId id) { decides[id] = true; };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    for_each_shape_input(*node, mark);
    const auto must_fold = [&](TensorId id) { return decides[id] && is_derived[id]; };
    if (!has_trait(*node, kReadsOnlyShape) &&
        std::any_of(node->outputs.begin(), node->outputs.end(), must_fold)) {
      for_each_read(*node, mark);
    }
  }
  return decides;
}

// Operations that can make a large tensor from a few numbers, or from a constant.
bool can_be_deferred(Op op) {
  return op == Op::kBroadcastTo || op == Op::kFill || op == Op::kGather || op == Op::kOneHot ||
         op == Op::kRange || op == Op::kSlice || op == Op::kStridedSlice || op == Op::kTile;
}

// Computes Folding::may_defer. Nothing is deferred unless the tuned CPU takes every node that would
// then be left unfolded.
std::vector<bool> find_deferrable(const Graph& stage, const std::vector<bool>& decides,
                                  const std::vector<bool>& is_derived, const Device* tuned_cpu) {
  if (tuned_cpu == nullptr) return {};
  std::vector<bool> may_defer(stage.tensors.size());
  std::vector<bool> follows(stage.tensors.size());
  for (const Node& node : stage.nodes) {
    if (node.outputs.empty() || has_trait(node, kReadsOnlyShape)) continue;
    const TensorId result = node.outputs[0];
    const auto is_needed = [&](TensorId id) -> bool { return decides[id]; };
    if (!is_derived[result] || std::any_of(node.outputs.begin(), node.outputs.end(), is_needed)) {
      continue;
    }
    bool is_affected = may_defer[result] = can_be_deferred(node.op);
    for_each_read(node, [&](TensorId id) { is_affected = is_affected || follows[id]; });
    if (!is_affected) continue;
    if (is_resolved(stage, node) || !tuned_cpu->estimate(stage, node).ok()) return {};
    for (const TensorId id : node.outputs) follows[id] = true;
  }
  return may_defer;
}

// Turns a CallTree into a StagedGraph; see split_into_stages.
class Splitter {
 public:
  Splitter(CallTree tree, const Device* tuned_cpu)
      : tree_(std::move(tree)),
        graph_(tree_.graph),
        tuned_cpu_(tuned_cpu),
        topology_(graph_),
        is_derived_(find_shape_derived(graph_)),
        decides_(find_shape_deciders(graph_, is_derived_)),
        staged_{tree_.source},
        slots_(graph_.tensors.size(), kNoTensor) {}

  Result<StagedGraph> run() {
    LINNET_ASSIGN(staged_.inputs, slots_of(graph_.inputs));
    LINNET_ASSIGN(staged_.outputs, slots_of(graph_.outputs));
    for (const Level& level : assign_levels(tree_, is_derived_)) {
      for (const int index : level.runtime_nodes) LINNET_TRY(add_runtime_node(graph_.nodes[index]));
      if (!level.device_nodes.empty()) LINNET_TRY(add_stage(level.device_nodes));
    }
    place_slots(staged_, is_barrier_);
    return std::move(staged_);
  }

 private:
  Result<std::vector<TensorId>> slots_of(std::vector<TensorId> ids) {
    for (TensorId& id : ids) {
      if (id == kNoTensor) continue;
      if (slots_[id] == kNoTensor) {
        const Tensor& original = graph_.tensors[id];
        Tensor tensor{.type = original.type, .shape = original.shape, .data = original.data};
        LINNET_TRY(make_resident(tensor));
        slots_[id] = static_cast<TensorId>(staged_.slots.size());
        staged_.slots.push_back({tensor.type, tensor.shape, std::move(tensor.data)});
      }
      id = slots_[id];
    }
    return ids;
  }

  Status add(Instruction instruction, bool is_barrier) {
    LINNET_ASSIGN(instruction.node.inputs, slots_of(std::move(instruction.node.inputs)));
    LINNET_ASSIGN(instruction.node.outputs, slots_of(std::move(instruction.node.outputs)));
    staged_.instructions.push_back(std::move(instruction));
    is_barrier_.push_back(is_barrier);
    return {};
  }

  Status add_runtime_node(const Node& node) {
    Instruction instruction{node};
    const bool is_barrier = calls_variables(tree_, node);
    for (CallTree& callee : callees_in(tree_, node)) {
      LINNET_ASSIGN(StagedGraph staged, split_into_stages(std::move(callee), tuned_cpu_));
      instruction.callees.push_back(std::move(staged));
    }
    return add(std::move(instruction), is_barrier);
  }

  Status add_stage(std::span<const int> nodes) {
    Excerpt excerpt = take_out(graph_, topology_, nodes);
    std::unique_ptr<Stage> stage(new Stage{std::move(excerpt.graph)});
    const Graph& part = stage->graph;

    // What an earlier stage has derived from shapes is as good as a constant here.
    std::vector<TensorId> derived_inputs;
    for (size_t i = 0; i < part.inputs.size(); ++i) {
      if (is_derived_[excerpt.inputs[i]]) derived_inputs.push_back(part.inputs[i]);
    }
    std::vector<TensorId> later_keys;
    for (size_t i = 0; i < part.outputs.size(); ++i) {
      const TensorId id = excerpt.outputs[i];
      if (decides_[id]) later_keys.push_back(part.outputs[i]);
      stage->is_dynamic.push_back(
          has_trait(graph_.nodes[topology_.producer(id)], kDataDependentShape));
    }
    const std::vector<bool> decides =
        find_shape_deciders(part, find_shape_derived(part, derived_inputs), later_keys);
    for (int i = 0; i < std::ssize(part.inputs); ++i) {
      if (decides[part.inputs[i]]) stage->keys.push_back(i);
    }
    stage->may_defer = find_deferrable(part, decides, find_shape_derived(part), tuned_cpu_);
    Node node{.inputs = std::move(excerpt.inputs), .outputs = std::move(excerpt.outputs)};
    return add({std::move(node), std::move(stage)}, false);
  }

  CallTree tree_;
  Graph& graph_;
  const Device* tuned_cpu_;
  const Topology topology_;
  const std::vector<bool> is_derived_;
  const std::vector<bool> decides_;
  StagedGraph staged_;
  std::vector<TensorId> slots_;  // Per tensor.
  std::vector<bool> is_barrier_;
};

}  // namespace

Result<StagedGraph> split_into_stages(CallTree tree, const Device* tuned_cpu) {
  return Splitter(std::move(tree), tuned_cpu).run();
}

bool follows_from_input_shapes(const Graph& graph) {
  const std::vector<bool> is_derived = find_shape_derived(graph);
  std::vector<bool> is_dynamic(graph.tensors.size());
  bool follows = true;
  for (const Node& node : graph.nodes) {
    for_each_shape_input(node, [&](TensorId id) { follows = follows && is_derived[id]; });
    for_each_read(node, [&](TensorId id) { follows = follows && !is_dynamic[id]; });
    for (const TensorId id : node.outputs) {
      is_dynamic[id] = has_trait(node, kDataDependentShape) ||
                       (has_trait(node, kRunByRuntime) && !graph.tensors[id].shape.is_static());
    }
  }
  return follows;
}

}  // namespace linnet
