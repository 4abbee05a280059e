// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/survey.h"

#include <map>

#include "runtime/device/delegated_operation.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/shape_rule.h"

namespace linnet {
namespace {

using Shapes = std::vector<Shape>;
using Placements = std::map<int, Placement>;  // By StagedGraph::source.

// How far a survey goes. Each level includes those before it.
enum class Depth { kForecast, kPrepareExternals, kMakePlans };

// The address of a value that is present, but known only when the graph runs.
std::byte unknown_data;

bool all_static(std::span<const Shape> shapes) {
  return std::all_of(shapes.begin(), shapes.end(), std::mem_fn(&Shape::is_static));
}

Shapes declared_inputs(const StagedGraph& graph) {
  Shapes shapes;
  for (const TensorId id : graph.inputs) shapes.push_back(graph.slots[id].declared);
  return shapes;
}

// Devices trust the shapes of a node that looks resolved, but declared shapes are unchecked. So
// this forgets the output shapes of each node that its shape rule refuses, or that planning would
// drop as empty.
Graph with_trusted_shapes(Graph graph) {
  for (Node& node : graph.nodes) {
    if (!is_resolved(graph, node)) continue;
    const auto has_elements = [&](TensorId id) { return graph.tensors[id].shape.elements() != 0; };
    if (infer_shapes(graph, node).ok() &&
        std::any_of(node.outputs.begin(), node.outputs.end(), has_elements))
      continue;
    for (const TensorId id : node.outputs) graph.tensors[id].shape = Shape::unranked();
  }
  return graph;
}

// The dry run of one graph. Each call of a subgraph gets a Survey of its own.
class Survey {
 public:
  // `placements` is null if only shapes are wanted. Each graph's first visit fills in its entry.
  Survey(const Program& program, const StagedGraph& graph, Depth depth, Placements* placements)
      : program_(program),
        graph_(graph),
        depth_(depth),
        placements_(placements),
        is_first_visit_(placements != nullptr && !placements->contains(graph.source)) {
    values_.reserve(graph.slots.size());
    overwrites_.reserve(graph.slots.size());
    for (const Slot& slot : graph.slots) {
      values_.push_back({slot.constant ? const_cast<void*>(slot.constant.get()) : &unknown_data, 0,
                         slot.declared});
      overwrites_.push_back(slot.overwrites);
    }
  }

  // A loop writes each carried value over its previous one, so the body's plans must update in
  // place.
  void treat_as_loop_body() {
    for (int i = 0; i < std::ssize(graph_.outputs); ++i) {
      const Slot& slot = graph_.slots[graph_.outputs[i]];
      if (slot.output == i && slot.variable == Slot::kNone && !graph_.passes_through(i)) {
        overwrites_[graph_.outputs[i]] = graph_.inputs[i];
      }
    }
  }

  // Returns the output shapes. After an error it only forecasts the remaining stages, and `failure`
  // gives the first error.
  Shapes run(std::span<const Shape> input_shapes) {
    for (size_t i = 0; i < input_shapes.size(); ++i)
      values_[graph_.inputs[i]].shape = input_shapes[i];
    for (int position = 0; position < std::ssize(graph_.instructions); ++position) {
      const Instruction& instruction = graph_.instructions[position];
      instruction.stage != nullptr ? visit_stage(position) : visit_node(instruction);
    }
    if (is_first_visit_) finish_placement();
    return shapes_of(graph_.outputs);
  }

  const Status& failure() const { return failure_; }
  std::map<int, int64_t>& macs() { return macs_; }

 private:
  Shapes shapes_of(std::span<const TensorId> ids) const {
    Shapes shapes;
    shapes.reserve(ids.size());
    for (const TensorId id : ids) shapes.push_back(id != kNoTensor ? values_[id].shape : Shape());
    return shapes;
  }

  void note(const Status& status) {
    if (failure_.ok()) failure_ = status;
  }

  bool can_plan(const Instruction& instruction) const {
    const std::vector<TensorId>& inputs = instruction.node.inputs;
    const std::vector<int>& keys = instruction.stage->keys;
    return failure_.ok() &&
           std::all_of(inputs.begin(), inputs.end(),
                       [&](TensorId id) { return values_[id].shape.is_static(); }) &&
           std::all_of(keys.begin(), keys.end(),
                       [&](int key) { return values_[inputs[key]].data != &unknown_data; });
  }

