// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/rocket/lowering.h"

#include "backends/npu/chains.h"

namespace linnet::rocket {
namespace {

using npu::LayerKind;
using npu::NpuLayer;

// Addresses have 32 bits, and a partition needs several maps at once.
constexpr int64_t kLargestMapBytes = int64_t{1} << 29;

Status check_size(const Cube& cube) {
  if (cube.bytes(kDepthwiseGroup) <= kLargestMapBytes) return {};
  return unsupported("a tensor is too large for the NPU's address space");
}

Result<OutputRange> output_range_of(const NpuLayer& layer) {
  const DType type = layer.y().type;
  OutputRange range{.zero = zero_of(layer.y()), .highest = to_npu(type, layer.range.max)};
  const int32_t lowest = to_npu(type, layer.range.min);
  range.clamps = lowest > INT8_MIN || range.highest < INT8_MAX;
  if (lowest != range.lowest()) return unsupported("it can clamp only from zero up");
  return range;
}

}  // namespace

Status check_kind(LayerKind kind) {
  const bool is_lacking = kind == LayerKind::kMinimum || kind == LayerKind::kMaximum ||
                          kind == LayerKind::kResizeBilinear;
  return is_lacking ? unsupported("it has no ", kind, " layer") : Status();
}

MapId Lowering::map_of(TensorId id) {
  if (const auto found = map_of_.find(id); found != map_of_.end()) return found->second;
  const Tensor& tensor = graph_.tensors[id];
  return map_of_[id] = tensor.is_constant() ? add_constant(tensor, tensor.shape)
                                            : flow_.add_map(Cube::of(tensor.shape));
}

MapId Lowering::add_constant(const Tensor& constant, const Shape& shape) {
  const MapId map = flow_.add_map(Cube::of(shape));
  flow_.maps[map].constant = &constant;
  flow_.maps[map].shape = shape;
  return map;
}

void Lowering::add_input(TensorId id) { flow_.ports.push_back(map_of(id)); }

void Lowering::add_output(TensorId id) {
  MapId map = map_of(id);
  if (flow_.maps[map].constant != nullptr || flow_.maps[map].view_of ||
      std::ranges::count(flow_.ports, map) != 0) {
    const MapId source = std::exchange(map, flow_.add_map(flow_.cube_of(map)));
    flow_.push(pointwise_step(source, map));
  }
  flow_.ports.push_back(map);
}

Status Lowering::add(const NpuLayer& layer) {
  LINNET_TRY(check_kind(layer.kind));
  for (const Tensor* tensor : {&layer.x(), &layer.y()}) {
    LINNET_TRY(check_size(Cube::of(tensor->shape)));
  }
  const size_t earlier_maps = flow_.maps.size();
  LINNET_TRY(add_steps(layer));
  for (const FeatureMap& map : std::span(flow_.maps).subspan(earlier_maps)) {
    LINNET_TRY(check_size(map.cube));
  }
  return {};
}

Status Lowering::add_steps(const NpuLayer& layer) {
  if (npu::starts_chain(layer)) return add_function(layer);
  LINNET_ASSIGN(const OutputRange range, output_range_of(layer));
  if (layer.has_filter()) return add_filter(layer, range);
  if (std::max(layer.kernel_height, layer.kernel_width) > int64_t{cna::kKernelWidth.max()}) {
    return unsupported("the window is over ", cna::kKernelWidth.max(), " pixels high or wide");
  }
  switch (layer.kind) {
    case LayerKind::kAveragePool:
      add_average_pool(layer, range);
      return {};
    case LayerKind::kMaxPool:
      return add_max_pool(layer, range);
    case LayerKind::kMean:
      return add_mean(layer, range);
    case LayerKind::kAdd:
    case LayerKind::kSubtract:
      return add_sum(layer, range);
    case LayerKind::kMultiply:
      return add_product(layer, range);
    case LayerKind::kConcatenate:
      return add_concatenation(layer);
    case LayerKind::kPad:
      return add_pad(layer);
    case LayerKind::kSlice:
      return add_slices(layer);
    case LayerKind::kReshape:
      return add_reshape(layer);
    case LayerKind::kResizeNearest:
      return add_resize(layer);
    default:
      return unsupported("its input is a constant");
  }
}

}  // namespace linnet::rocket
