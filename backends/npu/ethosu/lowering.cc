#include "backends/npu/ethosu/lowering.h"

#include "backends/npu/chains.h"
#include "backends/npu/ethosu/homes.h"
#include "backends/npu/ethosu/layers.h"

namespace linnet::ethosu {
namespace {

using npu::Layer;

// Keeps addresses within 32 bits. A board has no larger contiguous memory to give.
constexpr size_t kMaxTensorBytes = size_t{1} << 28;
constexpr size_t kMaxOperationsPerLayer = 4096;

std::span<const TensorId> inputs_of(const Layer& layer) {
  return std::span(layer.node->inputs).first(layer.input_count);
}

// What becomes of a layer.
struct Task {
  bool is_in_table = false;
  // A chain of this one layer gains nothing from a table.
  bool is_needed_alone = false;
  // It applies this to its own results, or else to `lookup`.
  std::shared_ptr<const Table> table;
  TensorId lookup = kNoTensor;
};

// A chain's table joins the layer before it, or else takes one pass in place of its last layer.
Result<std::vector<Task>> plan_tasks(const Graph& partition, const Topology& topology,
                                     std::span<const Layer> layers, Homes& homes) {
  std::vector<Task> tasks(layers.size());
  for (const npu::Chain& chain : npu::find_chains(partition, layers)) {
    const int producer = topology.producer(chain.input);
    const bool joins = chain.owns_input && producer != kNoNode && can_apply_table(layers[producer]);
    if (!joins && chain.layers.size() == 1) {
      tasks[chain.layers[0]].is_needed_alone = true;
      continue;
    }
    for (const int layer : chain.layers) tasks[layer].is_in_table = true;
    LINNET_ASSIGN(const Table table, npu::table_of(partition, chain));
    Task& task = tasks[joins ? producer : chain.layers.back()];
    task.table = std::make_shared<Table>(table);
    if (joins) {
      homes.replace(chain.input, chain.output);
    } else {
      task.lookup = chain.input;
    }
  }
  return tasks;
}

}  // namespace

Result<Lowered> lower(const Graph& partition, std::span<const Layer> layers, double longest_ns) {
  Lowered lowered;
  const Topology topology(partition);
  Homes homes(partition, topology, lowered.storages);
  LINNET_ASSIGN(const std::vector<Task> tasks, plan_tasks(partition, topology, layers, homes));
  for (const Layer& layer : layers) {
    const Flexibility flexible = flexibility_of(layer);
    const auto keep_dense = [&](TensorId id) { homes.keep_dense(id); };
    if (!flexible.inputs) std::ranges::for_each(inputs_of(layer), keep_dense);
    if (!flexible.outputs) std::ranges::for_each(layer.node->outputs, keep_dense);
  }
  for (const Layer& layer : layers) homes.nest_operands(layer);
  Builder builder(
      lowered, [&](TensorId id) { return homes.view_of(id); }, longest_ns);
  for (size_t index = 0; index < layers.size(); ++index) {
    const Task& task = tasks[index];
    builder.begin(layers[index], task.table);
    if (task.lookup != kNoTensor) {
      LINNET_TRY(builder.copy(builder.view(task.lookup), builder.y(), task.table));
    } else if (!task.is_in_table || task.is_needed_alone) {
      LINNET_TRY(lower_layer(layers[index], builder));
    }
  }
  return lowered;
}

Result<std::vector<Operation>> lower_alone(const Layer& layer, double longest_ns) {
  const std::vector<Tensor>& tensors = layer.graph->tensors;
  for (const std::span<const TensorId> side : {inputs_of(layer), {layer.node->outputs}}) {
    for (const TensorId id : side) {
      if (tensors[id].bytes() <= kMaxTensorBytes) continue;
      return unsupported("a tensor has ", tensors[id].bytes(), " bytes, and the limit is ",
                         kMaxTensorBytes);
    }
  }
  Lowered lowered;
  // The builder numbers its own storages from 0.
  Builder builder(
      lowered, [&](TensorId id) { return View::of(-1 - id, tensors[id]); }, longest_ns,
      kMaxOperationsPerLayer);
  builder.begin(layer);
  LINNET_TRY(lower_layer(layer, builder));
  return std::move(lowered.operations);
}

}  // namespace linnet::ethosu
