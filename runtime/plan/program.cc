// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/program.h"

#include "runtime/base/log.h"
#include "runtime/graph/constants.h"
#include "runtime/graph/widening.h"
#include "runtime/ops/table.h"
#include "runtime/plan/failures.h"
#include "runtime/plan/survey.h"

namespace linnet {
namespace {

bool is_cpu(const Device* device) { return device->info().kind == DeviceKind::kCpu; }

// Loads all constants from the model file, since accelerators inspect a node's weights to decide
// whether to accept it.
Status load_weights_for_accelerators(CallTree& tree) {
  for (CallTree& callee : tree.callees) LINNET_TRY(load_weights_for_accelerators(callee));
  Graph& graph = tree.graph;
  LINNET_TRY(make_resident(graph));
  // No accelerator takes int4 or int2 weights, so those of 8-bit layers are widened to int8.
  for (const Node& node : graph.nodes) {
    if (!node.has_input(0) || !node.has_input(1) || !is_8_bit(graph.input_of(node, 0).type))
      continue;
    Tensor& weights = graph.tensors[node.inputs[1]];
    if (is_packed(weights.type)) weights = widened(weights, DType::kInt8);
  }
  return {};
}

// Runs the passes that need no shapes on a graph and its callees, and splits them into stages.
Result<StagedGraph> stage_graph(const Model& model, int graph, const CompileOptions& options) {
  const std::vector<const Device*>& devices = options.devices;
  const auto cpu = std::find_if(devices.begin(), devices.end(), is_cpu);
  const bool has_cpu = cpu != devices.end();
  CallTree tree = build_call_tree(model, graph, {has_cpu, options.keep_graphs});
  if (!std::all_of(devices.begin(), devices.end(), is_cpu)) {
    LINNET_TRY(load_weights_for_accelerators(tree));
  }
  return split_into_stages(std::move(tree),
                           has_cpu && *cpu != &reference_device() ? *cpu : nullptr);
}

void log_refusals(const Plan& plan) {
  for (const Refusal& refusal : plan.placement.refusals) {
    log(LogLevel::kInfo, cat(refusal.device->info().name, " refused operation ", refusal.operation,
                             " (", refusal.op, "): ", refusal.reason));
  }
}

}  // namespace

Program::Program(std::shared_ptr<const Model> model, CompileOptions options)
    : model_(std::move(model)), options_(std::move(options)), staged_(model_->graphs.size()) {
  if (!options_.devices_named) options_.failed_devices = std::make_shared<FailedDevices>();
}

Result<const StagedGraph*> Program::staged(int graph) const {
  const std::lock_guard lock(staging_mutex_);
  if (staged_[graph] == nullptr) {
    LINNET_ASSIGN(StagedGraph made, stage_graph(*model_, graph, options_));
    staged_[graph] = std::make_unique<StagedGraph>(std::move(made));
  }
  return staged_[graph].get();
}

Result<std::shared_ptr<const Plan>> Program::plan_for(const StageArguments& arguments,
                                                      std::string_view key) const {
  const Stage& stage = *arguments.instruction().stage;
  const std::lock_guard lock(stage.mutex);
  if (const std::shared_ptr<const Plan>* known = stage.plans.find(key)) return *known;

  const bool logs_refusals = log_enabled(LogLevel::kInfo);
  const PlanContext context{.options = options_,
                            .relaxed = model_->relaxed,
                            .weights = model_->weights,
                            // Only a stage's first few plans use the cache directory. Ever-changing
                            // shapes would otherwise evict every other entry.
                            .uses_cache_dir = stage.plans_made < kLeastKeptPlans,
                            .wants_placement = !has_report_ || logs_refusals};
  LINNET_ASSIGN(Plan made, plan_stage(arguments, context));
  auto plan = std::make_shared<const Plan>(std::move(made));
  if (logs_refusals) log_refusals(*plan);
  if (stage.plans_made++ > 0) count_recompilation(*plan);
  return stage.plans.insert(key, plan, cost_of_keeping(*plan), kPlanBudgetBytes);
}

// Called for each plan of a stage but the first. If the plan uses an accelerator, logs the
// recompilation and writes the report again with the new count.
void Program::count_recompilation(const Plan& plan) const {
  const auto step = std::find_if(plan.steps.begin(), plan.steps.end(), [](const Step& each) {
    return each.device != nullptr && !is_cpu(each.device);
  });
  if (step == plan.steps.end()) return;
  Report report = report_;
  report.recompilations = ++recompilations_;
  log(LogLevel::kInfo, cat(step->device->info().name, " has compiled again for new shapes (",
                           report.recompilations, " so far)"));
  write_report_if_wanted(report);
}

void Program::write_report_if_wanted(const Report& report) const {
  if (options_.settings.report.empty()) return;
  const Status written = write_report(report, options_.settings.report);
  if (!written.ok()) log(LogLevel::kWarning, written.message());
}

Result<std::shared_ptr<const Program>> Program::compile(std::shared_ptr<const Model> model,
                                                        CompileOptions options, int entry) {
  LINNET_TRY(validate(*model));
  const auto program = std::make_shared<Program>(std::move(model), std::move(options));
  LINNET_ASSIGN(program->report_, survey_placement(*program, entry, true));
  program->has_report_ = true;
  if (const auto& orphans = program->report_.entry.orphans; !orphans.empty()) {
    return unsupported(orphans[0].device->info().name, " cannot run operation ",
                       orphans[0].operation, " (", orphans[0].op, "): ", orphans[0].reason);
  }
  program->write_report_if_wanted(program->report_);
  return program;
}

Result<Placement> Program::forecast(std::shared_ptr<const Model> model, CompileOptions options) {
  LINNET_TRY(validate(*model));
  const Program program(std::move(model), std::move(options));
  LINNET_ASSIGN(Report report, survey_placement(program, 0, false));
  return std::move(report.entry);
}

Result<std::vector<Shape>> Program::prepare(std::span<const Shape> input_shapes, int graph) const {
  return survey_shapes(*this, graph, input_shapes);
}

}  // namespace linnet
