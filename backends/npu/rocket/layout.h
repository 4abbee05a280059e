// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <algorithm>

#include "backends/npu/rocket/registers.h"
#include "runtime/graph/tensor.h"

// The layout of tensors in NPU memory: surfaces of 16 channels (see registers.h), always int8. So
// 128 is subtracted from uint8 values.

namespace linnet::rocket {

// Unlike the runtime's, these widen first: a count of channels may be close to INT32_MAX.
constexpr int64_t divide_up(int64_t value, int64_t unit) { return (value + unit - 1) / unit; }
constexpr int64_t round_up(int64_t value, int64_t unit) { return divide_up(value, unit) * unit; }

// The largest divisor of `count` that is at most `limit`: the widest row into which `count`
// elements fold evenly.
constexpr int32_t widest_fold(int64_t count, int32_t limit) {
  auto width = static_cast<int32_t>(std::min<int64_t>(count, limit));
  while (count % width != 0) --width;
  return width;
}

// The DPU writes whole groups of channels.
inline constexpr int kConvolutionGroup = 32;
inline constexpr int kDepthwiseGroup = 64;

// A tensor of any rank: its last axis is the channels, and all others are the pixels.
struct Cube {
  int64_t pixels = 1;
  int32_t channels = 1;

  static Cube of(const Shape& shape) { return {shape.elements() / shape.back(), shape.back()}; }
  int64_t atoms() const { return divide_up(channels, kAtomBytes) * pixels; }
  // With its channels rounded up to whole groups.
  int64_t bytes(int group = kAtomBytes) const { return round_up(channels, group) * pixels; }
  bool operator==(const Cube&) const = default;
};

// Converts a quantized uint8 or int8 value to the NPU's int8.
constexpr int32_t to_npu(DType type, int64_t stored) {
  return static_cast<int32_t>(type == DType::kUInt8 ? stored - 128 : stored);
}

inline int32_t zero_of(const Tensor& tensor) {
  return to_npu(tensor.type, tensor.quantization.zero_point);
}

void pack_tensor(const Tensor& form, const std::byte* dense, std::byte* packed);
void unpack_tensor(const Tensor& form, const std::byte* packed, std::byte* dense);

}  // namespace linnet::rocket
