// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/layers/byte_copy.h"
#include "backends/cpu/layers/copy.h"
#include "backends/cpu/layers/elementwise_layer.h"
#include "backends/cpu/lowerings.h"
#include "runtime/arithmetic/rescaling.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/axes.h"
#include "runtime/ops/op.h"
#include "runtime/ops/slicing.h"

// Operations that only move elements, each as boxes for the copy layer.

namespace linnet::cpu {
namespace {

// The Cartesian product of `boxes` and `pieces`. A piece's axes become the inner ones.
std::vector<CopyBox> combine(const std::vector<CopyBox>& boxes,
                             std::initializer_list<CopyBox> pieces) {
  std::vector<CopyBox> combined;
  for (const CopyBox& piece : pieces) {
    const auto is_empty = [](const CopyAxis& axis) { return axis.count == 0; };
    if (std::any_of(piece.axes.begin(), piece.axes.end(), is_empty)) continue;
    for (CopyBox box : boxes) {
      box.from_offset += piece.from_offset;
      box.to_offset += piece.to_offset;
      box.axes.insert(box.axes.end(), piece.axes.begin(), piece.axes.end());
      combined.push_back(std::move(box));
    }
  }
  return combined;
}

void swap_sides(CopyBox& box) {
  std::swap(box.from_offset, box.to_offset);
  for (CopyAxis& axis : box.axes) std::swap(axis.from_stride, axis.to_stride);
}

// Whether a box that fills its target reads one run of elements, in order.
bool is_one_run(const CopyBox& box) {
  return std::all_of(box.axes.begin(), box.axes.end(), [](const CopyAxis& axis) {
    return axis.count == 1 || axis.from_stride == axis.to_stride;
  });
}

// Fills an output from the node's first input. With a window, the first axis is over image rows.
void move(Builder& builder, const Node& node, std::vector<CopyBox> boxes, size_t output = 0,
          RowWindow window = {}) {
  const TensorId from = builder.stored(node.inputs[0]);
  const TensorId to = node.outputs[output];
  if (boxes.size() == 1 && is_one_run(boxes[0])) {
    return add_alias(builder, from, to, boxes[0].from_offset);
  }
  const Tensor& y = builder.graph().tensors[to];
  add_copies(builder, {{from, std::move(boxes), window}}, to, element_size(y.type),
             window.rows > 0 ? image_rows(y.shape) : 0);
}

bool is_one_image(const Shape& shape) { return shape.rank() == 4 && shape[0] == 1; }

void lower_reshape(Builder& builder, const Node& node) {
  add_alias(builder, builder.stored(node.inputs[0]), node.outputs[0]);
}

void lower_transpose(Builder& builder, const Node& node) {
  const Shape& x = builder.graph().input_of(node, 0).shape;
  const Shape& y = builder.graph().output_of(node).shape;
  const Permutation permutation = *permutation_of(builder.graph(), node);
  CopyBox box = corner_box(y, y);
  for (int axis = 0; axis < y.rank(); ++axis) {
    box.axes[axis].from_stride = stride_of(x, permutation[axis]);
  }
  move(builder, node, {std::move(box)});
}

void lower_slice(Builder& builder, const Node& node) {
  const Shape& x = builder.graph().input_of(node, 0).shape;
  const Slicing slicing = *slicing_of(builder.graph(), node);
  Shape counts = x;
  for (int axis = 0; axis < x.rank(); ++axis) counts[axis] = slicing.axes[axis].count;
  CopyBox box = corner_box(counts, counts);
  for (int axis = 0; axis < x.rank(); ++axis) {
    box.from_offset += slicing.axes[axis].start * stride_of(x, axis);
    box.axes[axis].from_stride = slicing.axes[axis].step * stride_of(x, axis);
  }
  RowWindow window;
  if (is_one_image(x) && slicing.output == counts && slicing.axes[1].step > 0) {
    box.axes.erase(box.axes.begin());
    window = {x[1], slicing.axes[1].step, -slicing.axes[1].start};
  }
  move(builder, node, {std::move(box)}, 0, window);
}

void lower_reverse(Builder& builder, const Node& node) {
  const Shape& x = builder.graph().input_of(node, 0).shape;
  const AxisSet axes = *axes_of(builder.graph(), node);
  CopyBox box = corner_box(x, x);
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!axes.contains(axis)) continue;
    box.from_offset += (x[axis] - 1) * stride_of(x, axis);
    box.axes[axis].from_stride *= -1;
  }
  move(builder, node, {std::move(box)});
}

