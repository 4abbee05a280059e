// SPDX-License-Identifier: Apache-2.0

// Lowers the layers that run as convolutions: those with weights, and average pools and means,
// whose weights are all 1.
#include "backends/npu/rocket/lowering.h"
#include "backends/npu/rocket/scaling.h"
#include "runtime/ops/axes.h"

namespace linnet::rocket {
namespace {

using npu::LayerKind;
using npu::NpuLayer;

SlidingAxis sliding_axis(int32_t inputs, int32_t outputs, int32_t taps, const WindowAxis& window) {
  return {inputs,
          outputs,
          taps,
          outputs > 1 ? window.stride : 1,
          taps > 1 ? window.dilation : 1,
          window.pad_before};
}

// Reshapes `pixels` consecutive pixels into one window that is as nearly square as possible.
Status cover_pixels(int64_t pixels, ConvolutionStep& step) {
  const int64_t most = cna::kKernelWidth.max();
  for (int64_t height = 1; height <= most; ++height) {
    if (pixels % height != 0 || pixels / height > most) continue;
    // Past the square root, windows only get less square.
    if (step.taps() == pixels && height * height > pixels) break;
    step.y.inputs = step.y.taps = static_cast<int32_t>(height);
    step.x.inputs = step.x.taps = static_cast<int32_t>(pixels / height);
  }
  if (step.taps() != pixels) {
    return unsupported(pixels, " pixels make no window of at most ", most, " by ", most);
  }
  return {};
}

}  // namespace

// A depthwise step with the layer's input and window.
ConvolutionStep Lowering::window_step(const NpuLayer& layer) {
  const Shape& x = layer.x().shape;
  const Shape& y = layer.y().shape;
  return {.input = map_of(layer.node->inputs[0]),
          .images = x[0],
          .y = sliding_axis(x[1], y[1], layer.kernel_height, layer.window.y),
          .x = sliding_axis(x[2], y[2], layer.kernel_width, layer.window.x),
          .is_depthwise = true};
}

Status Lowering::add_filter(const NpuLayer& layer, const OutputRange& range) {
  const npu::Filter& filter = layer.filter;
  const Cube x = Cube::of(layer.x().shape);
  ConvolutionStep step;
  if (layer.kind != LayerKind::kFullyConnected) {
    step = window_step(layer);
    step.is_depthwise = filter.is_depthwise && filter.outputs == x.channels;
  } else if (filter.inputs == x.channels) {
    step.x = unchanged_axis(static_cast<int32_t>(x.pixels));
  } else if (filter.inputs % x.channels == 0) {
    LINNET_TRY(cover_pixels(filter.inputs / x.channels, step));
    step.images = static_cast<int32_t>(x.pixels / step.taps());
  } else {
    return unsupported("the input's rows do not end with its last axis");
  }
  step.input = map_of(layer.node->inputs[0]);
  step.output = map_of(layer.node->outputs[0]);
  step.filter = &filter;
  step.input_zero = zero_of(layer.x());
  step.range = range;
  step.multipliers.resize(filter.weights->quantization.is_per_channel() ? filter.outputs : 1);
  for (size_t i = 0; i < step.multipliers.size(); ++i) step.multipliers[i] = layer.multiplier(i);
  return add_passes(std::move(step));
}

// Adds a convolution, in several passes if its channels' scales differ too much for one shift. A
// pass leaves the other passes' channels at the zero point, so the passes' sum is the result.
Status Lowering::add_passes(ConvolutionStep step) {
  const MapId result = step.output;
  const Cube cube = flow_.cube_of(result);
  step.input_channels = flow_.cube_of(step.input).channels;
  step.output_channels = cube.channels;
  LINNET_ASSIGN(auto passes, split_multipliers(step));
  const int32_t zero = step.range.zero;
  MapId sum = 0;
  for (size_t pass = 0; pass < passes.size(); ++pass) {
    step.multipliers = std::move(passes[pass]);
    step.output = passes.size() == 1 ? result : flow_.add_map(cube);
    flow_.push(step);
    const MapId earlier = std::exchange(sum, step.output);
    if (pass == 0) continue;
    sum = pass + 1 == passes.size() ? result : flow_.add_map(cube);
    flow_.push(ElementwiseStep{.first = {earlier},
                               .second = {step.output},
                               .output = sum,
                               .row_atoms = cube.atoms(),
                               .first_zero = zero,
                               .second_zero = zero,
                               .range = {.zero = zero}});
  }
  return {};
}

void Lowering::add_average_pool(const NpuLayer& layer, const OutputRange& range) {
  ConvolutionStep step = window_step(layer);
  step.output = map_of(layer.node->outputs[0]);
  step.divides_by_coverage = true;
  step.range = range;
  if (!range.clamps) {
    // The reference rounds ties away from a quantized value of 0, and the NPU rounds them to even.
    // A gain slightly above 1 makes them agree.
    step.range.zero = to_npu(layer.y().type, 0);
    step.multipliers = {1 + 0x1p-14};
  }
  step.input_zero = step.range.zero;
  flow_.push(std::move(step));
}

Status Lowering::add_mean(const NpuLayer& layer, const OutputRange& range) {
  const Shape& shape = layer.x().shape;
  LINNET_ASSIGN(const AxisSet axes, axes_of(*layer.graph, *layer.node));
  int first = shape.rank() - 1;
  while (first > 0 && axes.contains(first - 1)) --first;
  const int64_t pixels = shape.product(std::max(first, 0), shape.rank() - 1);
  const Cube y = Cube::of(layer.y().shape);
  if (y.channels != shape.back() || y.pixels * y.channels * pixels != shape.elements() ||
      (shape.back() > 1 && axes.contains(shape.rank() - 1))) {
    return unsupported("it takes means only over the axes just before the channels");
  }
  ConvolutionStep step{
      .input = map_of(layer.node->inputs[0]),
      .output = map_of(layer.node->outputs[0]),
      .images = static_cast<int32_t>(y.pixels),
      .is_depthwise = true,
      .input_zero = zero_of(layer.x()),
      .multipliers = {double{layer.x().quantization.scale} / layer.y().quantization.scale},
      .divides_by_coverage = true,
      .range = range};
  LINNET_TRY(cover_pixels(pixels, step));
  flow_.push(std::move(step));
  return {};
}

}  // namespace linnet::rocket
