#include "runtime/plan/program.h"

#include <map>

#include "runtime/base/log.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/shape_rule.h"
#include "runtime/ops/table.h"
#include "runtime/plan/failures.h"
#include "runtime/plan/resolve.h"

namespace linnet {
namespace {

std::vector<Shape> declared_input_shapes(const Graph& graph) {
  std::vector<Shape> shapes;
  for (const TensorId id : graph.inputs) shapes.push_back(graph.tensors[id].shape);
  return shapes;
}

bool can_plan_from_shapes(const Stage& stage, std::span<const Value> values) {
  for (size_t i = 0; i < stage.inputs.size(); ++i) {
    if (stage.is_key[i] || !values[stage.inputs[i]].shape.is_static()) return false;
  }
  return true;
}

void pass_on_shapes(const Stage& stage, const Graph& resolved, std::span<Value> values) {
  for (size_t i = 0; i < stage.outputs.size(); ++i) {
    if (!stage.is_dynamic[i]) {
      values[stage.outputs[i]].shape = resolved.tensors[resolved.outputs[i]].shape;
    }
  }
}

// Asks the host's own operators for their outputs' shapes, so that later stages can be planned.
Status pass_on_external_shapes(const Model& model, const Stage& stage, const Plan& plan,
                               std::span<Value> values) {
  std::map<TensorId, Shape> known;
  for (const Step& step : plan.steps) {
    if (step.executable != nullptr || step.node.op != Op::kExternal) continue;
    std::vector<Shape> input_shapes;
    for (const TensorId id : step.node.inputs) {
      input_shapes.push_back(id != kNoTensor ? plan.graph.tensors[id].shape : Shape());
    }
    ExternalOperation& external = *model.externals[step.node.get<Reference>().index];
    LINNET_ASSIGN(const std::vector<Shape> shapes, external.prepare(input_shapes));
    for (size_t i = 0; i < shapes.size(); ++i) known[step.node.outputs[i]] = shapes[i];
  }
  for (size_t i = 0; i < stage.outputs.size(); ++i) {
    const auto found = known.find(plan.graph.outputs[i]);
    if (found != known.end()) values[stage.outputs[i]].shape = found->second;
  }
  return {};
}

Graph without_names(const Graph& source) {
  Graph graph{{}, source.nodes, source.inputs, source.outputs};
  graph.tensors.reserve(source.tensors.size());
  for (const Tensor& tensor : source.tensors) {
    graph.add({tensor.type, tensor.shape, tensor.quantization, tensor.data});
  }
  return graph;
}

// Devices trust the shapes of a node that looks resolved. Declared shapes may be such that the rule
// refuses them, or that planning would drop the node; then its results' shapes are forgotten.
Graph with_trusted_shapes(Graph graph) {
  for (Node& node : graph.nodes) {
    if (has_trait(node, kRunByRuntime) || !is_resolved(graph, node)) continue;
    const auto has_elements = [&](TensorId id) { return graph.tensors[id].shape.elements() != 0; };
    if (infer_shapes(graph, node).ok() &&
        std::any_of(node.outputs.begin(), node.outputs.end(), has_elements))
      continue;
    for (const TensorId id : node.outputs) graph.tensors[id].shape = Shape::unranked();
  }
  return graph;
}

Placement forecast(const Graph& graph, const CompileOptions& options) {
  return placement_of(graph, partition(graph, Topology(graph), options));
}

}  // namespace

Program::Program(std::shared_ptr<const Model> model, CompileOptions options)
    : model_(std::move(model)), options_(std::move(options)) {
  if (!options_.devices_named) options_.failed_devices = std::make_shared<FailedDevices>();
  for (const Graph& source : model_->graphs) {
    Graph graph = options_.keep_graphs ? source : without_names(source);
    fold_constants(graph);
    std::vector<Stage> stages = split_into_stages(graph);
    auto plans = std::make_unique<PlanCache[]>(stages.size());
    graphs_.push_back({std::move(graph), std::move(stages), std::move(plans)});
  }
}

Result<std::shared_ptr<const Specialization>> Program::specialize(
    int graph, size_t stage, std::span<const Value> values) const {
  const StagedGraph& staged = graphs_[graph];
  return staged.plans[stage].get(staged.stages[stage], values, options_, model_->relaxed);
}

Program::Survey Program::survey(int graph, std::span<const Shape> input_shapes,
                                bool make_plans) const {
  const StagedGraph& staged = graphs_[graph];
  Survey survey;
  std::vector<Value> values(staged.frame.tensors.size());
  for (size_t id = 0; id < values.size(); ++id) {
    // Any address will do to say "not omitted": only keys are read, and stages with keys wait.
    values[id] = {.data = &survey, .shape = staged.frame.tensors[id].shape};
  }
  for (size_t i = 0; i < input_shapes.size(); ++i) {
    values[staged.frame.inputs[i]].shape = input_shapes[i];
  }
  const auto place_stage = [&](size_t index) -> Status {
    const Stage& stage = staged.stages[index];
    if (make_plans) {
      LINNET_ASSIGN(const auto specialization, specialize(graph, index, values));
      LINNET_TRY(pass_on_external_shapes(*model_, stage, specialization->plan, values));
      survey.placement.append(specialization->plan.placement);
      pass_on_shapes(stage, specialization->plan.graph, values);
    } else {
      LINNET_ASSIGN(const Graph resolved, Binding(stage, values).apply(stage));
      survey.placement.append(forecast(resolved, options_));
      pass_on_shapes(stage, resolved, values);
    }
    return {};
  };
  for (size_t index = 0; index < staged.stages.size(); ++index) {
    if (survey.first_error.ok() && can_plan_from_shapes(staged.stages[index], values)) {
      survey.first_error = place_stage(index);
      if (survey.first_error.ok()) continue;
    }
    survey.placement.append(forecast(with_trusted_shapes(staged.stages[index].graph), options_));
    survey.placement.provisional = true;
  }
  for (const TensorId id : staged.frame.outputs) survey.output_shapes.push_back(values[id].shape);
  return survey;
}

Status Program::place(int entry, bool make_plans) {
  const auto cpu = std::find_if(options_.devices.begin(), options_.devices.end(), [](auto* device) {
    return device->info().kind == DeviceKind::kCpu;
  });
  const Device& default_device = cpu != options_.devices.end() ? **cpu : *options_.devices.front();
  std::map<int, Placement> placements;
  const auto visit = [&](int index, const auto& visit_callee) -> Status {
    if (placements.contains(index)) return {};
    const Graph& source = model_->graphs[index];
    Survey result = survey(index, declared_input_shapes(source), make_plans && index == entry);
    const Code code = result.first_error.code();
    if (code != Code::kOk && code != Code::kInvalid) return result.first_error;
    Placement& placement = placements[index] = std::move(result.placement);
    account_for_every_operation(source, default_device, placement);
    for (const Node& node : source.nodes) {
      for (const int callee : callees_of(node)) {
        LINNET_TRY(visit_callee(callee, visit_callee));
        if (placements[callee].orphans.empty()) continue;
        const Refusal& inner = placements[callee].orphans.front();
        placement.orphans.push_back(
            {node.origin, node.op, inner.device, cat(inner.op, " in a subgraph: ", inner.reason)});
      }
    }
    return {};
  };
  LINNET_TRY(visit(entry, visit));
  report_.entry = std::move(placements.extract(entry).mapped());
  report_.subgraphs.assign(placements.begin(), placements.end());
  // Transposes that we added ourselves are no reason to refuse the caller's model.
  std::erase_if(report_.entry.orphans, [](const Refusal& orphan) { return orphan.operation < 0; });
  return {};
}

Result<std::shared_ptr<const Program>> Program::compile(std::shared_ptr<const Model> model,
                                                        CompileOptions options, int entry) {
  LINNET_TRY(validate(*model));
  const auto program = std::make_shared<Program>(std::move(model), std::move(options));
  LINNET_TRY(program->place(entry, true));
  if (const auto& orphans = program->report_.entry.orphans; !orphans.empty()) {
    return unsupported(orphans[0].device->info().name, " cannot run operation ",
                       orphans[0].operation, " (", orphans[0].op, "): ", orphans[0].reason);
  }
  if (const std::string& destination = program->options_.settings.report; !destination.empty()) {
    const Status written = write_report(program->report_, destination);
    if (!written.ok()) log(LogLevel::kWarning, written.message());
  }
  return program;
}

Result<std::vector<Refusal>> Program::find_unsupported(std::shared_ptr<const Model> model,
                                                       CompileOptions options) {
  LINNET_TRY(validate(*model));
  Program program(std::move(model), std::move(options));
  LINNET_TRY(program.place(0, false));
  return std::move(program.report_.entry.orphans);
}

Result<std::vector<Shape>> Program::prepare(std::span<const Shape> input_shapes, int graph) const {
  Survey result = survey(graph, input_shapes, true);
  LINNET_TRY(result.first_error);
  return std::move(result.output_shapes);
}

}  // namespace linnet
