// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/rocket/steps.h"

namespace linnet::rocket {

int32_t ConvolutionStep::weight_zero() const {
  return filter != nullptr ? zero_of(*filter->weights) : 0;
}

void ConvolutionStep::read_kernel(int32_t channel, std::vector<int16_t>& kernel) const {
  const int32_t inputs = inputs_per_output();
  kernel.assign(static_cast<size_t>(taps()) * inputs, 0);
  if (!chosen_channels.empty()) {
    if (chosen_channels[channel] != kNoChannel) kernel[chosen_channels[channel]] = 1;
    return;
  }
  if (filter == nullptr) {
    for (int32_t tap = 0; tap < taps(); ++tap) {
      kernel[tap] = chosen_tap == kEveryTap || chosen_tap == tap ? 1 : 0;
    }
    return;
  }
  // A fully connected layer's one tap may span several of the step's taps. A grouped convolution
  // reads only some of the step's input channels, and the others get zero weights.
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

std::vector<Use> inputs_of(const Step& step) {
  if (const auto* table = std::get_if<TableStep>(&step)) return {{table->input}};
  if (const auto* pair = std::get_if<ElementwiseStep>(&step)) {
    return {{pair->first.map}, {pair->second.map}};
  }
  const auto& convolution = std::get<ConvolutionStep>(step);
  // A depthwise task rounds a last group of three atoms up to four.
  const bool reads_on =
      convolution.is_depthwise && divide_up(convolution.input_channels, kAtomBytes) % 4 == 3;
  std::vector<Use> uses{{convolution.input, reads_on ? kDepthwiseGroup : kAtomBytes}};
  if (convolution.operand) uses.push_back({convolution.operand->map, convolution.group()});
  return uses;
}

Use output_of(const Step& step) {
  const auto* convolution = std::get_if<ConvolutionStep>(&step);
  return {std::visit([](const auto& each) { return each.output; }, step),
          convolution != nullptr ? convolution->group() : kAtomBytes};
}

Position Dataflow::root_of(MapId map) const {
  Position root{map};
  while (const std::optional<Position>& outer = maps[root.map].view_of) {
    root = {outer->map, outer->channel + root.channel};
  }
  return root;
}

int64_t Dataflow::end_of(const Use& use) const {
  return root_of(use.map).channel + round_up(cube_of(use.map).channels, use.group);
}

MapId Dataflow::add_map(Cube cube) {
  maps.push_back({cube});
  return static_cast<MapId>(maps.size() - 1);
}

MapId Dataflow::add_view(Position start, int32_t channels) {
  if (start.channel == 0 && channels == cube_of(start.map).channels) return start.map;
  const MapId view = add_map({cube_of(start.map).pixels, channels});
  maps[view].view_of = start;
  return view;
}

void Dataflow::embed(MapId part, Position start) {
  maps[part].view_of = start;
  const Position root = root_of(part);
  int64_t& written = maps[root.map].written_channels;
  written = std::max(written, root.channel + maps[part].written_channels);
}

void Dataflow::push(Step step) {
  if (auto* convolution = std::get_if<ConvolutionStep>(&step)) {
    convolution->input_channels = cube_of(convolution->input).channels;
    convolution->input_pixels = cube_of(convolution->input).pixels;
    convolution->output_channels = cube_of(convolution->output).channels;
    convolution->output_pixels = cube_of(convolution->output).pixels;
  }
  const Use output = output_of(step);
  int64_t& written = maps[root_of(output.map).map].written_channels;
  written = std::max(written, end_of(output));
  steps.push_back(std::move(step));
}

}  // namespace linnet::rocket
