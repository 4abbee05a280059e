#include "backends/npu/rocket/steps.h"

#include "backends/npu/rocket/scaling.h"
#include "runtime/ops/axes.h"

namespace linnet::rocket {
namespace {

using npu::Layer;
using npu::LayerKind;

// Addresses have 32 bits, and a partition needs several maps at once.
constexpr int64_t kLargestMapBytes = int64_t{1} << 29;

int32_t zero_of(const Tensor& tensor) {
  return to_npu(tensor.type, tensor.quantization.zero_point);
}

Result<OutputRange> output_range_of(const Layer& layer) {
  const DType type = layer.y().type;
  OutputRange range{.zero = zero_of(layer.y()), .highest = to_npu(type, layer.range.max)};
  const int32_t lowest = to_npu(type, layer.range.min);
  range.clamps = lowest > INT8_MIN || range.highest < INT8_MAX;
  if (lowest != range.lowest()) return unsupported("it can clamp only from zero up");
  return range;
}

SlidingAxis sliding_axis(int32_t inputs, int32_t outputs, int32_t taps, const WindowAxis& window) {
  return {inputs,
          outputs,
          taps,
          outputs > 1 ? window.stride : 1,
          taps > 1 ? window.dilation : 1,
          window.pad_before};
}

SlidingAxis unchanged_axis(int32_t size) { return {size, size}; }

// Makes one window of `pixels` consecutive pixels.
Status cover_pixels(int64_t pixels, ConvolutionStep& step) {
  const int64_t most = cna::kKernelWidth.max();
  for (int64_t height = 1; height <= most; ++height) {
    if (pixels % height != 0 || pixels / height > most) continue;
    // Later ones are squarer.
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

int32_t ConvolutionStep::weight_zero() const {
  return filter != nullptr ? zero_of(*filter->weights) : 0;
}

void ConvolutionStep::read_kernel(int32_t channel, std::vector<int16_t>& kernel) const {
  const int32_t inputs = inputs_per_output();
  kernel.assign(static_cast<size_t>(taps()) * inputs, 0);
  if (filter == nullptr) {
    for (int32_t tap = 0; tap < taps(); ++tap) {
      kernel[tap] = chosen_tap == kEveryTap || chosen_tap == tap ? 1 : 0;
    }
    return;
  }
  // A fully connected layer's one tap may span several of ours. A group's inputs are a part of
  // ours, and the others get zeros.
  const int32_t pitch = std::max(inputs, filter->inputs);
  const int32_t first = channel / (output_channels / (pitch / filter->inputs)) * filter->inputs;
  int16_t* next = kernel.data() + first;
  for (int32_t row = 0; row < filter->height; ++row) {
    for (int32_t column = 0; column < filter->width; ++column) {
      int16_t* tap = next + (row * filter->width + column) * pitch;
      for (int32_t i = 0; i < filter->inputs; ++i) {
        tap[i] = static_cast<int16_t>(filter->weight(channel, row, column, i));
      }
    }
  }
}

std::vector<MapId> inputs_of(const Step& step) {
  if (const auto* convolution = std::get_if<ConvolutionStep>(&step)) return {convolution->input};
  const auto& elementwise = std::get<ElementwiseStep>(step);
  return {elementwise.first, elementwise.second};
}

MapId output_of(const Step& step) {
  return std::visit([](const auto& each) { return each.output; }, step);
}

MapId Lowering::add_map(const Cube& cube) {
  maps_.push_back({cube});
  return static_cast<MapId>(maps_.size() - 1);
}

MapId Lowering::map_of(TensorId id) {
  if (const auto found = map_of_.find(id); found != map_of_.end()) return found->second;
  const Tensor& tensor = graph_.tensors[id];
  const MapId map = add_map(Cube::of(tensor.shape));
  if (tensor.is_constant()) maps_[map].constant = &tensor;
  maps_[map].shape = tensor.shape;
  return map_of_[id] = map;
}

// An input of an element-wise layer.
MapId Lowering::operand(const Layer& layer, size_t index) {
  if (!layer.x(index).is_constant()) return map_of(layer.node->inputs[index]);
  const MapId map = add_map(Cube::of(layer.y().shape));
  maps_[map].constant = &layer.x(index);
  maps_[map].shape = layer.y().shape;
  return map;
}

void Lowering::push(ConvolutionStep step) {
  step.input_channels = maps_[step.input].cube.channels;
  step.output_channels = maps_[step.output].cube.channels;
  maps_[step.output].group = std::max(maps_[step.output].group, step.group());
  // A depthwise task reads a fourth atom after three.
  if (step.is_depthwise && divide_up(step.input_channels, kAtomBytes) % 4 == 3) {
    maps_[step.input].group = kDepthwiseGroup;
  }
  steps_.emplace_back(std::move(step));
}

MapId Lowering::add_copy(MapId source) {
  const Cube cube = maps_[source].cube;
  const MapId copy = add_map(cube);
  push({.input = source,
        .output = copy,
        .x = unchanged_axis(static_cast<int32_t>(cube.pixels)),
        .is_depthwise = true});
  return copy;
}

ConvolutionStep Lowering::window_step(const Layer& layer) {
  const Shape& x = layer.x().shape;
  const Shape& y = layer.y().shape;
  return {.input = map_of(layer.node->inputs[0]),
          .images = x[0],
          .y = sliding_axis(x[1], y[1], layer.kernel_height, layer.window.y),
          .x = sliding_axis(x[2], y[2], layer.kernel_width, layer.window.x),
          .is_depthwise = true};
}

Status Lowering::add_filter(const Layer& layer, const OutputRange& range) {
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

// A pass leaves the other passes' channels at the zero point, so their sum is the result.
Status Lowering::add_passes(ConvolutionStep step) {
  const MapId result = step.output;
  const Cube cube = maps_[result].cube;
  step.input_channels = maps_[step.input].cube.channels;
  step.output_channels = cube.channels;
  LINNET_ASSIGN(auto passes, split_multipliers(step));
  const int32_t zero = step.range.zero;
  MapId sum = 0;
  for (size_t pass = 0; pass < passes.size(); ++pass) {
    step.multipliers = std::move(passes[pass]);
    step.output = passes.size() == 1 ? result : add_map(cube);
    push(step);
    const MapId earlier = std::exchange(sum, step.output);
    if (pass == 0) continue;
    sum = pass + 1 == passes.size() ? result : add_map(cube);
    steps_.emplace_back(ElementwiseStep{.first = earlier,
                                        .second = step.output,
                                        .output = sum,
                                        .atoms = cube.atoms(),
                                        .first_zero = zero,
                                        .second_zero = zero,
                                        .range = {.zero = zero}});
  }
  return {};
}

// The pooling block is of no use: the driver would wait in vain for the DPU's interrupt.
void Lowering::add_average_pool(const Layer& layer, const OutputRange& range) {
  ConvolutionStep step = window_step(layer);
  step.output = map_of(layer.node->outputs[0]);
  step.divides_by_coverage = true;
  step.range = range;
  if (!range.clamps) {
    // Averages round away from a stored 0, and the NPU to even. A slight gain settles the ties.
    step.range.zero = to_npu(layer.y().type, 0);
    step.multipliers = {1 + 0x1p-14};
  }
  step.input_zero = step.range.zero;
  push(std::move(step));
}

// One convolution for each tap picks out the values there, and the largest of them is kept.
MapId Lowering::add_maximum_along(ConvolutionStep window, bool along_rows,
                                  const OutputRange& range) {
  if (along_rows) {
    window.y = unchanged_axis(window.y.inputs);
  } else {
    window.x = unchanged_axis(window.x.outputs);
  }
  window.input_zero = window.range.zero = INT8_MIN;
  const Cube cube{int64_t{window.images} * window.y.outputs * window.x.outputs,
                  maps_[window.input].cube.channels};
  MapId largest = 0;
  for (int32_t tap = 0; tap < window.taps(); ++tap) {
    window.chosen_tap = tap;
    window.output = add_map(cube);
    push(window);
    if (tap == 0) largest = window.output;
    if (tap == 0 && (window.taps() > 1 || !range.clamps)) continue;
    const ElementwiseStep step{.first = largest,
                               .second = window.output,
                               .output = add_map(cube),
                               .atoms = cube.atoms(),
                               .takes_maximum = true,
                               .first_zero = range.zero,
                               .second_zero = range.zero,
                               .range = range};
    steps_.emplace_back(step);
    largest = step.output;
  }
  return largest;
}

void Lowering::add_max_pool(const Layer& layer, const OutputRange& range) {
  ConvolutionStep window = window_step(layer);
  window.input = add_maximum_along(window, true, {});
  map_of_[layer.node->outputs[0]] = add_maximum_along(window, false, range);
}

Status Lowering::add_mean(const Layer& layer, const OutputRange& range) {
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
  push(std::move(step));
  return {};
}

Status Lowering::add_sum(const Layer& layer, const OutputRange& range) {
  const Cube cube = Cube::of(layer.y().shape);
  for (const size_t i : {0, 1}) {
    if (!layer.x(i).is_constant() && Cube::of(layer.x(i).shape) != cube) {
      return unsupported("it broadcasts only constants");
    }
  }
  const size_t coarser = layer.x(1).quantization.scale > layer.x(0).quantization.scale ? 1 : 0;
  const Tensor& first = layer.x(coarser);
  const Tensor& second = layer.x(1 - coarser);
  steps_.emplace_back(
      ElementwiseStep{.first = operand(layer, coarser),
                      .second = operand(layer, 1 - coarser),
                      .output = map_of(layer.node->outputs[0]),
                      .atoms = cube.atoms(),
                      .first_zero = zero_of(first),
                      .second_zero = zero_of(second),
                      .ratio = double{second.quantization.scale} / first.quantization.scale,
                      .multiplier = double{first.quantization.scale} / layer.y().quantization.scale,
                      .range = range});
  return {};
}

Status Lowering::add_reshape(const Layer& layer) {
  if (layer.x().shape.back() != layer.y().shape.back()) {
    return unsupported("a reshape must keep the last axis");
  }
  map_of_[layer.node->outputs[0]] = map_of(layer.node->inputs[0]);
  return {};
}

Status Lowering::add(const Layer& layer) {
  for (const Tensor* tensor : {&layer.x(), &layer.y()}) {
    if (Cube::of(tensor->shape).bytes(kDepthwiseGroup) > kLargestMapBytes) {
      return unsupported("a tensor is too large for the NPU's address space");
    }
  }
  LINNET_ASSIGN(const OutputRange range, output_range_of(layer));
  if (layer.has_filter()) return add_filter(layer, range);
  if (layer.kind == LayerKind::kAdd) return add_sum(layer, range);
  if (layer.kind == LayerKind::kMean) return add_mean(layer, range);
  if (layer.kind == LayerKind::kReshape) return add_reshape(layer);
  if (std::max(layer.kernel_height, layer.kernel_width) > int64_t{cna::kKernelWidth.max()}) {
    return unsupported("the window is over ", cna::kKernelWidth.max(), " pixels high or wide");
  }
  if (layer.kind == LayerKind::kMaxPool) {
    add_max_pool(layer, range);
  } else {
    add_average_pool(layer, range);
  }
  return {};
}

}  // namespace linnet::rocket
