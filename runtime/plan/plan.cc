// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/plan.h"

#include "runtime/graph/constants.h"
#include "runtime/plan/arena.h"
#include "runtime/plan/cache.h"
#include "runtime/plan/failures.h"

namespace linnet {
namespace {

constexpr int kNoOperand = -1;

bool can_fall_back(const Region& region, const CompileOptions& options) {
  return options.failed_devices != nullptr &&
         region.device->info().kind == DeviceKind::kAccelerator;
}

// Compiles a partitioned graph into a Plan. Call place_outputs, add_step for each region, and
// finish.
class PlanBuilder {
 public:
  PlanBuilder(Graph& graph, const Topology& topology, const std::vector<Region>& regions,
              const PlanContext& context)
      : graph_(graph),
        topology_(topology),
        regions_(regions),
        context_(context),
        region_of_(graph.nodes.size()),
        operands_(graph.tensors.size(), kNoOperand),
        device_updates_(regions.size()) {
    for (int index = 0; index < std::ssize(regions); ++index) {
      for (const int node : regions[index].nodes) region_of_[node] = index;
    }
    for (int i = 0; i < std::ssize(graph.inputs); ++i) operands_[graph.inputs[i]] = i;
  }

  // Decides how each output is written. Normally the step that computes it writes it directly. A
  // final copy step does so if that would overwrite an input too early, or if the output is also an
  // input or another output.
  Status place_outputs(std::span<const InPlaceUpdate> updates) {
    plan_.outputs.reserve(graph_.outputs.size());
    for (const TensorId id : graph_.outputs) {
      Tensor& tensor = graph_.tensors[id];
      LINNET_TRY(make_resident(tensor));
      plan_.outputs.push_back({tensor.shape, tensor.bytes(), tensor.data});
    }
    std::vector<const InPlaceUpdate*> update_of(updates.empty() ? 0 : graph_.outputs.size());
    for (const InPlaceUpdate& update : updates) {
      if (!accepts(update)) continue;
      plan_.outputs[update.output].is_in_place = true;
      update_of[update.output] = &update;
    }
    for (size_t i = 0; i < graph_.outputs.size(); ++i) {
      const TensorId id = graph_.outputs[i];
      const InPlaceUpdate* update = update_of.empty() ? nullptr : update_of[i];
      if (plan_.outputs[i].constant || (update != nullptr && graph_.inputs[update->input] == id)) {
        continue;
      }
      if (operands_[id] == kNoOperand && (update == nullptr || hand_to_device(*update))) {
        operands_[id] = output_operand(i);
      } else {
        copied_outputs_.push_back(i);
      }
    }
    return {};
  }

  // Compiles a region into a step. This moves the region's nodes out of the graph.
  Status add_step(int region_index) {
    const Region& region = regions_[region_index];
    Excerpt excerpt = take_out(graph_, topology_, region.nodes);
    Step& step = plan_.steps.emplace_back(Step{region.device});
    step.inputs.reserve(excerpt.inputs.size());
    step.outputs.reserve(excerpt.outputs.size());
    for (const TensorId id : excerpt.inputs) step.inputs.push_back(operands_[id]);
    for (const TensorId id : excerpt.outputs) step.outputs.push_back(operand_for_result(id));

    const CompileOptions& options = context_.options;
    if (!region.device->info().reads_files || options.keep_graphs) {
      LINNET_TRY(make_resident(excerpt.graph));
    }
    if (options.keep_graphs) step.graph = std::make_unique<Graph>(excerpt.graph);
    if (can_fall_back(region, options)) {
      step.fallback = std::make_shared<Fallback>(excerpt.graph, context_);
    }
    const std::vector<InPlaceUpdate>& updates = device_updates_[region_index];
    const std::vector<InPlaceUpdate> renumbered = in_terms_of(step, updates);
    const CompileContext context{.settings = options.settings,
                                 .relaxed = context_.relaxed,
                                 .weights = context_.weights.get(),
                                 .updates = renumbered};
    LINNET_ASSIGN(step.executable,
                  context_.uses_cache_dir
                      ? compile_cached(*region.device, std::move(excerpt.graph), options, context)
                      : region.device->compile(std::move(excerpt.graph), context));
    for (size_t i = 0; i < updates.size(); ++i) {
      plan_.outputs[updates[i].output].layout = step.executable->state_layout(i);
    }
    return {};
  }

  Plan finish() {
    for (const size_t i : copied_outputs_) {
      plan_.steps.push_back({nullptr, {operands_[graph_.outputs[i]]}, {output_operand(i)}});
    }
    lay_out_arena();
    plan_.footprint = sizeof(Plan) + plan_.steps.size() * sizeof(Step);
    for (const Step& step : plan_.steps) {
      const std::optional<size_t> bytes = step.executable ? step.executable->footprint() : 0;
      plan_.footprint = bytes && plan_.footprint != SIZE_MAX ? plan_.footprint + *bytes : SIZE_MAX;
    }
    return std::move(plan_);
  }

 private:
  int output_operand(size_t index) const { return static_cast<int>(graph_.inputs.size() + index); }
  int first_temporary() const { return output_operand(graph_.outputs.size()); }

  int operand_for_result(TensorId id) {
    if (operands_[id] == kNoOperand) {
      operands_[id] = first_temporary() + static_cast<int>(plan_.temporaries.size());
      plan_.temporaries.push_back({graph_.tensors[id].shape, graph_.tensors[id].bytes()});
    }
    return operands_[id];
  }

  bool accepts(const InPlaceUpdate& update) const {
    const TensorId old = graph_.inputs[update.input];
    const Plan::Output& output = plan_.outputs[update.output];
    return output.constant == nullptr && graph_.tensors[old].bytes() == output.bytes &&
           (!topology_.is_output(old) || graph_.outputs[update.output] == old);
  }

