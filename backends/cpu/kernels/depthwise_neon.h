// SPDX-License-Identifier: Apache-2.0

#pragma once

// A 3x3 depthwise filter with a stride of 1, for SDOT. It takes half a vector of channels at a
// time, so that the weights of two output rows stay in registers.

#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/vector/ordered_dot.h"
#include "backends/cpu/vector/requantize.h"

namespace linnet::cpu::LINNET_ISA {

constexpr int kHalfChannels = 2 * kLanes;

// `packed` is the first of two blocks, which are `block_bytes` apart and need one pass.
template <bool kClamps>
[[gnu::noinline]] void slide_half_3x3(const Depthwise3x3Rows& __restrict task,
                                      const std::byte* packed, ptrdiff_t block_bytes,
                                      ptrdiff_t channel, ptrdiff_t first, ptrdiff_t end) {
  using Column = I32[2];
  const auto vector = [&](int part, int index) {
    return packed + part * block_bytes + index * kVectorBytes;
  };
  const Requantizer requantizer(task.epilogue);
  Requantizer::Multiplier multipliers[4];
  I32 weights[3][2][2];
  LINNET_UNROLL
  for (int part = 0; part < 2; ++part) {
    multipliers[part] = multipliers[part + 2] = Requantizer::multiplier(load<F32>(vector(part, 1)));
    LINNET_UNROLL
    for (int i = 0; i < 6; ++i)
      weights[i / 2][i % 2][part] =
          in_register(load<I32>(vector(part, kDepthwiseHeaderVectors + i)));
  }

  const ptrdiff_t channels = task.channels;
  const size_t row_size = task.input_width * channels;
  const uint8_t* const rows[] = {task.x[0], task.x[1], task.x[2], task.x[3]};
  ptrdiff_t at = (first - task.pad_before) * channels + channel;
  const auto next_column = [&](Column & words) __attribute__((always_inline)) {
    if (static_cast<size_t>(at) < row_size) [[likely]] {
      const auto pairs = [&](int row) {
        return reinterpret<I16>(
            dot_operand(vzip1q_u8(load<U8>(rows[row] + at), load<U8>(rows[row + 1] + at))));
      };
      const I16 upper = pairs(0);
      const I16 lower = pairs(2);
      words[0] = reinterpret<I32>(vzip1q_s16(upper, lower));
      words[1] = reinterpret<I32>(vzip2q_s16(upper, lower));
    } else {
      words[0] = words[1] = reinterpret<I32>(dot_operand(splat(*in_register(&task.padding))));
    }
    at += channels;
  };

  uint8_t* y = task.y + first * channels + channel;
  uint8_t* below = y + task.y_row_stride;
  uint8_t* const y_end = y + (end - first) * channels;
  // Computes one pixel of both output rows. Returns whether it was the last.
  const auto pixel = [&](const Column& left, const Column& middle, Column& right)
      __attribute__((always_inline)) {
    next_column(right);
    I32 sums[4];
    LINNET_UNROLL
    for (int i = 0; i < 4; ++i) sums[i] = load<I32>(vector(i % 2, 0));
    LINNET_UNROLL
    for (int i = 0; i < 4; ++i)
      sums[i] = dot_in_order(sums[i], left[i % 2], weights[0][i / 2][i % 2]);
    LINNET_UNROLL
    for (int i = 0; i < 4; ++i)
      sums[i] = dot_in_order(sums[i], middle[i % 2], weights[1][i / 2][i % 2]);
    LINNET_UNROLL
    for (int i = 0; i < 4; ++i)
      sums[i] = dot_in_order(sums[i], right[i % 2], weights[2][i / 2][i % 2]);
    // The requantizer's constants are reloaded for each pixel: no registers are left for them.
    const Requantizer& stored = *in_register(&requantizer);
    const U8 bytes =
        kClamps ? stored.in_blocks(sums, multipliers) : stored.unclamped(sums, multipliers);
    asm volatile("st1 {%2.d}[0], [%0], %3\n\tst1 {%2.d}[1], [%1], %3"
                 : "+r"(y), "+r"(below)
                 : "w"(bytes), "r"(channels)
                 : "memory");
    return y == y_end;
  };
  Column a;
  Column b;
  Column c;
  next_column(a);
  next_column(b);
  while (!pixel(a, b, c) && !pixel(b, c, a) && !pixel(c, a, b)) continue;
}

}  // namespace linnet::cpu::LINNET_ISA
