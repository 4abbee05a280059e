// SPDX-License-Identifier: Apache-2.0

#pragma once

// The inner loop of gemm.cc for I8MM. USMMLA multiplies two rows by two columns, eight bytes deep.
// So of each two vectors of weights, the first holds both words of two columns, and the second
// those of the other two.

#include "backends/cpu/kernels/gemm_neon.h"

namespace linnet::cpu::LINNET_ISA {

// The lower (0) or upper (1) halves of a and b.
template <int kHalf>
LINNET_INLINE I32 join_halves(I32 a, I32 b) {
  return __builtin_shufflevector(a, b, 2 * kHalf, 2 * kHalf + 1, 2 * kHalf + 4, 2 * kHalf + 5);
}

inline void pair_words(std::byte* vectors, ptrdiff_t stride, int count) {
  for (; count > 0; count -= 2, vectors += 2 * stride) {
    const I32 first = load<I32>(vectors);
    const I32 second = load<I32>(vectors + stride);
    store(vectors, zip<0>(first, second, LaneIndices()));
    store(vectors + stride, zip<1>(first, second, LaneIndices()));
  }
}
constexpr auto kArrange = pair_words;

// Regroups the sums into USMMLA's 2 x 2 squares, runs over the depth, and regroups them back.
template <bool kPrefetches, int kRows, int kVectors>
LINNET_INLINE void accumulate(I32 (&sums)[kRows][kVectors], const GemmTask& task,
                              const std::byte* const (&rows)[kRows], const std::byte* weights,
                              const std::byte*& /*prefetch*/, ptrdiff_t /*prefetch_stride*/) {
  // An odd last row pairs up with itself.
  constexpr int kPairs = (kRows + 1) / 2;
  constexpr auto partner = [](int pair) { return min(2 * pair + 1, kRows - 1); };
  I32 squares[kPairs][2 * kVectors];
  LINNET_UNROLL
  for (int i = 0; i < kPairs * kVectors; ++i) {
    const int p = i / kVectors;
    const int v = i % kVectors;
    squares[p][v] = join_halves<0>(sums[2 * p][v], sums[partner(p)][v]);
    squares[p][kVectors + v] = join_halves<1>(sums[2 * p][v], sums[partner(p)][v]);
  }
  const ptrdiff_t* offset = task.a.segment_offsets;
  const ptrdiff_t* const last_offset = offset + task.a.segments;
  do {
    ptrdiff_t at = *offset;
    const ptrdiff_t end = at + 4 * ptrdiff_t{task.words_per_segment};
    do {
      I32 a[kPairs];
      LINNET_UNROLL
      for (int p = 0; p < kPairs; ++p)
        a[p] = materialize(reinterpret<I32>(
            U64{load<uint64_t>(rows[2 * p] + at), load<uint64_t>(rows[partner(p)] + at)}));
      LINNET_UNROLL
      for (int v = 0; v < 2 * kVectors; v += 2) {
        const I32 w[] = {materialize(load<I32>(weights)),
                         materialize(load<I32>(weights + kVectorBytes))};
        weights += 2 * kVectorBytes;
        LINNET_UNROLL
        for (int i = 0; i < 2 * kPairs; ++i) {
          asm volatile("usmmla %0.4s, %1.16b, %2.16b"
                       : "+w"(squares[i % kPairs][v + i / kPairs])
                       : "w"(a[i % kPairs]), "w"(w[i / kPairs]));
        }
      }
    } while ((at += 8) != end);
  } while (++offset != last_offset);
  LINNET_UNROLL
  for (int i = 0; i < kRows * kVectors; ++i) {
    const int r = i / kVectors;
    const int v = i % kVectors;
    const I32 left = squares[r / 2][v];
    const I32 right = squares[r / 2][kVectors + v];
    sums[r][v] = r % 2 == 0 ? join_halves<0>(left, right) : join_halves<1>(left, right);
  }
}

}  // namespace linnet::cpu::LINNET_ISA