  // Returns whether the step that computes the new value may write it over the old one.
  bool hand_to_device(InPlaceUpdate update) {
    const TensorId old = graph_.inputs[update.input];
    const TensorId fresh = graph_.outputs[update.output];
    const int writer = region_of_[topology_.producer(fresh)];
    // A key input (see Stage::keys) has been copied into a constant, so nothing reads its memory.
    if (graph_.tensors[old].is_constant()) return true;
    int last_reader = -1;
    for (const int reader : topology_.readers(old)) {
      last_reader = std::max(last_reader, region_of_[reader]);
    }
    if (last_reader != writer) return last_reader < writer;
    // With keep_graphs, RunOptions::inspect needs the partition's inputs after the run.
    if (!regions_[writer].device->info().updates_in_place || context_.options.keep_graphs) {
      return false;
    }
    const auto is_writer = [&](int reader) { return region_of_[reader] == writer; };
    for (const TensorId id : {old, fresh}) {
      const std::span<const int> readers = topology_.readers(id);
      update.is_state = update.is_state && std::all_of(readers.begin(), readers.end(), is_writer);
    }
    update.is_state = update.is_state && !is_listed_twice(fresh);
    device_updates_[writer].push_back(update);
    return true;
  }

  bool is_listed_twice(TensorId id) {
    if (sorted_outputs_.empty()) {
      sorted_outputs_ = graph_.outputs;
      std::sort(sorted_outputs_.begin(), sorted_outputs_.end());
    }
    const auto [first, last] = std::equal_range(sorted_outputs_.begin(), sorted_outputs_.end(), id);
    return last - first > 1;
  }

  // Renumbers updates from the plan's inputs and outputs to the step's.
  std::vector<InPlaceUpdate> in_terms_of(const Step& step, std::vector<InPlaceUpdate> updates) {
    if (updates.empty()) return updates;
    positions_.resize(first_temporary());
    for (const std::vector<int>* side : {&step.inputs, &step.outputs}) {
      for (size_t i = 0; i < side->size(); ++i) {
        if ((*side)[i] < first_temporary()) positions_[(*side)[i]] = i;
      }
    }
    for (InPlaceUpdate& update : updates) {
      update = {positions_[update.input], positions_[output_operand(update.output)],
                update.is_state};
    }
    return updates;
  }

  void lay_out_arena() {
    if (plan_.temporaries.empty()) {
      for (const Step& step : plan_.steps) {
        if (step.executable == nullptr) continue;
        plan_.arena_bytes = std::max(plan_.arena_bytes, step.executable->workspace_bytes());
      }
      return;
    }
    std::vector<Lifetime> lifetimes;
    for (const Plan::Temporary& temporary : plan_.temporaries)
      lifetimes.push_back({temporary.bytes});
    for (int index = 0; index < std::ssize(plan_.steps); ++index) {
      const Step& step = plan_.steps[index];
      for (const std::vector<int>* side : {&step.inputs, &step.outputs}) {
        for (const int operand : *side) {
          if (operand >= first_temporary()) lifetimes[operand - first_temporary()].include(index);
        }
      }
      lifetimes.push_back({step.executable ? step.executable->workspace_bytes() : 0, index, index});
    }
    const ArenaLayout layout = plan_arena(lifetimes);
    auto offset = layout.offsets.begin();
    for (Plan::Temporary& temporary : plan_.temporaries) temporary.offset = *offset++;
    for (Step& step : plan_.steps) step.workspace_offset = *offset++;
    plan_.arena_bytes = layout.size;
  }

  Graph& graph_;
  const Topology& topology_;
  const std::vector<Region>& regions_;
  const PlanContext& context_;
  Plan plan_;
  std::vector<int> region_of_;  // Per node.
  std::vector<int> operands_;   // Per tensor.
  std::vector<size_t> copied_outputs_;
  std::vector<std::vector<InPlaceUpdate>> device_updates_;  // Per region.
  std::vector<TensorId> sorted_outputs_;
  // For each input and output of the plan, its index in the current step.
  std::vector<size_t> positions_;
};

}  // namespace

Result<Plan> make_plan(Graph graph, std::span<const InPlaceUpdate> updates,
                       const PlanContext& context) {
  const CompileOptions& options = context.options;
  const Topology topology(graph);
  const Partitioning partitioning = partition(graph, topology, options);
  // Compiling consumes the graph, so a copy is needed to start again if an accelerator fails.
  std::optional<Graph> spare;
  for (const Region& region : partitioning.regions) {
    if (!spare && can_fall_back(region, options)) spare = graph;
  }
  Placement placement = context.wants_placement ? placement_of(graph, partitioning) : Placement();
  PlanBuilder builder(graph, topology, partitioning.regions, context);
  LINNET_TRY(builder.place_outputs(updates));
  for (int index = 0; index < std::ssize(partitioning.regions); ++index) {
    const Region& region = partitioning.regions[index];
    const Status status = builder.add_step(index);
    if (status.ok()) continue;
    if (!can_fall_back(region, options)) return status.within(region.device->info().name);
    options.failed_devices->add(*region.device, status);
    return make_plan(std::move(*spare), updates, context);
  }
  Plan plan = builder.finish();
  plan.placement = std::move(placement);
  return plan;
}

Result<std::shared_ptr<const Plan>> Fallback::plan() {
  const std::lock_guard lock(mutex_);
  if (plan_ == nullptr) {
    LINNET_ASSIGN(Plan made, make_plan(partition_, {}, context_));
    plan_ = std::make_shared<Plan>(std::move(made));
  }
  return plan_;
}

}  // namespace linnet
