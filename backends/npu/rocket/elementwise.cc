// SPDX-License-Identifier: Apache-2.0

// Lowers the element-wise layers: LUTs, adds, subtracts and multiplies.
#include <numeric>

#include "backends/npu/rocket/lowering.h"
#include "backends/npu/rocket/scaling.h"

namespace linnet::rocket {
namespace {

using npu::LayerKind;
using npu::NpuLayer;

// A multiply's first operand passes through an identity convolution, whose work per element grows
// with its channels. Up to this many, it is still bound by memory.
constexpr int32_t kProductChannels = 128;
// How many LUTs back the two operands of a multiply are searched for a common source.
constexpr size_t kLongestChain = 8;

}  // namespace

MapId Lowering::look_up(MapId input, const Table& table) {
  if (table == Table::identity()) return input;
  const Cube cube = flow_.cube_of(input);
  const MapId output = flow_.add_map(cube);
  table_step_of_[output] = flow_.steps.size();
  flow_.push(TableStep{input, output, cube.atoms(), table});
  return output;
}

Status Lowering::add_function(const NpuLayer& layer) {
  const TensorId x = layer.node->inputs[layer.x().is_constant() ? 1 : 0];
  LINNET_ASSIGN(const auto stored, npu::table_of(graph_, {&layer.node, 1}, x));
  const Table table =
      Table::of([&](int32_t input) { return to_npu(layer.y().type, stored[input - INT8_MIN]); });
  map_of_[layer.node->outputs[0]] = look_up(map_of(x), table);
  return {};
}

// The maps from which `map` is computed by LUTs alone, itself included, each with the composed LUT.
std::map<MapId, Table> Lowering::sources_of(MapId map) const {
  std::map<MapId, Table> sources{{map, Table::identity()}};
  while (sources.size() < kLongestChain && table_step_of_.contains(map)) {
    const auto& step = std::get<TableStep>(flow_.steps[table_step_of_.at(map)]);
    sources[step.input] = step.table.then(sources[map]);
    map = step.input;
  }
  return sources;
}

// A constant is broadcast to the output's shape.
MapId Lowering::whole_operand(const NpuLayer& layer, size_t index) {
  return layer.x(index).is_constant() ? add_constant(layer.x(index), layer.y().shape)
                                      : map_of(layer.node->inputs[index]);
}

Status Lowering::add_sum(const NpuLayer& layer, const OutputRange& range) {
  const Cube cube = Cube::of(layer.y().shape);
  for (const size_t i : {0, 1}) {
    if (!layer.x(i).is_constant() && Cube::of(layer.x(i).shape) != cube) {
      return unsupported("it broadcasts only constants");
    }
  }
  const int32_t signs[] = {1, layer.kind == LayerKind::kSubtract ? -1 : 1};
  const size_t coarser = layer.x(1).quantization.scale > layer.x(0).quantization.scale ? 1 : 0;
  const size_t finer = 1 - coarser;
  const double scale = layer.x(coarser).quantization.scale;
  flow_.push(ElementwiseStep{.first = {whole_operand(layer, coarser)},
                             .second = {whole_operand(layer, finer)},
                             .output = map_of(layer.node->outputs[0]),
                             .row_atoms = cube.atoms(),
                             .first_zero = zero_of(layer.x(coarser)),
                             .second_zero = zero_of(layer.x(finer)),
                             .sign = signs[coarser],
                             .ratio = signs[finer] * (layer.x(finer).quantization.scale / scale),
                             .multiplier = scale / layer.y().quantization.scale,
                             .range = range});
  return {};
}

// An element-wise multiply. On boards, the DPU multiplies only a convolution's results, so the
// first operand passes through an identity convolution.
Status Lowering::add_product(const NpuLayer& layer, const OutputRange& range) {
  const Cube cube = Cube::of(layer.y().shape);
  const auto is_pixel = [&](size_t i) {
    return Cube::of(layer.x(i).shape) == Cube{1, cube.channels};
  };
  const auto is_whole = [&](size_t i) {
    return layer.x(i).is_constant() || Cube::of(layer.x(i).shape) == cube;
  };
  const size_t first = is_pixel(0) && !is_pixel(1) ? 1 : 0;
  const size_t second = 1 - first;
  if (!is_whole(first) || !(is_whole(second) || is_pixel(second))) {
    return unsupported("it broadcasts only constants and single pixels");
  }
  const MapId x = whole_operand(layer, first);
  const int32_t x_zero = zero_of(layer.x(first));
  const Operand operand{
      .map = is_pixel(second) ? map_of(layer.node->inputs[second]) : whole_operand(layer, second),
      .is_broadcast = is_pixel(second),
      .zero = zero_of(layer.x(second)),
      .multiplier = double{layer.x(0).quantization.scale} * layer.x(1).quantization.scale /
                    layer.y().quantization.scale,
      .range = range};

  // Two functions of one tensor, as in a SiLU, make one table. The latest source is the nearest.
  const std::map<MapId, Table> sources = sources_of(x);
  const std::map<MapId, Table> others = sources_of(operand.map);
  for (auto source = sources.rbegin(); source != sources.rend(); ++source) {
    if (!others.contains(source->first)) continue;
    LINNET_ASSIGN(const Table table,
                  product_table(source->second, x_zero, others.at(source->first), operand));
    map_of_[layer.node->outputs[0]] = look_up(source->first, table);
    return {};
  }

  const MapId y = map_of(layer.node->outputs[0]);
  const int32_t most_channels = operand.is_broadcast ? cube.channels : kProductChannels;
  for (int32_t channel = 0; channel < cube.channels; channel += most_channels) {
    const int32_t count = std::min(most_channels, cube.channels - channel);
    const MapId input = flow_.add_view({x, channel}, count);
    ConvolutionStep step = pointwise_step(input, flow_.add_view({y, channel}, count));
    step.input_zero = x_zero;
    step.operand = operand;
    step.operand->map = flow_.add_view({operand.map, channel}, count);
    // No source documents how a depthwise task fetches a full-size operand.
    if (!operand.is_broadcast) {
      step.is_depthwise = false;
      step.chosen_channels.resize(count);
      std::iota(step.chosen_channels.begin(), step.chosen_channels.end(), 0);
    }
    flow_.push(std::move(step));
  }
  return {};
}

}  // namespace linnet::rocket
