// SPDX-License-Identifier: Apache-2.0

// Identity convolutions, for data movement that addressing alone cannot do.
#include "backends/npu/rocket/lowering.h"
#include "backends/npu/rocket/tiling.h"

namespace linnet::rocket {
namespace {

// A row of this many pixels fits the CBUF with up to 256 channels.
constexpr int32_t kWidestFold = 1024;
constexpr int64_t kMostChoiceWeights = 1 << 22;
// Up to this many taps, a depthwise task is bound by memory and not by its MACs.
constexpr int32_t kMostPaddingTaps = 9;

// Subtracts from `left` as much padding as one step can add, and returns that step's axis. The
// window is wide enough that each of its positions touches the input.
SlidingAxis take_padding(int64_t size, PadAmount& left, int32_t& chosen_tap) {
  const auto most = static_cast<int32_t>(cna::kPadTop.max());
  const int32_t before = std::min(left.before, most);
  const int32_t after = std::min(left.after, most - before);
  left = {left.before - before, left.after - after};
  chosen_tap = after;
  const auto inputs = static_cast<int32_t>(size);
  return {inputs, inputs + before + after, before + after + 1, 1, 1, before + after};
}

}  // namespace

ConvolutionStep Lowering::pointwise_step(MapId input, MapId output) const {
  const int64_t pixels = flow_.cube_of(input).pixels;
  const int32_t width = widest_fold(pixels, kWidestFold);
  return {.input = input,
          .output = output,
          .y = unchanged_axis(static_cast<int32_t>(pixels / width)),
          .x = unchanged_axis(width),
          .is_depthwise = true};
}

// Adds a strided copy. The innermost axes become a step's columns, rows and images as far as their
// strides allow, and the remaining axes take one step for each index.
Status Lowering::add_copy(Copy copy) {
  std::vector<CopyAxis> axes;
  for (const CopyAxis& axis : copy.axes) {
    if (axis.count == 1) continue;
    if (!axes.empty() && axes.back().from == axis.count * axis.from &&
        axes.back().to == axis.count * axis.to) {
      axes.back() = {axes.back().count * axis.count, axis.from, axis.to};
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.size() == 1 && axes[0].from == 1 && axes[0].to == 1) {
    const int32_t width = widest_fold(axes[0].count, kWidestFold);
    axes = {{axes[0].count / width, width, width}, {width, 1, 1}};
  }
  const auto take_axis_if = [&](auto fits) {
    if (axes.empty() || !fits(axes.back())) return CopyAxis{1, 1, 1};
    const CopyAxis axis = axes.back();
    axes.pop_back();
    return axis;
  };
  const CopyAxis columns = take_axis_if([](const CopyAxis& axis) {
    return axis.to == 1 && axis.from > 0 && axis.from <= int64_t{cna::kStrideX.max()};
  });
  const CopyAxis rows = take_axis_if([](const CopyAxis& axis) {
    return axis.from > 0 && axis.to < int64_t{dpu::kRowGaps[0].max()};
  });
  int64_t tasks = 1;
  for (const CopyAxis& axis : axes) tasks *= axis.count;
  LINNET_TRY(check_task_count(tasks));
  const CopyAxis images = take_axis_if([](const CopyAxis&) { return true; });

  const auto width = static_cast<int32_t>(columns.count);
  const auto stride = static_cast<int32_t>(columns.from);
  for (int64_t index = 0; index < tasks / images.count; ++index) {
    Pitches from{copy.first_read, rows.from, images.from};
    Pitches to{copy.first_written, rows.to, images.to};
    int64_t rest = index;
    for (const CopyAxis& axis : axes) {
      from.first += rest % axis.count * axis.from;
      to.first += rest % axis.count * axis.to;
      rest /= axis.count;
    }
    flow_.push(ConvolutionStep{.input = copy.source,
                               .output = copy.destination,
                               .input_part = from,
                               .output_part = to,
                               .images = static_cast<int32_t>(images.count),
                               .y = unchanged_axis(static_cast<int32_t>(rows.count)),
                               .x = {(width - 1) * stride + 1, width, 1, stride},
                               .is_depthwise = true});
  }
  return {};
}

Result<MapId> Lowering::choose_channels(MapId input, std::vector<int32_t> channels, int32_t fill) {
  const Cube cube = flow_.cube_of(input);
  if (cube.channels * std::ssize(channels) > kMostChoiceWeights) {
    return unsupported("too many channels would move by other than a multiple of ", kAtomBytes);
  }
  const MapId output = flow_.add_map({cube.pixels, static_cast<int32_t>(channels.size())});
  ConvolutionStep step = pointwise_step(input, output);
  step.is_depthwise = false;
  step.chosen_channels = std::move(channels);
  step.input_zero = step.range.zero = fill;
  flow_.push(std::move(step));
  return output;
}

MapId Lowering::pad_pixels(MapId input, Extent extent, PadAmount y, PadAmount x, int32_t fill) {
  while (y != PadAmount{} || x != PadAmount{}) {
    ConvolutionStep step{.input = input,
                         .images = static_cast<int32_t>(extent.images),
                         .is_depthwise = true,
                         .input_zero = fill,
                         .range = {.zero = fill}};
    int32_t row = 0;
    int32_t column = 0;
    step.x = take_padding(extent.width, x, column);
    PadAmount none;
    const bool takes_both =
        step.x.taps == 1 || step.x.taps * (int64_t{y.before} + y.after + 1) <= kMostPaddingTaps;
    step.y = take_padding(extent.height, takes_both ? y : none, row);
    step.chosen_tap = row * step.x.taps + column;
    extent = {extent.images, step.y.outputs, step.x.outputs};
    input = step.output = flow_.add_map(
        {extent.images * extent.height * extent.width, flow_.cube_of(input).channels});
    flow_.push(std::move(step));
  }
  return input;
}

}  // namespace linnet::rocket
