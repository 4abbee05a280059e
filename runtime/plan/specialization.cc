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

namespace {

// Calls visit(bytes, count) for each part of a plan's key.
template <typename Visit>
[[gnu::always_inline]] inline void visit_plan_key(const StageArguments& arguments, Visit visit) {
  static const Shape kOmitted = Shape::unranked();
  const Instruction& instruction = arguments.instruction();
  const Node& node = instruction.node;
  for (const TensorId id : node.inputs) {
    const Value& value = arguments.values[id];
    visit(value.data != nullptr ? &value.shape : &kOmitted, sizeof(Shape));
  }
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const int replaced = arguments.replaced_input(i);
    visit(&replaced, sizeof replaced);
  }
  for (const int input : instruction.stage->keys) {
    const TensorId id = node.inputs[input];
    const Value& value = arguments.values[id];
    if (value.data == nullptr || !value.shape.is_static()) continue;
    visit(value.data, value.shape.elements() * element_size(arguments.graph.slots[id].type));
  }
}

}  // namespace

void write_plan_key(const StageArguments& arguments, std::string& key) {
  key.clear();
  visit_plan_key(arguments, [&](const void* bytes, size_t count) {
    key.append(static_cast<const char*>(bytes), count);
  });
}

bool has_plan_key(const StageArguments& arguments, std::string_view key) {
  bool matches = true;
  visit_plan_key(
      arguments, [&](const void* bytes, size_t count) __attribute__((always_inline)) {
        matches = matches && count <= key.size() && std::memcmp(key.data(), bytes, count) == 0;
        if (matches) key.remove_prefix(count);
      });
  return matches && key.empty();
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