  void forecast(const Graph& stage) {
    placement_.append(placement_of(stage, partition(stage, Topology(stage), program_.options())));
  }

  void visit_stage(int position) {
    const Instruction& instruction = graph_.instructions[position];
    if (can_plan(instruction)) {
      note(plan({graph_, position, values_, overwrites_}));
      if (failure_.ok()) return;
    }
    if (!is_first_visit_) return;
    forecast(with_trusted_shapes(instruction.stage->graph));
    placement_.provisional = true;
  }

  Status plan(const StageArguments& arguments) {
    const Instruction& instruction = arguments.instruction();
    const auto pass_on = [&](size_t i, const Shape& shape,
                             const std::shared_ptr<const void>& data) {
      Value& value = values_[instruction.node.outputs[i]];
      if (!instruction.stage->is_dynamic[i]) value.shape = shape;
      if (data != nullptr) value.data = const_cast<void*>(constants_.emplace_back(data).get());
    };
    if (depth_ == Depth::kMakePlans) {
      key_ = PlanKey(arguments).update();
      LINNET_ASSIGN(const auto plan, program_.plan_for(arguments, key_));
      if (is_first_visit_) placement_.append(plan->placement);
      for (size_t i = 0; i < plan->outputs.size(); ++i) {
        pass_on(i, plan->outputs[i].shape, plan->outputs[i].constant);
      }
    } else {
      LINNET_ASSIGN(const Graph resolved, specialize(arguments, program_.model().weights.get()));
      if (is_first_visit_) forecast(resolved);
      for (const Node& node : resolved.nodes) macs_[node.origin] += count_macs(resolved, node);
      for (size_t i = 0; i < resolved.outputs.size(); ++i) {
        const Tensor& output = resolved.tensors[resolved.outputs[i]];
        pass_on(i, output.shape, output.data);
      }
    }
    return {};
  }

  // Surveys a subgraph, and returns its output shapes, or none if they are unknown. Arguments that
  // its shape rules refuse are no error here, since the callee may never run with them.
  Shapes visit_callee(const Node& call, const StagedGraph& callee, std::span<const Shape> arguments,
                      bool is_loop_body = false) {
    const bool is_known = failure_.ok() && all_static(arguments) &&
                          std::count(call.inputs.begin(), call.inputs.end(), kNoTensor) == 0;
    if (!is_known && (placements_ == nullptr || placements_->contains(callee.source))) {
      adopt_orphans(call, callee);
      return {};
    }
    Survey survey(program_, callee, is_known ? depth_ : Depth::kForecast, placements_);
    if (is_loop_body) survey.treat_as_loop_body();
    Shapes results = is_known ? survey.run(arguments) : survey.run(declared_inputs(callee));
    if (survey.failure().code() != Code::kInvalid) note(survey.failure());
    adopt_orphans(call, callee);
    return is_known && survey.failure().ok() ? results : Shapes();
  }

  // If no device takes some operation of the callee, the call is an orphan too.
  void adopt_orphans(const Node& call, const StagedGraph& callee) {
    if (!is_first_visit_ || placements_->at(callee.source).orphans.empty()) return;
    const Refusal& inner = placements_->at(callee.source).orphans.front();
    placement_.orphans.push_back(
        {call.origin, call.op, inner.device, cat(inner.op, " in a subgraph: ", inner.reason)});
  }