// BROADCAST_TO is a TILE that may add axes in front.
void lower_tile(Builder& builder, const Node& node) {
  const Shape& x = builder.graph().input_of(node, 0).shape;
  const Shape& y = builder.graph().output_of(node).shape;
  CopyBox box;
  for (int axis = 0, own = x.rank() - y.rank(); axis < y.rank(); ++axis, ++own) {
    const int64_t size = own < 0 ? 1 : x[own];
    box.axes.push_back({y[axis] / size, 0, size * stride_of(y, axis)});
    if (own >= 0) box.axes.push_back({size, stride_of(x, own), stride_of(y, axis)});
  }
  move(builder, node, {std::move(box)});
}

void lower_channel_shuffle(Builder& builder, const Node& node) {
  const Shape& x = builder.graph().input_of(node, 0).shape;
  const auto [groups, axis] = node.get<ChannelShuffle>();
  const int64_t inner = stride_of(x, axis);
  const int64_t size = x[axis] / groups;
  move(builder, node,
       {{.axes = {{x.product(0, axis), x[axis] * inner, x[axis] * inner},
                  {size, inner, groups * inner},
                  {groups, size * inner, inner},
                  {inner, 1, 1}}}});
}

void lower_mirror_pad(Builder& builder, const Node& node) {
  const Shape& x = builder.graph().input_of(node, 0).shape;
  const Shape& y = builder.graph().output_of(node).shape;
  const PadAmounts amounts = *pad_amounts_of(builder.graph(), node);
  const int64_t skipped = node.get<MirrorPad>().symmetric ? 0 : 1;
  std::vector<CopyBox> boxes(1);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t from = stride_of(x, axis);
    const int64_t to = stride_of(y, axis);
    const int64_t before = amounts[axis].before;
    boxes = combine(boxes, {{(before - 1 + skipped) * from, 0, {{before, -from, to}}},
                            {0, before * to, {{x[axis], from, to}}},
                            {(x[axis] - 1 - skipped) * from,
                             (before + x[axis]) * to,
                             {{amounts[axis].after, -from, to}}}});
  }
  move(builder, node, std::move(boxes));
}

// One element that stands for zero.
TensorId zero_of(Builder& builder, const Tensor& tensor) {
  const int64_t zero = is_float(tensor.type) ? 0 : stored_zero_point(tensor);
  return builder.constant(constant_tensor(DType::kInt64, {1}, &zero));
}

// A tensor that starts with the element to pad with.
TensorId filler_of(Builder& builder, const Node& node) {
  const Tensor& y = builder.graph().output_of(node);
  if (!node.has_input(2)) return zero_of(builder, y);
  if (y.type != DType::kInt8 || builder.graph().input_of(node, 2).type == y.type) {
    return builder.stored(node.inputs[2]);
  }
  std::vector<uint8_t> to_stored(256);
  for (int byte = 0; byte < 256; ++byte) to_stored[byte] = byte + storage_offset(y.type);
  const TensorId filler = builder.temporary(y.type, {1});
  add_table(builder, node.inputs[2], filler, to_stored);
  return filler;
}

