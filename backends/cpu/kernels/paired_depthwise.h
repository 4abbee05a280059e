// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/kernels/depthwise.h"
#include "backends/cpu/vector/requantize.h"

// The kernel for a PairedDepthwiseRun, where `dot` multiplies pairs of int16.

namespace linnet::cpu::LINNET_ISA {

// Alternates the elements of the lower (0) or upper (1) halves of each 16 bytes of a and b.
template <int kHalf, int... kI>
LINNET_INLINE U16 zip_words(U16 a, U16 b, std::integer_sequence<int, kI...> /*lanes*/) {
  return __builtin_shufflevector(a, b,
                                 (kI / 8 * 8 + kHalf * 4 + kI % 8 / 2 + kI % 2 * sizeof...(kI))...);
}

// Restores channel order, where each 16 bytes hold the even channels and then the odd ones.
template <int... kI>
LINNET_INLINE U8 merge_even_and_odd(U8 v, std::integer_sequence<int, kI...> /*lanes*/) {
  return __builtin_shufflevector(v, v, (kI / 16 * 16 + kI % 16 / 2 + kI % 2 * 8)...);
}

// A nonzero kTaps keeps the taps' addresses in registers. With 0, their number comes from the task.
template <int kTaps>
[[gnu::noinline]] void paired_run_of(const PairedDepthwiseRun& __restrict task) {
  constexpr std::make_integer_sequence<int, kVectorBytes / 2> kWords;
  const Requantizer requantizer(task.epilogue);
  const int taps = kTaps > 0 ? kTaps : task.taps;
  const uint8_t* kept[kTaps + 1];
  LINNET_UNROLL
  for (int tap = 0; tap < kTaps; ++tap) kept[tap] = task.x[tap];
  const uint8_t* const* x = kTaps > 0 ? kept : task.x;

  uint8_t* y = task.y;
  const std::byte* packed = task.packed;
  ptrdiff_t channel = 0;
  ptrdiff_t at = 0;
  for (uint8_t* const end = y + task.count; y < end;) {
    I32 sums[4];
    LINNET_UNROLL
    for (int part = 0; part < 4; ++part, packed += kVectorBytes) sums[part] = load<I32>(packed);
    // Two rounds of masks and shifts widen the bytes with fewer shuffles than unpacking would.
    const auto add_pair = [&](U16 a, U16 b) __attribute__((always_inline)) {
      const U16 low = zip_words<0>(a, b, kWords);
      const U16 high = zip_words<1>(a, b, kWords);
      const U16 pairs[] = {low & 0xff, high & 0xff, low >> 8, high >> 8};
      LINNET_UNROLL
      for (int part = 0; part < 4; ++part, packed += kVectorBytes) {
        sums[part] =
            no_reassociate(dot(sums[part], reinterpret<I32>(pairs[part]), load<I32>(packed)));
      }
    };
#pragma GCC unroll 4
    for (int tap = 0; tap + 1 < taps; tap += 2)
      add_pair(load<U16>(x[tap] + at), load<U16>(x[tap + 1] + at));
    if (taps % 2 != 0) {
      const U16 last = load<U16>(x[taps - 1] + at);
      add_pair(last, last);
    }
    Requantizer::Multiplier multipliers[4];
    LINNET_UNROLL
    for (int part = 0; part < 4; ++part, packed += kVectorBytes) {
      multipliers[part] = Requantizer::multiplier(load<F32>(packed));
    }
    const U8 bytes = merge_even_and_odd(requantizer.in_blocks(sums, multipliers),
                                        std::make_integer_sequence<int, kVectorBytes>());
    // A vector that runs into the next pixel is stored whole, and that pixel then overwrites it.
    if (end - y >= kVectorBytes) [[likely]] {
      store(y, bytes);
    } else {
      store_part<1, 0>(y, bytes, static_cast<int>(end - y));
    }
    const ptrdiff_t left = task.channels - channel;
    if (left > kVectorBytes) {
      y += kVectorBytes;
      at += kVectorBytes;
      channel += kVectorBytes;
    } else {
      y += left;
      at += task.pixel_stride - channel;
      channel = 0;
      packed = task.packed;
    }
  }
}

inline void paired_run(const PairedDepthwiseRun& task) {
  task.taps == 9 ? paired_run_of<9>(task) : paired_run_of<0>(task);
}

}  // namespace linnet::cpu::LINNET_ISA
