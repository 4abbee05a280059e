// SPDX-License-Identifier: Apache-2.0

#include "runtime/plan/specialization.h"

#include "runtime/ops/table.h"
#include "runtime/plan/passes.h"

namespace linnet {
namespace {

Status omit_inputs(Graph& graph, const std::vector<bool>& omitted) {
  const auto is_omitted = [&](TensorId id) { return id != kNoTensor && omitted[id]; };
  for (Node& node : graph.nodes) {
    LINNET_CHECK(std::none_of(node.parameters.begin(), node.parameters.end(), is_omitted),
                 describe(node), ": a scalar input is omitted");
    std::replace_if(node.inputs.begin(), node.inputs.end(), is_omitted, kNoTensor);
    LINNET_TRY(check_signature(graph, node).within(describe(node)));
  }
  return {};
}

}  // namespace

PlanKey::PlanKey(const StageArguments& arguments)
    : graph_(arguments.graph), position_(arguments.position) {
  const Node& node = arguments.instruction().node;
  for (const TensorId id : node.inputs)
    parts_.push_back({.kind = Part::Kind::kShape, .value = &arguments.values[id]});
  for (const TensorId id : node.outputs)
    parts_.push_back(
        {.kind = Part::Kind::kReplacedInput, .overwritten = &arguments.overwrites[id]});
  for (const int input : arguments.instruction().stage->keys) {
    const TensorId id = node.inputs[input];
    parts_.push_back({.kind = Part::Kind::kElements,
                      .element_bytes = static_cast<int>(element_size(graph_.slots[id].type)),
                      .value = &arguments.values[id]});
  }
}

// Calls visit(bytes, count).
template <typename Visit>
[[gnu::always_inline]] inline void PlanKey::for_each_part(Visit visit) const {
  static constexpr Shape kOmitted = Shape::unranked();
  for (const auto& [kind, element_bytes, value, overwritten] : parts_) {
    if (kind == Part::Kind::kShape) {
      visit(value->data != nullptr ? &value->shape : &kOmitted, sizeof(Shape));
    } else if (kind == Part::Kind::kReplacedInput) {
      const int replaced = graph_.dying_operand(*overwritten, position_);
      visit(&replaced, sizeof replaced);
    } else if (value->data != nullptr && value->shape.is_static()) {
      visit(value->data, value->shape.elements() * element_bytes);
    }
  }
}

const std::string& PlanKey::update() {
  bytes_.clear();
  for_each_part([&](const void* part, size_t count) {
    bytes_.append(static_cast<const char*>(part), count);
  });
  return bytes_;
}

[[gnu::hot]] bool PlanKey::is_up_to_date() const {
  std::string_view rest = bytes_;
  bool matches = true;
  for_each_part([&](const void* part, size_t count) __attribute__((always_inline)) {
    matches = matches && count <= rest.size() && std::memcmp(rest.data(), part, count) == 0;
    if (matches) rest.remove_prefix(count);
  });
  return matches && rest.empty();
}

Result<Graph> specialize(const StageArguments& arguments, WeightStore* weights) {
  const Stage& stage = *arguments.instruction().stage;
  const std::vector<TensorId>& slots = arguments.instruction().node.inputs;
  Graph graph = stage.graph;
  std::vector<bool> omitted;
  for (size_t i = 0; i < slots.size(); ++i) {
    const Value& value = arguments.values[slots[i]];
    if (value.data == nullptr) {
      omitted.resize(graph.tensors.size());
      omitted[graph.inputs[i]] = true;
      continue;
    }
    Tensor& tensor = graph.tensors[graph.inputs[i]];
    LINNET_CHECK(value.shape.is_static(), "an input has the unknown shape ", value.shape);
    tensor.shape = value.shape;
    LINNET_TRY(validate(tensor));
  }
  for (const int input : stage.keys) {
    Tensor& tensor = graph.tensors[graph.inputs[input]];
    const void* data = arguments.values[slots[input]].data;
    if (data != nullptr) tensor.data = copy_constant(data, tensor.bytes());
  }
  if (!omitted.empty()) LINNET_TRY(omit_inputs(graph, omitted));
  LINNET_TRY(resolve(graph, {weights, &stage.may_defer}));
  return graph;
}

Result<Plan> plan_stage(const StageArguments& arguments, const PlanContext& context) {
  const Instruction& instruction = arguments.instruction();
  const Stage& stage = *instruction.stage;
  LINNET_ASSIGN(Graph graph, specialize(arguments, context.weights.get()));
  const GraphLog log;
  log.after("resolve", graph);
  optimize(graph, {context.weights.get(), &stage.may_defer}, log);

  size_t folded_bytes = 0;
  for (size_t id = 0; id < stage.graph.tensors.size(); ++id) {
    const Tensor& tensor = graph.tensors[id];
    if (tensor.is_constant() && !stage.graph.tensors[id].is_constant()) {
      folded_bytes += tensor.bytes();
    }
  }
  std::vector<InPlaceUpdate> updates;
  for (size_t i = 0; i < graph.outputs.size(); ++i) {
    const int input = arguments.replaced_input(i);
    if (input == Slot::kNone || stage.is_dynamic[i]) continue;
    updates.push_back({static_cast<size_t>(input), i,
                       arguments.graph.slots[instruction.node.outputs[i]].is_state});
  }
  LINNET_ASSIGN(Plan plan, make_plan(std::move(graph), updates, context));
  if (plan.footprint != SIZE_MAX) plan.footprint += folded_bytes;
  return plan;
}

}  // namespace linnet