// Copies the input to the middle of the output, and fills up to two margins for each axis.
void lower_pad(Builder& builder, const Node& node) {
  const Shape& x = builder.graph().input_of(node, 0).shape;
  const Tensor& y = builder.graph().output_of(node);
  if (x == y.shape) return lower_reshape(builder, node);
  const PadAmounts amounts = *pad_amounts_of(builder.graph(), node);
  CopyBox inside = corner_box(x, y.shape);
  // What is left of the output once the margins of the outer axes are cut off.
  CopyBox rest = corner_box(y.shape, y.shape);
  for (CopyAxis& axis : rest.axes) axis.from_stride = 0;
  std::vector<CopyBox> margins;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto take = [&](int64_t first, int64_t count) {
      CopyBox part = rest;
      part.to_offset += first * part.axes[axis].to_stride;
      part.axes[axis].count = count;
      return part;
    };
    const auto [before, after] = amounts[axis];
    if (before > 0) margins.push_back(take(0, before));
    if (after > 0) margins.push_back(take(before + x[axis], after));
    rest = take(before, x[axis]);
  }
  inside.to_offset = rest.to_offset;
  const bool streams = is_one_image(x) && is_one_image(y.shape);
  if (streams) {
    inside.axes.erase(inside.axes.begin());
    for (CopyBox& margin : margins) margin.axes.erase(margin.axes.begin());
  }
  const RowWindow window = streams ? RowWindow{x[1], 1, amounts[1].before} : RowWindow{};
  add_copies(builder,
             {{builder.stored(node.inputs[0]), {std::move(inside)}, window},
              {filler_of(builder, node), std::move(margins)}},
             node.outputs[0], element_size(y.type), streams ? y.shape[1] : 0);
}

void lower_dilate(Builder& builder, const Node& node) {
  const Tensor& y = builder.graph().output_of(node);
  CopyBox box = corner_box(builder.graph().input_of(node, 0).shape, y.shape);
  const std::vector<int64_t> dilations = integer_values(builder.graph().input_of(node, 1));
  for (size_t axis = 0; axis < box.axes.size(); ++axis) {
    if (box.axes[axis].count > 1) box.axes[axis].to_stride *= dilations[axis];
  }
  add_fill(builder, filler_of(builder, node), node.outputs[0]);
  add_copy(builder, builder.stored(node.inputs[0]), node.outputs[0], element_size(y.type),
           {std::move(box)});
}

// A view might lack the alignment or the slack that its type needs.
void lower_bitcast(Builder& builder, const Node& node) {
  const Tensor& y = builder.graph().output_of(node);
  const int32_t mask =
      storage_offset(builder.graph().input_of(node, 0).type) ^ storage_offset(y.type);
  builder.add(std::make_unique<ByteCopy>(
      builder.kernels(),
      ByteCopy::Span{builder.stored(node.inputs[0]), 0, node.outputs[0], 0, y.bytes()}, mask));
}

// A tensor that is cut along an axis: `runs` times, each part has some of `length` elements.
struct Cut {
  Cut(const Shape& whole, int axis)
      : runs(whole.product(0, axis)),
        length(whole.product(axis, whole.rank())),
        rows(axis >= 2 ? image_rows(whole) : 0) {}

  // From a part to its place in the whole.
  CopyBox box(int64_t offset, int64_t part_length) const {
    const int64_t outer = std::max<int64_t>(rows, 1);
    const int64_t inner = runs / outer;
    return {0,
            offset,
            {{outer, inner * part_length, inner * length},
             {inner, part_length, length},
             {part_length, 1, 1}}};
  }

  int64_t runs;
  int64_t length;
  int64_t rows;  // If the parts can stream.
};

void lower_split(Builder& builder, const Node& node) {
  const Cut cut(builder.graph().input_of(node, 0).shape, node.get<Axis>().axis);
  int64_t offset = 0;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    const Shape& part = builder.graph().output_of(node, i).shape;
    const int64_t length = part.elements() / cut.runs;
    if (length == 0) continue;
    CopyBox box = cut.box(std::exchange(offset, offset + length), length);
    swap_sides(box);
    move(builder, node, {std::move(box)}, i, {image_rows(part) == cut.rows ? cut.rows : 0});
  }
}

