// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/rocket/cost.h"

#include "backends/npu/chains.h"
#include "backends/npu/rocket/lowering.h"
#include "backends/npu/rocket/tiling.h"

namespace linnet::rocket {
namespace {

using npu::LayerKind;
using npu::NpuLayer;

// Layers that fuse are almost always close together in the graph's order.
constexpr int kNodesToLookBack = 4;

// The overhead of running a step on several cores.
constexpr double kSharingNs = 150e3;

struct Cost {
  int64_t tasks = 0;
  double ns = 0;
};

Result<Cost> cost_of(const ConvolutionStep& step) {
  LINNET_ASSIGN(const Tiling tiling, tile(step));
  const std::vector<Channels> slices = slices_of(step, tiling);
  Cost cost{std::ssize(slices) * std::ssize(tiling.rows) * std::ssize(tiling.columns) *
            step.images};
  LINNET_TRY(check_task_count(cost.tasks));
  for (const Channels& channels : slices) {
    for (const Span& rows : tiling.rows) {
      for (const Span& columns : tiling.columns) {
        cost.ns += estimate_task(step, channels.count, rows, columns) * step.images;
      }
    }
  }
  return cost;
}

template <typename Kind>
Result<Cost> cost_of(const Kind& step) {
  const std::vector<Block> blocks = blocks_of(step, 1);
  const int tensors = static_cast<int>(inputs_of(step).size()) + 1;
  Cost cost{std::ssize(blocks)};
  for (const Block& block : blocks) cost.ns += estimate_task(block, tensors);
  return cost;
}

Result<Cost> cost_of(const Step& step) {
  return std::visit([](const auto& each) { return cost_of(each); }, step);
}

Status check_scaling(const Step& any) {
  if (const auto* step = std::get_if<ElementwiseStep>(&any)) return scale(*step).status();
  const auto* step = std::get_if<ConvolutionStep>(&any);
  if (step == nullptr) return {};
  LINNET_TRY(scale(*step, {0, step->output_channels}, 1).status());
  return step->divides_by_coverage ? scale(*step, {0, 1}, step->taps()).status() : Status();
}

// The node that writes the tensor, if it comes shortly before the layer and is of one of the kinds.
const Node* recent_writer(const NpuLayer& layer, TensorId tensor,
                          std::initializer_list<LayerKind> kinds) {
  const Node* first = layer.graph->nodes.data();
  const std::less<const Node*> before;
  if (before(layer.node, first) || !before(layer.node, first + layer.graph->nodes.size()))
    return nullptr;
  for (const Node* node = layer.node; node != first && layer.node - node < kNodesToLookBack;) {
    if ((--node)->outputs != std::vector{tensor}) continue;
    const Result<LayerKind> kind = npu::kind_of(*layer.graph, *node, /*takes_int16=*/false);
    return kind.ok() && std::ranges::count(kinds, *kind) != 0 ? node : nullptr;
  }
  return nullptr;
}

// Whether the layer will probably need no task, given its neighbours: a LUT, or the multiply of a
// SiLU, is fused into the task before it, and layers write straight into a concatenation.
bool is_likely_absorbed(const NpuLayer& layer, const Dataflow& flow) {
  const std::vector<TensorId>& inputs = layer.node->inputs;
  if (npu::starts_chain(layer)) {
    return recent_writer(layer, inputs[layer.x().is_constant() ? 1 : 0],
                         {LayerKind::kConvolution, LayerKind::kDepthwise,
                          LayerKind::kFullyConnected, LayerKind::kTable}) != nullptr;
  }
  if (layer.kind == LayerKind::kMultiply) {
    return std::ranges::any_of(std::array{0, 1}, [&](int i) {
      const Node* gate = recent_writer(layer, inputs[i], {LayerKind::kTable});
      return gate != nullptr && gate->inputs[0] == inputs[1 - i];
    });
  }
  return layer.kind == LayerKind::kConcatenate &&
         std::ranges::all_of(flow.steps, [](const Step& step) {
           const auto* copy = std::get_if<TableStep>(&step);
           return copy != nullptr && copy->table == Table::identity();
         });
}

}  // namespace

Result<double> estimate_step(const Step& step) {
  LINNET_ASSIGN(const Cost cost, cost_of(step));
  return cost.ns;
}

Result<double> estimate_layer(const NpuLayer& layer, int cores) {
  Lowering lowering(*layer.graph);
  LINNET_TRY(lowering.add(layer));
  Cost total;
  for (const Step& step : lowering.flow().steps) {
    LINNET_ASSIGN(const Cost cost, cost_of(step));
    LINNET_TRY(check_scaling(step));
    total.tasks += cost.tasks;
    LINNET_TRY(check_task_count(total.tasks));
    const bool is_shared = cores > 1 && cost.ns >= kShortestSharedStepNs;
    total.ns += is_shared ? cost.ns / cores + kSharingNs : cost.ns;
  }
  return is_likely_absorbed(layer, lowering.flow()) ? 0 : total.ns;
}

}  // namespace linnet::rocket
