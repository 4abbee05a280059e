// SPDX-License-Identifier: Apache-2.0

#include "backends/reference/addressing.h"
#include "backends/reference/arithmetic.h"
#include "runtime/ops/axes.h"
#include "runtime/ops/slicing.h"

namespace linnet::reference {
namespace {

Status copy_bytes(Call& call) {
  std::memmove(call.output().as<void>(), call.input(0).as<void>(), call.output().tensor().bytes());
  return {};
}

// Fills the output densely, as if it had shape `extent`, with the input's elements at `source`.
Status read_through(const Call& call, const Shape& extent, const Addressing& source) {
  copy_block(extent, call.input(0), source, call.output(), Addressing::dense(extent));
  return {};
}

// y[at] = x[at with each coordinate replaced by source_of(axis, coordinate)].
template <typename Source>
Status remap_each_axis(const Call& call, Source source_of) {
  const View x = call.input(0);
  const View y = call.output();
  const Addressing in_x = Addressing::dense(x.shape());
  for_each_position(y.shape(), [&](int64_t index, Coordinates at) {
    for (int axis = 0; axis < in_x.rank; ++axis) at[axis] = source_of(axis, at[axis]);
    copy_elements(x, in_x(at), y, index);
  });
  return {};
}

Status transpose(Call& call) {
  LINNET_ASSIGN(const Permutation permutation, permutation_of(call.graph(), call.node()));
  const Addressing dense = Addressing::dense(call.input(0).shape());
  Addressing source = dense;
  for (int axis = 0; axis < dense.rank; ++axis) {
    source.strides[axis] = dense.strides[permutation[axis]];
  }
  return read_through(call, call.output().shape(), source);
}

Status slice(Call& call) {
  LINNET_ASSIGN(const Slicing slicing, slicing_of(call.graph(), call.node()));
  Addressing source = Addressing::dense(call.input(0).shape());
  Shape extent;
  for (int axis = 0; axis < source.rank; ++axis) {
    source.origin += slicing.axes[axis].start * source.strides[axis];
    source.strides[axis] *= slicing.axes[axis].step;
    extent.push_back(slicing.axes[axis].count);
  }
  return read_through(call, extent, source);
}

Status broadcast_to(Call& call) {
  const Shape& shape = call.output().shape();
  return read_through(call, shape, Addressing::broadcast(call.input(0).shape(), shape.rank()));
}

Status reverse(Call& call) {
  LINNET_ASSIGN(const AxisSet axes, axes_of(call.graph(), call.node()));
  const Shape& shape = call.input(0).shape();
  return remap_each_axis(
      call, [&](int axis, int64_t at) { return axes.contains(axis) ? shape[axis] - 1 - at : at; });
}

Status tile(Call& call) {
  const Shape& shape = call.input(0).shape();
  return remap_each_axis(call, [&](int axis, int64_t at) { return at % shape[axis]; });
}

Status channel_shuffle(Call& call) {
  const auto& shuffle = call.get<ChannelShuffle>();
  const int64_t group_size = call.input(0).shape()[shuffle.axis] / shuffle.groups;
  return remap_each_axis(call, [&](int axis, int64_t at) {
    return axis == shuffle.axis ? at % shuffle.groups * group_size + at / shuffle.groups : at;
  });
}

Status mirror_pad(Call& call) {
  LINNET_ASSIGN(const PadAmounts amounts, pad_amounts_of(call.graph(), call.node()));
  const Shape& shape = call.input(0).shape();
  const int64_t repeated = call.get<MirrorPad>().symmetric ? 1 : 0;
  return remap_each_axis(call, [&](int axis, int64_t at) {
    const int64_t last = shape[axis] - 1;
    at -= amounts[axis].before;
    if (at < 0) return -at - repeated;
    return at > last ? 2 * last - at + repeated : at;
  });
}

// Fills the output with the third input or with zeros, then puts the first input at `target`.
Status write_over_filler(const Call& call, const Addressing& target) {
  const View x = call.input(0);
  const View y = call.output();
  if (!call.has_input(2)) {
    fill_with_zeros(y);
  } else if (call.input(2).type() == y.type()) {
    fill(y, call.input(2));
  } else {
    y.set_integer(0, call.input(2).integer(0));
    fill(y, y);
  }
  copy_block(x.shape(), x, Addressing::dense(x.shape()), y, target);
  return {};
}

Status pad(Call& call) {
  LINNET_ASSIGN(const PadAmounts amounts, pad_amounts_of(call.graph(), call.node()));
  Addressing target = Addressing::dense(call.output().shape());
  for (int axis = 0; axis < target.rank; ++axis) {
    target.origin += amounts[axis].before * target.strides[axis];
  }
  return write_over_filler(call, target);
}

Status dilate(Call& call) {
  Addressing target = Addressing::dense(call.output().shape());
  for (int axis = 0; axis < target.rank; ++axis)
    target.strides[axis] *= call.input(1).integer(axis);
  return write_over_filler(call, target);
}

// CONCATENATION and PACK. For each index of the outer axes, each input supplies one contiguous run.
Status concatenate(Call& call) {
  const View y = call.output();
  const int64_t runs = y.shape().product(0, call.get<Axis>().axis);
  int64_t place = 0;
  for (int64_t run = 0; run < runs; ++run) {
    for (size_t part = 0; part < call.input_count(); ++part) {
      const View x = call.input(part);
      const int64_t length = x.size() / runs;
      if (needs_requantizing(x, y)) {
        for (int64_t i = 0; i < length; ++i) copy_requantized(x, run * length + i, y, place + i);
      } else {
        copy_elements(x, run * length, y, place, length);
      }
      place += length;
    }
  }
  return {};
}

Status split(Call& call) {
  const View x = call.input(0);
  const int64_t runs = x.shape().product(0, call.get<Axis>().axis);
  int64_t first = 0;
  for (int64_t run = 0; run < runs; ++run) {
    for (size_t part = 0; part < call.output_count(); ++part) {
      const View y = call.output(part);
      const int64_t length = y.size() / runs;
      copy_elements(x, first, y, run * length, length);
      first += length;
    }
  }
  return {};
}

constexpr Kernel kKernels[] = {
    {Op::kBitcast, copy_bytes},
    {Op::kBroadcastTo, broadcast_to},
    {Op::kChannelShuffle, channel_shuffle},
    {Op::kConcatenation, concatenate},
    {Op::kDilate, dilate},
    {Op::kExpandDims, copy_bytes},
    {Op::kMirrorPad, mirror_pad},
    {Op::kPack, concatenate},
    {Op::kPad, pad},
    {Op::kPadV2, pad},
    {Op::kReshape, copy_bytes},
    {Op::kReverse, reverse},
    {Op::kSlice, slice},
    {Op::kSplit, split},
    {Op::kSqueeze, copy_bytes},
    {Op::kStridedSlice, slice},
    {Op::kTile, tile},
    {Op::kTranspose, transpose},
    {Op::kUnpack, split},
};

}  // namespace

std::span<const Kernel> layout_kernels() { return kKernels; }

}  // namespace linnet::reference
