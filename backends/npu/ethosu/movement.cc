// SPDX-License-Identifier: Apache-2.0

// Lowers the layers that only move elements: concatenations, splits, slices, pads and reshapes.
#include "backends/npu/ethosu/layers.h"
#include "runtime/arithmetic/rescaling.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/axes.h"
#include "runtime/ops/op.h"
#include "runtime/ops/slicing.h"

namespace linnet::ethosu {
namespace {

using npu::LayerKind;
using npu::NpuLayer;

// The part of `whole` that holds `piece`, from index `first` along an axis. The piece may lack the
// axis, as in PACK and UNPACK.
View share_of(const View& whole, int axis, int32_t first, const Tensor& piece) {
  const int64_t per_index = whole.shape.elements() / whole.shape[axis];
  return whole.part(axis, first, static_cast<int32_t>(piece.shape.elements() / per_index));
}

Status lower_concatenation(const NpuLayer& layer, Builder& builder) {
  const int axis = layer.node->get<Axis>().axis;
  int32_t first = 0;
  for (size_t i = 0; i < layer.input_count; ++i) {
    const View share = share_of(builder.y(), axis, first, layer.x(i));
    LINNET_ASSIGN(const auto table, requantizing_table(layer.x(i), layer.y()));
    LINNET_TRY(builder.copy(builder.x(i).reshaped(share.shape), share, table));
    first += share.shape[axis];
  }
  return {};
}

Status lower_split(const NpuLayer& layer, Builder& builder) {
  const int axis = layer.node->get<Axis>().axis;
  int32_t first = 0;
  for (size_t i = 0; i < layer.node->outputs.size(); ++i) {
    const View share = share_of(builder.x(), axis, first, layer.y(i));
    LINNET_TRY(builder.copy(share, builder.y(i).reshaped(share.shape)));
    first += share.shape[axis];
  }
  return {};
}

Status lower_slice(const NpuLayer& layer, Builder& builder) {
  LINNET_ASSIGN(const Slicing slicing, slicing_of(*layer.graph, *layer.node));
  View chosen = builder.x();
  for (int axis = 0; axis < chosen.shape.rank(); ++axis) {
    const AxisSlice& slice = slicing.axes[axis];
    chosen = chosen.part(axis, slice.start, slice.count, slice.step);
  }
  return builder.copy(chosen, builder.y().reshaped(chosen.shape));
}

// Fills the borders of one axis after another, and copies the input into what is left.
Status lower_pad(const NpuLayer& layer, Builder& builder) {
  LINNET_ASSIGN(const PadAmounts amounts, pad_amounts_of(*layer.graph, *layer.node));
  int32_t value = layer.y().quantization.zero_point;
  if (layer.node->has_input(2)) {
    value = static_cast<int32_t>(load_integer(layer.x(2).type, layer.x(2).data.get(), 0));
  }
  View inside = builder.y();
  for (int axis = 0; axis < inside.shape.rank(); ++axis) {
    const auto [before, after] = amounts[axis];
    const int32_t size = layer.x().shape[axis];
    for (const View& border :
         {inside.part(axis, 0, before), inside.part(axis, before + size, after)}) {
      if (border.shape[axis] > 0) LINNET_TRY(builder.copy(builder.filled(border, value), border));
    }
    inside = inside.part(axis, before, size);
  }
  return builder.copy(builder.x(), inside);
}

// Whether every piece of a split or concatenation starts on a brick boundary.
bool cuts_between_bricks(const NpuLayer& layer, std::span<const TensorId> pieces) {
  return layer.node->get<Axis>().axis != 3 ||
         std::ranges::all_of(pieces.first(pieces.size() - 1), [&](TensorId id) {
           return layer.graph->tensors[id].shape[3] % kBrickChannels == 0;
         });
}

}  // namespace

std::optional<std::array<int32_t, kMaxRank>> box_origin(const NpuLayer& layer) {
  if (layer.node->op != Op::kSlice && layer.node->op != Op::kStridedSlice) return std::nullopt;
  const Slicing slicing = *slicing_of(*layer.graph, *layer.node);
  std::array<int32_t, kMaxRank> origin = {};
  Shape counts;
  for (int axis = 0; axis < layer.x().shape.rank(); ++axis) {
    const AxisSlice& slice = slicing.axes[axis];
    if (slice.step != 1 && slice.count > 1) return std::nullopt;
    origin[axis] = slice.start;
    counts.push_back(slice.count);
  }
  return counts == layer.y().shape ? std::optional(origin) : std::nullopt;
}

StridedSupport strided_support_of_movement(const NpuLayer& layer) {
  const Node& node = *layer.node;
  if (node.op == Op::kConcatenation) return {true, cuts_between_bricks(layer, node.inputs)};
  if (node.op == Op::kSplit) return {cuts_between_bricks(layer, node.outputs), true};
  if (layer.kind == LayerKind::kPad) {
    return {true, (*pad_amounts_of(*layer.graph, node))[3] == PadAmount()};
  }
  const auto origin = box_origin(layer);
  return {origin && (*origin)[3] % kBrickChannels == 0, origin.has_value()};
}

Result<std::shared_ptr<const Table>> requantizing_table(const Tensor& x, const Tensor& y) {
  if (same_encoding(x, y)) return std::shared_ptr<const Table>();
  if (!is_8_bit(x.type)) return unsupported("its 16-bit tensors differ in scale");
  const auto table = std::make_shared<Table>();
  for (int i = 0; i < kTableBytes; ++i) {
    (*table)[i] = requantize_for_concatenation(range_of(x.type).min + i, x, y);
  }
  return std::shared_ptr<const Table>(table);
}

Status lower_movement(const NpuLayer& layer, Builder& builder) {
  const Op op = layer.node->op;
  if (layer.kind == LayerKind::kConcatenate) return lower_concatenation(layer, builder);
  if (layer.kind == LayerKind::kPad) return lower_pad(layer, builder);
  if (op == Op::kSplit || op == Op::kUnpack) return lower_split(layer, builder);
  if (layer.kind == LayerKind::kSlice) return lower_slice(layer, builder);
  return builder.copy(builder.x(), builder.y().reshaped(layer.x().shape));
}

}  // namespace linnet::ethosu