bool needs_requantizing(const Tensor& x, const Tensor& y) {
  return x.is_quantized() && y.is_quantized() && !same_encoding(x, y);
}

Status check_join(const Graph& graph, const Node& node) {
  const Tensor& y = graph.output_of(node);
  for (const TensorId id : node.inputs) {
    const Tensor& x = graph.tensors[id];
    if (needs_requantizing(x, y) && !(is_quantized_8_bit(x) && is_quantized_8_bit(y))) {
      return unsupported("there is no tuned kernel to requantize ", x.type);
    }
  }
  return {};
}

std::vector<uint8_t> requantizing_table(const Tensor& x, const Tensor& y) {
  const int32_t offset = storage_offset(y.type);
  std::vector<uint8_t> table(256);
  for (int byte = 0; byte < 256; ++byte) {
    table[byte] = requantize_for_concatenation(byte - offset, x, y) + offset;
  }
  return table;
}

// CONCATENATION and PACK. Parts that are contiguous in the output are computed there if possible.
void lower_join(Builder& builder, const Node& node) {
  const Tensor& y = builder.graph().output_of(node);
  const size_t element_bytes = element_size(y.type);
  Cut cut(y.shape, node.get<Axis>().axis);
  if (cut.runs == 1) cut.rows = 0;
  std::vector<CopySource> sources;
  int64_t end = 0;
  for (const TensorId id : node.inputs) {
    const Tensor& x = builder.graph().tensors[id];
    const int64_t length = x.shape.elements() / cut.runs;
    if (length == 0) continue;
    const int64_t offset = std::exchange(end, end + length);
    TensorId part = builder.stored(id);
    if (needs_requantizing(x, y)) {
      const TensorId original = std::exchange(part, builder.temporary(y.type, x.shape));
      add_table(builder, original, part, requantizing_table(x, y));
      if (cut.runs == 1 && builder.view(part, node.outputs[0], offset)) continue;
    } else if (cut.runs == 1 && builder.place(part, node.outputs[0], offset * element_bytes)) {
      continue;
    }
    if (cut.runs > 1) {
      sources.push_back({part, {cut.box(offset, length)}, {cut.rows}});
      continue;
    }
    builder.add(std::make_unique<ByteCopy>(
        builder.kernels(),
        ByteCopy::Span{part, 0, node.outputs[0], offset * element_bytes, length * element_bytes}));
  }
  if (sources.empty()) return;
  add_copies(builder, std::move(sources), node.outputs[0], element_bytes, cut.rows);
}

// Each block of pixels of the wide image is one pixel of the deep one.
void lower_depth_and_space(Builder& builder, const Node& node) {
  const bool to_space = node.op == Op::kDepthToSpace;
  const Graph& graph = builder.graph();
  const Shape& wide = (to_space ? graph.output_of(node) : graph.input_of(node, 0)).shape;
  const int64_t block = node.get<BlockSize>().size;
  const int64_t wide_row = stride_of(wide, 1);
  const int64_t run = block * wide[3];
  CopyBox box{.axes = {{image_rows(wide) / block, block * wide_row, block * wide_row},
                       {wide[2] / block, run, block * run},
                       {block, wide_row, run},
                       {run, 1, 1}}};
  if (to_space) swap_sides(box);
  move(builder, node, {std::move(box)}, 0,
       to_space ? RowWindow{} : RowWindow{image_rows(wide), block, 0, block});
}

