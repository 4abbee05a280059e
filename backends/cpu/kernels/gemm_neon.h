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

// Each row, or pair of rows, takes a register of its own. Four are left for weights, and one for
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
  return kLaneSteps<V> > 1 ? add_by_lane<0, 1>(sum, a, w) : sum;
}

template <typename V>
LINNET_INLINE V broadcast_word(const std::byte* word) {
  const V a = splat(load<decltype(+V{}[0])>(word));
  return std::is_same_v<V, I32> ? dot_operand(a) : a;
}

// The next weights to use. Those of whole pairs of vectors are loaded together.
template <typename V, int kVectors>
struct Weights {
  static constexpr int kCount = kVectors % 2 == 0 ? 2 : 1;

  LINNET_INLINE static Weights take(const std::byte*& address) {
    Weights weights;
    if constexpr (kCount == 2) {
      asm volatile("ldp %q0, %q1, [%2], #32"
                   : "=w"(weights.vectors[0]), "=w"(weights.vectors[1]), "+r"(address));
    } else {
      asm volatile("ldr %q0, [%1], #16" : "=w"(weights.vectors[0]), "+r"(address));
    }
    return weights;
  }

  V vectors[kCount];
};

// Adds the products of one word of each row. `w` is always loaded a step ahead of its use, which
// hides the load from a core that runs in order.
template <int kLane, bool kIsLast, typename V, int kRows, int kVectors>
LINNET_INLINE void add_lane(V (&sums)[kRows][kVectors], const V (&a)[kRows],
                            Weights<V, kVectors>& w, const std::byte*& weights) {
  constexpr int kCount = Weights<V, kVectors>::kCount;
  LINNET_UNROLL
  for (int first = 0; first < kVectors; first += kCount) {
    const auto next = kIsLast && first + kCount == kVectors ? w : w.take(weights);
    LINNET_UNROLL
    for (int v = first; v < first + kCount; ++v) {
      const V weight = w.vectors[v - first];
      LINNET_UNROLL
      for (int r = 0; r < kRows; ++r) sums[r][v] = add_by_lane<kLane, 0>(sums[r][v], a[r], weight);
      LINNET_UNROLL
      for (int r = 0; r < kRows * (kLaneSteps<V> - 1); ++r)
        sums[r][v] = add_by_lane<kLane, 1>(sums[r][v], a[r], weight);
    }
    w = next;
  }
}

// Loads four words of each row at once, and multiplies by lane.
template <bool kPrefetches, typename V, int kRows, int kVectors>
requires(!kPairsWords<V>) LINNET_INLINE
    void accumulate(V (&sums)[kRows][kVectors], const GemmTask& task,
                    const std::byte* const (&rows)[kRows], const std::byte* weights,
                    const std::byte*& /*upcoming*/, ptrdiff_t /*upcoming_step*/) {
  const ptrdiff_t whole = ptrdiff_t{task.words_per_segment} / kLanes * kVectorBytes;
  const int rest = task.words_per_segment & (kLanes - 1);
  V a[kRows];
  Weights<V, kVectors> w;
  const auto start = [&](ptrdiff_t at, auto load_row) __attribute__((always_inline)) {
    w = w.take(weights);
    LINNET_UNROLL
    for (int r = 0; r < kRows; ++r) a[r] = by_now(load_row(rows[r] + at));
    LINNET_UNROLL
    for (int r = 0; r < kRows * std::is_same_v<V, I32>; ++r) a[r] = by_now(dot_operand(a[r]));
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
      w = w.take(weights);
      add_lane<1, true>(sums, a, w, weights);
      if (rest == 2) continue;
      w = w.take(weights);
      add_lane<2, true>(sums, a, w, weights);
    } else {
      for (int word = 0; word < rest; ++word, at += 4) {
        start(at, load_first_lane);
        add_lane<0, true>(sums, a, w, weights);
      }
    }
  } while (++offset != last_offset);
}

inline void arrange_weights(std::byte* vectors, ptrdiff_t step, int count) {
  for (; count > 0; --count, vectors += step) store(vectors, arrange_for_lanes(load<I32>(vectors)));
}

}  // namespace linnet::cpu::LINNET_ISA
