// SPDX-License-Identifier: Apache-2.0

// Lowers the layers that only move elements. Along the channels, most need only an address and no
// copy.
#include <numeric>

#include "backends/npu/rocket/lowering.h"
#include "runtime/arithmetic/rescaling.h"
#include "runtime/arithmetic/resizing.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/op.h"

namespace linnet::rocket {
namespace {

using npu::NpuLayer;

// One step pads by at most 15 pixels, and copies the whole tensor.
constexpr int32_t kWidestPadding = 60;
constexpr int32_t kMostPaddingChannels = 4096;
constexpr int32_t kLargestResizeFactor = 16;

Status check_channels(const Cube& cube, const Tensor& tensor) {
  if (cube == Cube::of(tensor.shape)) return {};
  return unsupported("it must keep the last axis");
}

// The length of a piece of `whole` along an axis. The piece may lack the axis, as in PACK and
// UNPACK.
int32_t share_of(const Shape& whole, int axis, const Tensor& piece) {
  return static_cast<int32_t>(piece.shape.elements() / (whole.elements() / whole[axis]));
}

// The stride in pixels of any axis but the last.
int64_t pixel_stride(const Shape& shape, int axis) {
  return shape.product(axis + 1, shape.rank() - 1);
}

// The LUT that requantizes a concatenation's input x to its output y.
Table joining_table(const Tensor& x, const Tensor& y) {
  if (same_encoding(x, y)) return Table::identity();
  return Table::of([&](int32_t value) {
    return to_npu(y.type, requantize_for_concatenation(value - to_npu(x.type, 0), x, y));
  });
}

// How often the resize repeats each pixel along an axis.
Result<int32_t> repeats_of(const NpuLayer& layer, int axis) {
  const int32_t inputs = layer.x().shape[axis];
  const int32_t outputs = layer.y().shape[axis];
  const int32_t factor = outputs / inputs;
  const ResizeAxis positions(layer.node->get<Resize>(), inputs, outputs);
  bool repeats = outputs % inputs == 0 && factor <= kLargestResizeFactor;
  for (int32_t i = 0; repeats && i < outputs; ++i) repeats = positions.nearest(i) == i / factor;
  if (repeats) return factor;
  return unsupported("a resize must repeat all pixels alike, up to ", kLargestResizeFactor,
                     " times");
}

}  // namespace

// If the first few parts together are one whole map that steps write, moves that map to `start`, so
// that it needs no copy. Returns the number of those parts, or 0.
size_t Lowering::embed_parts(std::span<const MapId> parts, Position start) {
  const MapId root = flow_.root_of(parts[0]).map;
  const int64_t channels = round_up(flow_.cube_of(root).channels, kAtomBytes);
  size_t count = 0;
  int32_t covered = 0;
  for (; covered < channels && count < parts.size(); ++count) {
    if (flow_.root_of(parts[count]) != Position{root, covered}) break;
    covered += round_up(flow_.cube_of(parts[count]).channels, kAtomBytes);
  }
  // The padding of a last group of channels would overwrite the next part.
  const int64_t written = flow_.maps[root].written_channels;
  const bool spills = written > channels && count < parts.size();
  if (covered != channels || written == 0 || spills || root == start.map) return 0;
  flow_.embed(root, start);
  return count;
}

// Concatenates along the channels. Each part starts on a surface boundary. If that leaves gaps, one
// more step closes them.
Result<MapId> Lowering::join_channels(std::span<const MapId> parts) {
  std::vector<int32_t> starts;
  int64_t end = 0;
  int64_t total = 0;
  for (const MapId part : parts) {
    starts.push_back(static_cast<int32_t>(round_up(end, kAtomBytes)));
    end = starts.back() + flow_.cube_of(part).channels;
    total += flow_.cube_of(part).channels;
  }
  const MapId joined = flow_.add_map({flow_.cube_of(parts[0]).pixels, static_cast<int32_t>(end)});
  for (size_t i = 0; i < parts.size();) {
    const size_t embedded = embed_parts(parts.subspan(i), {joined, starts[i]});
    if (embedded == 0) {
      // Unlike a convolution, a table writes nothing beyond its last surface.
      const Cube cube = flow_.cube_of(parts[i]);
      flow_.push(TableStep{parts[i], flow_.add_view({joined, starts[i]}, cube.channels),
                           cube.atoms(), Table::identity()});
    }
    i += std::max<size_t>(embedded, 1);
  }
  if (total == end) return joined;
  std::vector<int32_t> channels;
  for (size_t i = 0; i < parts.size(); ++i) {
    for (int32_t c = 0; c < flow_.cube_of(parts[i]).channels; ++c)
      channels.push_back(starts[i] + c);
  }
  return choose_channels(joined, std::move(channels));
}

Status Lowering::add_concatenation(const NpuLayer& layer) {
  const Shape& shape = layer.y().shape;
  const int axis = layer.node->get<Axis>().axis;
  std::vector<MapId> parts;
  for (size_t i = 0; i < layer.input_count; ++i) {
    Shape share = shape;
    share[axis] = share_of(shape, axis, layer.x(i));
    LINNET_TRY(check_channels(Cube::of(share), layer.x(i)));
    parts.push_back(look_up(map_of(layer.node->inputs[i]), joining_table(layer.x(i), layer.y())));
  }
  if (axis == shape.rank() - 1) {
    LINNET_ASSIGN(map_of_[layer.node->outputs[0]], join_channels(parts));
    return {};
  }
  const int64_t outer = shape.product(0, axis);
  const int64_t pitch = shape[axis] * pixel_stride(shape, axis);
  int64_t first = 0;
  for (const MapId part : parts) {
    const int64_t run = flow_.cube_of(part).pixels / outer;
    LINNET_TRY(add_copy(
        {part, map_of(layer.node->outputs[0]), 0, first, {{outer, run, pitch}, {run, 1, 1}}}));
    first += run;
  }
  return {};
}

Result<MapId> Lowering::slice_channels(MapId input, const AxisSlice& slice) {
  const int32_t last = slice.start + (slice.count - 1) * slice.step;
  const int32_t first = std::min(slice.start, last) / kAtomBytes * kAtomBytes;
  const MapId view = flow_.add_view({input, first}, std::max(slice.start, last) + 1 - first);
  if (slice.start == first && flow_.cube_of(view).channels == slice.count) return view;
  std::vector<int32_t> channels(slice.count);
  for (int32_t i = 0; i < slice.count; ++i) channels[i] = slice.start + i * slice.step - first;
  return choose_channels(view, std::move(channels));
}

Status Lowering::add_slice(const NpuLayer& layer, size_t output, const Slicing& slicing) {
  const Shape& shape = layer.x().shape;
  const int last = shape.rank() - 1;
  if (last < 0) return add_reshape(layer);
  Shape counts = shape;
  for (int axis = 0; axis <= last; ++axis) counts[axis] = slicing.axes[axis].count;
  LINNET_TRY(check_channels(Cube::of(counts), layer.y(output)));
  LINNET_ASSIGN(const MapId source,
                slice_channels(map_of(layer.node->inputs[0]), slicing.axes[last]));
  Copy copy{source, source};
  bool keeps_pixels = true;
  for (int axis = 0; axis < last; ++axis) {
    const AxisSlice& slice = slicing.axes[axis];
    const int64_t stride = pixel_stride(shape, axis);
    copy.first_read += slice.start * stride;
    copy.axes.push_back({slice.count, slice.step * stride, pixel_stride(counts, axis)});
    keeps_pixels = keeps_pixels && slice.start == 0 && slice.count == shape[axis];
  }
  if (!keeps_pixels) copy.destination = flow_.add_map(Cube::of(counts));
  map_of_[layer.node->outputs[output]] = copy.destination;
  return keeps_pixels ? Status() : add_copy(std::move(copy));
}

Status Lowering::add_slices(const NpuLayer& layer) {
  if (layer.node->op != Op::kSplit && layer.node->op != Op::kUnpack) {
    LINNET_ASSIGN(const Slicing slicing, slicing_of(graph_, *layer.node));
    return add_slice(layer, 0, slicing);
  }
  const Shape& shape = layer.x().shape;
  const int split_axis = layer.node->get<Axis>().axis;
  Slicing slicing;
  for (int axis = 0; axis < shape.rank(); ++axis) slicing.axes[axis].count = shape[axis];
  AxisSlice& share = slicing.axes[split_axis];
  for (size_t i = 0; i < layer.node->outputs.size(); ++i, share.start += share.count) {
    share.count = share_of(shape, split_axis, layer.y(i));
    LINNET_TRY(add_slice(layer, i, slicing));
  }
  return {};
}

Status Lowering::add_pad(const NpuLayer& layer) {
  LINNET_ASSIGN(const PadAmounts amounts, pad_amounts_of(graph_, *layer.node));
  const int32_t fill =
      layer.node->has_input(2)
          ? to_npu(layer.y().type, load_integer(layer.x(2).type, layer.x(2).data.get(), 0))
          : zero_of(layer.y());
  Shape shape = layer.x().shape;
  const int last = shape.rank() - 1;
  for (int axis = 0; axis <= last; ++axis) {
    const int32_t most = axis == last ? kMostPaddingChannels : kWidestPadding;
    if (layer.y().shape[axis] - shape[axis] > most)
      return unsupported("the padding is over ", most);
  }
  MapId map = map_of(layer.node->inputs[0]);
  // The last two axes of pixels go together, as an image's rows and columns.
  for (int axis = 0; axis < last; ++axis) {
    const bool is_pair = axis == last - 2;
    const Extent extent{shape.product(0, axis), shape[axis], pixel_stride(shape, axis)};
    map = pad_pixels(map, extent, amounts[axis], is_pair ? amounts[axis + 1] : PadAmount{}, fill);
    if (is_pair) break;
    shape[axis] = layer.y().shape[axis];
  }
  if (layer.y().shape.back() > shape.back()) {
    std::vector<int32_t> channels(layer.y().shape.back(), ConvolutionStep::kNoChannel);
    const auto kept = channels.begin() + amounts[last].before;
    std::iota(kept, kept + shape.back(), 0);
    LINNET_ASSIGN(map, choose_channels(map, std::move(channels), fill));
  }
  map_of_[layer.node->outputs[0]] = map;
  return {};
}

Status Lowering::add_reshape(const NpuLayer& layer) {
  LINNET_TRY(check_channels(Cube::of(layer.x().shape), layer.y()));
  const MapId map = map_of(layer.node->inputs[0]);
  map_of_[layer.node->outputs[0]] = map;
  return {};
}

// Repeats the columns and then the rows, with one strided copy for each repeat.
Status Lowering::add_resize(const NpuLayer& layer) {
  MapId map = map_of(layer.node->inputs[0]);
  for (const int axis : {2, 1}) {
    LINNET_ASSIGN(const int32_t factor, repeats_of(layer, axis));
    if (factor == 1) continue;
    const Cube cube = flow_.cube_of(map);
    const int64_t run = pixel_stride(layer.y().shape, axis);
    const MapId source = std::exchange(map, flow_.add_map({cube.pixels * factor, cube.channels}));
    for (int32_t phase = 0; phase < factor; ++phase) {
      LINNET_TRY(add_copy(
          {source, map, 0, phase * run, {{cube.pixels / run, run, factor * run}, {run, 1, 1}}}));
    }
  }
  map_of_[layer.node->outputs[0]] = map;
  return {};
}

}  // namespace linnet::rocket
