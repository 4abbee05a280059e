// SPDX-License-Identifier: Apache-2.0

#pragma once

// The GEMM's tile shapes and inner loop for instruction sets whose loads broadcast a word for free.

#include "backends/cpu/kernels/compression.h"
#include "backends/cpu/kernels/epilogue.h"

namespace linnet::cpu::LINNET_ISA {

// As many rows as leave a register for each vector of weights, a left-hand word and a temporary.
template <typename V>
constexpr int tile_rows(int vectors) {
  return vectors == kPanelVectors ? 6 : 8;
}
constexpr int kRowMultiple = 24;
constexpr bool kBroadcastsAreFree = true;
template <typename V>
constexpr bool kPairsWords = false;
constexpr auto kArrange = nullptr;

LINNET_INLINE F32 multiply_add(F32 sum, F32 a, F32 w) { return fma(a, w, sum); }
template <typename V>
LINNET_INLINE V multiply_add(V sum, V a, V w) {
  return dot(sum, a, w);
}

template <typename V>
LINNET_INLINE V broadcast_word(const std::byte* word) {
  return load<decltype(+V{}[0])>(word) - V{};
}

template <bool kPrefetches, int kCompression = 1, typename V, int kRows, int kVectors>
LINNET_INLINE void accumulate(V (&sums)[kRows][kVectors], const GemmTask& task,
                              const std::byte* const (&rows)[kRows], const std::byte* weights,
                              const std::byte*& prefetch, ptrdiff_t prefetch_stride) {
  const ptrdiff_t* offset = task.a.segment_offsets;
  const ptrdiff_t* const last_offset = offset + task.a.segments;
  do {
    ptrdiff_t at = *offset;
    const ptrdiff_t end = at + 4 * ptrdiff_t{task.words_per_segment};
    do {
      if constexpr (kPrefetches) {
        __builtin_prefetch(prefetch, 0, 2);
        prefetch += prefetch_stride;
      }
      LINNET_UNROLL
      for (int word = 0; word < kCompression; ++word, at += 4) {
        V w[kVectors];
        // Loaded again for each word: there are no registers to keep the stored vectors in.
        const std::byte* stored = word == 0 ? weights : in_register(weights);
        LINNET_UNROLL
        for (int v = 0; v < kVectors; ++v)
          w[v] = decode<V, kCompression>(stored + v * kVectorBytes, word);
        LINNET_UNROLL
        for (int r = 0; r < kRows; ++r) {
          const V a = broadcast_word<V>(rows[r] + at);
          LINNET_UNROLL
          for (int v = 0; v < kVectors; ++v) sums[r][v] = multiply_add(sums[r][v], a, w[v]);
        }
      }
      weights += kVectors * kVectorBytes;
    } while (at != end);
  } while (++offset != last_offset);
}

}  // namespace linnet::cpu::LINNET_ISA
