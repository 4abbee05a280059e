// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/ethosu/lowering.h"

#include "backends/npu/chains.h"
#include "backends/npu/ethosu/layers.h"
#include "backends/npu/ethosu/placement.h"

namespace linnet::ethosu {
namespace {

using npu::NpuLayer;

// Keeps addresses within 32 bits. A board has no larger contiguous memory to give.
constexpr size_t kMaxTensorBytes = size_t{1} << 28;
constexpr size_t kMaxOperationsPerLayer = 4096;

std::span<const TensorId> inputs_of(const NpuLayer& layer) {
  return std::span(layer.node->inputs).first(layer.input_count);
}

// How a layer is lowered, given the chains that become LUTs.
struct LayerPlan {
  bool is_in_table = false;
  // The layer is also a chain by itself, which gains nothing from a LUT, so it runs anyway.
  bool is_needed_alone = false;
  // A LUT for the layer's own results. If `lookup` is set, the layer only applies the LUT to that
  // tensor.
  std::shared_ptr<const Table> table;
  TensorId lookup = kNoTensor;
};

// Fuses each chain's LUT into the layer before the chain, or else runs the LUT as one operation in
// place of the chain's last layer.
Result<std::vector<LayerPlan>> plan_layers(const Graph& partition, const Topology& topology,
                                           std::span<const NpuLayer> layers, Placement& placement) {
  std::vector<LayerPlan> plans(layers.size());
  for (const npu::Chain& chain : npu::find_chains(partition, layers)) {
    const int producer = topology.producer(chain.input);
    const bool joins = chain.owns_input && producer != kNoNode && can_apply_table(layers[producer]);
    if (!joins && chain.layers.size() == 1) {
      plans[chain.layers[0]].is_needed_alone = true;
      continue;
    }
    for (const int layer : chain.layers) plans[layer].is_in_table = true;
    LINNET_ASSIGN(const Table table, npu::table_of(partition, chain));
    LayerPlan& plan = plans[joins ? producer : chain.layers.back()];
    plan.table = std::make_shared<Table>(table);
    if (joins) {
      placement.replace(chain.input, chain.output);
    } else {
      plan.lookup = chain.input;
    }
  }
  return plans;
}

}  // namespace

Result<Lowered> lower(const Graph& partition, std::span<const NpuLayer> layers, double longest_ns) {
  Lowered lowered;
  const Topology topology(partition);
  Placement placement(partition, topology, lowered.storages);
  LINNET_ASSIGN(const std::vector<LayerPlan> plans,
                plan_layers(partition, topology, layers, placement));
  for (const NpuLayer& layer : layers) {
    const StridedSupport strided = strided_support_of(layer);
    const auto keep_dense = [&](TensorId id) { placement.keep_dense(id); };
    if (!strided.inputs) std::ranges::for_each(inputs_of(layer), keep_dense);
    if (!strided.outputs) std::ranges::for_each(layer.node->outputs, keep_dense);
  }
  for (const NpuLayer& layer : layers) placement.nest_operands(layer);
  Builder builder(
      lowered, [&](TensorId id) { return placement.view_of(id); }, longest_ns);
  for (size_t index = 0; index < layers.size(); ++index) {
    const LayerPlan& plan = plans[index];
    builder.begin(layers[index], plan.table);
    if (plan.lookup != kNoTensor) {
      LINNET_TRY(builder.copy(builder.view(plan.lookup), builder.y(), plan.table));
    } else if (!plan.is_in_table || plan.is_needed_alone) {
      LINNET_TRY(lower_layer(layers[index], builder));
    }
  }
  return lowered;
}

Result<std::vector<Operation>> lower_alone(const NpuLayer& layer, double longest_ns) {
  const std::vector<Tensor>& tensors = layer.graph->tensors;
  for (const std::span<const TensorId> side : {inputs_of(layer), {layer.node->outputs}}) {
    for (const TensorId id : side) {
      if (tensors[id].bytes() <= kMaxTensorBytes) continue;
      return unsupported("a tensor has ", tensors[id].bytes(), " bytes, and the limit is ",
                         kMaxTensorBytes);
    }
  }
  Lowered lowered;
  // Tensors get negative storage numbers, since the builder numbers its temporaries from 0.
  Builder builder(
      lowered, [&](TensorId id) { return View::of(-1 - id, tensors[id]); }, longest_ns,
      kMaxOperationsPerLayer);
  builder.begin(layer);
  LINNET_TRY(lower_layer(layer, builder));
  return std::move(lowered.operations);
}

}  // namespace linnet::ethosu
