// SPDX-License-Identifier: Apache-2.0

#pragma once

// The tile shapes and inner loops of gemm.cc for NEON, which has no load that broadcasts for free.

#include "backends/cpu/kernels/gemm.h"
#include "backends/cpu/vector/vector.h"

namespace linnet::cpu::LINNET_ISA {

#ifdef __ARM_FEATURE_MATMUL_INT8
// See gemm_i8mm.h.
template <typename V>
constexpr bool kPairsWords = std::is_same_v<V, I32>;
#else
template <typename V>
constexpr bool kPairsWords = false;
#endif

// Each row, or pair of rows, takes a register of its own. Two are left for weights, and one for
// dot_operand.
template <typename V>
constexpr int tile_rows(int vectors) {
  return vectors == 4 && !kPairsWords<V> ? 5 : (vectors >= 3 ? 6 : 8);
}
constexpr int kRowMultiple = kPairsWords<I32> ? 30 : 20;
constexpr bool kBroadcastsAreFree = false;

// For a single row: `a` is from broadcast_word.
template <typename V>
LINNET_INLINE V multiply_add(V sum, V a, V w) {
  if constexpr (kPairsWords<V>) return dot(sum, a, w);
  sum = add_by_lane<0, 0>(sum, a, w);
  return kLaneParts<V> > 1 ? add_by_lane<0, 1>(sum, a, w) : sum;
}

template <typename V>
LINNET_INLINE V broadcast_word(const std::byte* word) {
  const V a = splat(load<decltype(+V{}[0])>(word));
  return std::is_same_v<V, I32> ? dot_operand(a) : a;
}

#ifdef LINNET_WIDE_LOADS
// Adds the products of one word of each row. An out-of-order core hides the loads' latency itself,
// so one instruction loads all the weights.
template <int kLane, bool kIsLast, typename V, int kRows, int kVectors>
LINNET_INLINE void add_lane(V (&sums)[kRows][kVectors], const V (&a)[kRows], V& /*w*/,
                            const std::byte*& weights) {
  V w[kVectors];
  take_vectors(weights, w);
  LINNET_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    V& sum = sums[i % kRows][i / kRows];
    sum = add_by_lane<kLane, 0>(sum, a[i % kRows], w[i / kRows]);
  }
}
constexpr bool kLoadsAhead = false;
#else
// Adds the products of one word of each row. `w` is always a vector ahead of its use, which hides
// the load from an in-order core.
template <int kLane, bool kIsLast, typename V, int kRows, int kVectors>
LINNET_INLINE void add_lane(V (&sums)[kRows][kVectors], const V (&a)[kRows], V& w,
                            const std::byte*& weights) {
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    weights += kVectorBytes;
    const V next = kIsLast && v + 1 == kVectors ? w : materialize(load<V>(weights));
    LINNET_UNROLL
    for (int r = 0; r < kRows; ++r) sums[r][v] = add_by_lane<kLane, 0>(sums[r][v], a[r], w);
    LINNET_UNROLL
    for (int r = 0; r < kRows * (kLaneParts<V> - 1); ++r) {
      sums[r][v] = add_by_lane<kLane, 1>(sums[r][v], a[r], w);
    }
    w = next;
  }
}
constexpr bool kLoadsAhead = true;
#endif

// Loads four words of each row at once, and multiplies by lane.
template <bool kPrefetches, typename V, int kRows, int kVectors>
requires(!kPairsWords<V>) LINNET_INLINE
    void accumulate(V (&sums)[kRows][kVectors], const GemmTask& task,
                    const std::byte* const (&rows)[kRows], const std::byte* weights,
                    const std::byte*& /*prefetch*/, ptrdiff_t /*prefetch_stride*/) {
  const ptrdiff_t whole = ptrdiff_t{task.words_per_segment} / kLanes * kVectorBytes;
  const int rest = task.words_per_segment & (kLanes - 1);
  V a[kRows];
  V w;
  const auto start = [&](ptrdiff_t at, auto load_row) __attribute__((always_inline)) {
    if (kLoadsAhead) w = materialize(load<V>(weights));
    LINNET_UNROLL
    for (int r = 0; r < kRows; ++r) a[r] = materialize(load_row(rows[r] + at));
    LINNET_UNROLL
    for (int r = 0; r < kRows * std::is_same_v<V, I32>; ++r) a[r] = materialize(dot_operand(a[r]));
  };
  const ptrdiff_t* offset = task.a.segment_offsets;
  const ptrdiff_t* const last_offset = offset + task.a.segments;
  do {
    ptrdiff_t at = *offset;
    for (const ptrdiff_t end = at + whole; at != end; at += kVectorBytes) {
      start(at, load<V>);
      add_lane<0, false>(sums, a, w, weights);
      add_lane<1, false>(sums, a, w, weights);
      add_lane<2, false>(sums, a, w, weights);
      add_lane<3, true>(sums, a, w, weights);
    }
    if constexpr (std::is_same_v<V, I32>) {
      // Rows of integers have slack after them.
      if (rest == 0) continue;
      start(at, load<V>);
      add_lane<0, true>(sums, a, w, weights);
      if (rest == 1) continue;
      w = load<V>(weights);
      add_lane<1, true>(sums, a, w, weights);
      if (rest == 2) continue;
      w = load<V>(weights);
      add_lane<2, true>(sums, a, w, weights);
    } else {
      for (int word = 0; word < rest; ++word, at += 4) {
        start(at, load_first_lane);
        add_lane<0, true>(sums, a, w, weights);
      }
    }
  } while (++offset != last_offset);
}

inline void arrange_weights(std::byte* vectors, ptrdiff_t stride, int count) {
  for (; count > 0; --count, vectors += stride)
    store(vectors, arrange_for_lanes(load<I32>(vectors)));
}
#ifndef __ARM_FEATURE_MATMUL_INT8
constexpr auto kArrange = kDotDepth == 2 ? arrange_weights : nullptr;
#endif

}  // namespace linnet::cpu::LINNET_ISA