  // The output shapes of a node that the runtime runs, or none if they are unknown.
  Shapes infer_outputs(const Instruction& instruction) {
    const Node& node = instruction.node;
    Shapes arguments = shapes_of(node.inputs);
    switch (node.op) {
      case Op::kIf: {
        const std::span<const Shape> passed = std::span(arguments).subspan(1);
        Shapes results = visit_callee(node, instruction.callees[0], passed);
        const Shapes others = visit_callee(node, instruction.callees[1], passed);
        results.resize(std::min(results.size(), others.size()));
        for (size_t i = 0; i < results.size(); ++i) {
          if (results[i] != others[i]) results[i] = Shape::unranked();
        }
        return results;
      }
      case Op::kWhile: {
        visit_callee(node, instruction.callees[0], arguments);
        Shapes results = visit_callee(node, instruction.callees[1], arguments, true);
        return std::equal(results.begin(), results.end(), arguments.begin()) ? results : Shapes();
      }
      case Op::kCallOnce:
        return visit_callee(node, instruction.callees[0], {});
      case Op::kReadVariable:
        return {program_.model().variables[node.get<Reference>().index].shape};
      case Op::kExternal: {
        if (depth_ == Depth::kForecast || !failure_.ok() || !all_static(arguments)) return {};
        Result<Shapes> results =
            program_.model().externals[node.get<Reference>().index]->prepare(arguments);
        note(results.status());
        return results.ok() ? std::move(*results) : Shapes();
      }
      default:
        return {};
    }
  }

  void place_external(const Node& node) {
    const auto* delegated = as_delegated(*program_.model().externals[node.get<Reference>().index]);
    if (delegated == nullptr) return;
    placement_.partitions.push_back({delegated->device, delegated->operations, delegated->macs});
  }

  void visit_node(const Instruction& instruction) {
    if (instruction.node.op == Op::kAssignVariable) return;
    if (is_first_visit_ && instruction.node.op == Op::kExternal) place_external(instruction.node);
    const Shapes shapes = infer_outputs(instruction);
    for (size_t i = 0; i < shapes.size(); ++i) {
      Shape& shape = values_[instruction.node.outputs[i]].shape;
      if (!shape.is_static() && shapes[i].is_static()) shape = shapes[i];
    }
  }

  void finish_placement() {
    const std::vector<const Device*>& devices = program_.options().devices;
    const auto cpu = std::find_if(devices.begin(), devices.end(), [](const Device* device) {
      return device->info().kind == DeviceKind::kCpu;
    });
    account_for_every_operation(program_.model().graphs[graph_.source],
                                cpu != devices.end() ? **cpu : *devices.front(), placement_);
    (*placements_)[graph_.source] = std::move(placement_);
  }

  const Program& program_;
  const StagedGraph& graph_;
  Depth depth_;
  Placements* placements_;
  bool is_first_visit_;
  // Per slot, as in StageArguments.
  std::vector<Value> values_;
  std::vector<TensorId> overwrites_;
  // The data in `values_` that stages have folded.
  std::vector<std::shared_ptr<const void>> constants_;
  std::string key_;
  Placement placement_;
  std::map<int, int64_t> macs_;  // By Node::origin, where no plan is made.
  Status failure_;
};

}  // namespace

Result<std::vector<Shape>> survey_shapes(const Program& program, int graph,
                                         std::span<const Shape> input_shapes) {
  LINNET_ASSIGN(const StagedGraph* staged, program.staged(graph));
  Survey survey(program, *staged, Depth::kMakePlans, nullptr);
  Shapes shapes = survey.run(input_shapes);
  LINNET_TRY(survey.failure());
  return shapes;
}

Result<Outline> survey_outline(const Program& program, int graph,
                               std::span<const Shape> input_shapes) {
  LINNET_ASSIGN(const StagedGraph* staged, program.staged(graph));
  Survey survey(program, *staged, Depth::kPrepareExternals, nullptr);
  Shapes shapes = survey.run(input_shapes);
  LINNET_TRY(survey.failure());
  return Outline{std::move(shapes), std::move(survey.macs())};
}

Result<Report> survey_placement(const Program& program, int graph, bool makes_plans) {
  LINNET_ASSIGN(const StagedGraph* staged, program.staged(graph));
  Placements placements;
  Survey survey(program, *staged, makes_plans ? Depth::kMakePlans : Depth::kForecast, &placements);
  survey.run({});
  if (survey.failure().code() != Code::kInvalid) LINNET_TRY(survey.failure());
  Report report{std::move(placements.extract(graph).mapped())};
  report.subgraphs.assign(placements.begin(), placements.end());
  // Transposes that we added ourselves are no reason to refuse the caller's model.
  std::erase_if(report.entry.orphans, [](const Refusal& orphan) { return orphan.operation < 0; });
  return report;
}

}  // namespace linnet
