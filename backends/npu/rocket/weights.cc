// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/rocket/weights.h"

#include "backends/npu/rocket/tiling.h"

namespace linnet::rocket {

// The order, outermost first, is: group of kernels, group of input channels, tap, kernel, input
// channel. A depthwise task has one kernel. The last groups may be short.
void pack_weights(const ConvolutionStep& step, Channels channels, std::byte* packed) {
  const int32_t zero = step.weight_zero();
  const int64_t taps = step.taps();
  const int64_t fetched = fetched_channels(step, channels.count);
  const int64_t group = step.group();
  std::fill_n(packed, weight_bytes(step, channels.count), static_cast<std::byte>(zero));
  std::vector<int16_t> kernel;
  for (int32_t output = 0; output < channels.count; ++output) {
    step.read_kernel(channels.first + output, kernel);
    const int64_t group_start = output / group * group;
    if (step.is_depthwise) {
      const int64_t width = std::min(group, fetched - group_start);
      for (int64_t tap = 0; tap < taps; ++tap) {
        packed[group_start * taps + tap * width + output % group] = std::byte(kernel[tap] + zero);
      }
      continue;
    }
    const int64_t kernels = std::min(group, round_up(channels.count, 2) - group_start);
    for (int64_t first = 0; first < step.input_channels; first += group) {
      const int64_t width = std::min(group, fetched - first);
      const int64_t real = std::min(group, step.input_channels - first);
      std::byte* block = packed + (group_start * fetched + first * kernels) * taps;
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int16_t* from = &kernel[tap * step.input_channels + first];
        std::byte* to = block + (tap * kernels + output % group) * width;
        for (int64_t i = 0; i < real; ++i) to[i] = std::byte(from[i] + zero);
      }
    }
  }
}

std::vector<std::byte> channel_table(const ConvolutionStep& step,
                                     const ConvolutionScaling& scaling) {
  struct Group {
    int32_t addends[8];
    int16_t weight_offsets[8];
    int16_t factors[8];
  };
  const size_t block_bytes = scaling.factors.empty() ? sizeof Group::addends : sizeof(Group);
  const size_t channels = scaling.addends.size();
  std::vector<std::byte> table(round_up(channels, step.group()) / 8 * block_bytes);
  for (size_t first = 0; first < channels; first += 8) {
    Group block{};
    for (size_t lane = 0; lane < std::min<size_t>(8, channels - first); ++lane) {
      block.addends[lane] = scaling.addends[first + lane];
      block.weight_offsets[lane] = static_cast<int16_t>(-step.weight_zero());
      if (!scaling.factors.empty()) block.factors[lane] = scaling.factors[first + lane];
    }
    std::memcpy(&table[first / 8 * block_bytes], &block, block_bytes);
  }
  return table;
}

}  // namespace linnet::rocket