// SPACE_TO_BATCH_ND and its inverse. Each offset within a spatial block has its own range of
// batches. Padding or cropping may cut the first and last block, so each axis has up to three
// boxes.
void lower_batch_and_space(Builder& builder, const Node& node) {
  const bool to_space = node.op == Op::kBatchToSpaceNd;
  const Tensor& x = builder.graph().input_of(node, 0);
  const Tensor& y = builder.graph().output_of(node);
  const Shape& wide = (to_space ? y : x).shape;
  const Shape& batched = (to_space ? x : y).shape;
  const std::vector<int64_t> blocks = integer_values(builder.graph().input_of(node, 1));
  const std::vector<int64_t> margins = node.has_input(2)
                                           ? integer_values(builder.graph().input_of(node, 2))
                                           : std::vector<int64_t>(2 * blocks.size());
  std::vector<CopyBox> boxes = {
      {.axes = {{wide[0], stride_of(wide, 0), stride_of(batched, 0)}, {wide.back(), 1, 1}}}};
  int64_t phase_stride = batched.elements();
  for (int axis = 1; axis < wide.rank() - 1; ++axis) {
    const int64_t block = blocks[axis - 1];
    phase_stride /= block;
    const int64_t from = stride_of(wide, axis);
    const int64_t to = stride_of(batched, axis);
    const int64_t begin = margins[2 * axis - 2];
    const int64_t end = begin + wide[axis];
    const auto piece = [&](int64_t first, int64_t block_count, int64_t phases) {
      return CopyBox{(first - begin) * from,
                     first / block * to + first % block * phase_stride,
                     {{block_count, block * from, to}, {phases, from, phase_stride}}};
    };
    const int64_t first_whole = std::min((begin + block - 1) / block * block, end);
    const int64_t end_of_whole = std::max(end / block * block, first_whole);
    boxes = combine(boxes, {piece(begin, 1, first_whole - begin),
                            piece(first_whole, (end_of_whole - first_whole) / block, block),
                            piece(end_of_whole, 1, end - end_of_whole)});
  }
  const size_t element_bytes = element_size(y.type);
  if (to_space) {
    for (CopyBox& box : boxes) swap_sides(box);
  } else if (y.bytes() > x.bytes()) {
    add_copy(builder, zero_of(builder, y), node.outputs[0], element_bytes,
             {{.axes = {{y.shape.elements(), 0, 1}}}});
  }
  add_copy(builder, builder.stored(node.inputs[0]), node.outputs[0], element_bytes,
           std::move(boxes));
}

constexpr Lowering kLowerings[] = {
    {Op::kBatchToSpaceNd, check_any_type, lower_batch_and_space},
    {Op::kBitcast, check_any_type, lower_bitcast},
    {Op::kBroadcastTo, check_any_type, lower_tile},
    {Op::kChannelShuffle, check_any_type, lower_channel_shuffle},
    {Op::kConcatenation, check_join, lower_join},
    {Op::kDepthToSpace, check_any_type, lower_depth_and_space},
    {Op::kDilate, check_any_type, lower_dilate},
    {Op::kExpandDims, check_any_type, lower_reshape},
    {Op::kMirrorPad, check_any_type, lower_mirror_pad},
    {Op::kPack, check_join, lower_join},
    {Op::kPad, check_any_type, lower_pad},
    {Op::kPadV2, check_any_type, lower_pad},
    {Op::kReshape, check_any_type, lower_reshape},
    {Op::kReverse, check_any_type, lower_reverse},
    {Op::kSlice, check_any_type, lower_slice},
    {Op::kSpaceToBatchNd, check_any_type, lower_batch_and_space},
    {Op::kSpaceToDepth, check_any_type, lower_depth_and_space},
    {Op::kSplit, check_any_type, lower_split},
    {Op::kSqueeze, check_any_type, lower_reshape},
    {Op::kStridedSlice, check_any_type, lower_slice},
    {Op::kTile, check_any_type, lower_tile},
    {Op::kTranspose, check_any_type, lower_transpose},
    {Op::kUnpack, check_any_type, lower_split},
};

}  // namespace

std::span<const Lowering> layout_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
