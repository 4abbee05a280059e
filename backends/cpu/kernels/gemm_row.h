// SPDX-License-Identifier: Apache-2.0

#pragma once

// The GEMM's inner loop for a single row, which is a GEMV.

#include "backends/cpu/kernels/compression.h"
#include "backends/cpu/kernels/gemm_panel.h"
#include "backends/cpu/kernels/streaming.h"

#ifdef __ARM_FEATURE_MATMUL_INT8
#include "backends/cpu/kernels/gemm_i8mm.h"
#elif defined(LINNET_NEON)
#include "backends/cpu/kernels/gemm_neon.h"
#else
#include "backends/cpu/kernels/gemm_broadcast.h"
#endif

namespace linnet::cpu::LINNET_ISA {

// The broadcast left-hand operand for one row of weights. With kPairsWords it is a pair of words,
// and each column's sum then comes in two parts.
template <typename V>
LINNET_INLINE V row_operand(const std::byte* words, int word) {
  if constexpr (kPairsWords<V>) {
    return reinterpret<V>(load<uint64_t>(words + 8 * (word / 2)) - U64{});
  }
  return broadcast_word<V>(words + 4 * word);
}

// The words of a segment are a multiple of this.
template <typename V, int kCompression>
constexpr int kWordMultiple = kPairsWords<V>&& kCompression == 1 ? 2 : kCompression;

// A GEMV, with weights that may be compressed. With few accumulators the latency of additions would
// limit it, so integers, whose order does not matter, are summed in several chains.
template <int kCompression, bool kStreams, typename V, int kVectors>
LINNET_INLINE void accumulate_row(V (&sums)[kVectors], const GemmTask& task, const std::byte* row,
                                  const std::byte* weights) {
  constexpr int kChains = kIsInteger<V> && kDotDepth == 4 ? (kVectors <= 2 ? 4 : 2) : 1;
  // Streaming takes 256 bytes at a time.
  constexpr int kRows = kStreams ? 256 / (kVectors * kVectorBytes) : 1;
  constexpr int kWords = kChains > kRows * kCompression ? kChains : kRows * kCompression;
  V chains[kChains][kVectors] = {};
  LINNET_UNROLL
  for (int v = 0; v < kVectors * !kPairsWords<V>; ++v) chains[0][v] = sums[v];
  const auto add_words = [&]<int kCount>(const std::byte* words) __attribute__((always_inline)) {
    constexpr ptrdiff_t kBytes = ptrdiff_t{kCount} / kCompression * kVectors * kVectorBytes;
    if constexpr (kStreams) prefetch_stream<kBytes>(weights);
    LINNET_UNROLL
    for (int word = 0; word < kCount; ++word) {
      const V a = row_operand<V>(words, word);
      LINNET_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        const std::byte* stored = weights + (word / kCompression * kVectors + v) * kVectorBytes;
        V& sum = chains[word % kChains][v];
        sum = multiply_add(sum, a, decode<V, kCompression>(stored, word % kCompression));
      }
    }
    weights += kBytes;
  };
  for (int segment = 0; segment < task.a.segments; ++segment) {
    const std::byte* words = row + task.a.segment_offsets[segment];
    int left = task.words_per_segment;
    for (; left >= kWords; left -= kWords, words += ptrdiff_t{4} * kWords) {
      add_words.template operator()<kWords>(words);
    }
    constexpr int kFewest = kWordMultiple<V, kCompression>;
    for (; kWords > kFewest && left > 0; left -= kFewest, words += ptrdiff_t{4} * kFewest) {
      add_words.template operator()<kFewest>(words);
    }
  }
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    constexpr int kApart = kPairsWords<V> ? 2 : 1;
    LINNET_UNROLL
    for (int chain = kApart; chain < kChains; ++chain)
      chains[chain % kApart][v] += chains[chain][v];
    if constexpr (kPairsWords<V>) {
      sums[v] += unzip<0>(chains[0][v], chains[1][v], LaneIndices()) +
                 unzip<1>(chains[0][v], chains[1][v], LaneIndices());
    } else {
      sums[v] = chains[0][v];
    }
  }
}

}  // namespace linnet::cpu::LINNET_ISA
