// SPDX-License-Identifier: Apache-2.0

#pragma once

// Operations across 32-bit lanes. Part of vector.h.

namespace linnet::cpu::LINNET_ISA {

// Four vectors as bytes, in order, saturated to 0..255.
LINNET_INLINE U8 narrow(I32 a, I32 b, I32 c, I32 d) {
  return from_block_order(narrow_in_blocks(a, b, c, d));
}

// Sums of neighbouring bytes, whose total is that of all the bytes.
LINNET_INLINE U32 partial_sums(U8 bytes) {
#ifdef __AVX2__
  return reinterpret<U32>(LINNET_MM(sad_epu8)(raw(bytes), Raw{}));
#elif defined(LINNET_NEON)
  return vpaddlq_u16(vpaddlq_u8(bytes));
#else
  const U32 words = reinterpret<U32>(bytes);
  const U32 pairs = (words & 0x00ff00ffU) + (words >> 8 & 0x00ff00ffU);
  return (pairs & 0xffffU) + (pairs >> 16);
#endif
}

using LaneIndices = std::make_integer_sequence<int, kLanes>;

// Alternates the lanes of the lower (0) or upper (1) halves of a and b.
template <int kHalf, typename V, int... kI>
LINNET_INLINE V zip(V a, V b, std::integer_sequence<int, kI...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (kHalf * kLanes / 2 + kI / 2 + kI % 2 * kLanes)...);
}

// The even (0) or odd (1) lanes of a, then of b.
template <int kParity, typename V, int... kI>
LINNET_INLINE V unzip(V a, V b, std::integer_sequence<int, kI...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (2 * kI + kParity)...);
}

template <int kDistance, typename V, int... kI>
LINNET_INLINE V swap_lanes(V a, std::integer_sequence<int, kI...> /*lanes*/) {
  return __builtin_shufflevector(a, a, (kI ^ kDistance)...);
}

template <typename V>
LINNET_INLINE void transpose(V (&rows)[kLanes]) {
  LINNET_UNROLL
  for (int round = 1; round < kLanes; round *= 2) {
    V zipped[kLanes];
    LINNET_UNROLL
    for (int i = 0; i < kLanes / 2; ++i) {
      zipped[2 * i] = zip<0>(rows[i], rows[i + kLanes / 2], LaneIndices());
      zipped[2 * i + 1] = zip<1>(rows[i], rows[i + kLanes / 2], LaneIndices());
    }
    LINNET_UNROLL
    for (int i = 0; i < kLanes; ++i) rows[i] = zipped[i];
  }
}

// Combines all lanes, and leaves the result in each.
template <int kDistance = kLanes / 2, typename V, typename Combine>
LINNET_INLINE V reduce_lanes(V value, Combine combine) {
  if constexpr (kDistance == 0) {
    return value;
  } else {
    return reduce_lanes<kDistance / 2>(combine(value, swap_lanes<kDistance>(value, LaneIndices())),
                                       combine);
  }
}

// Whether every lane of a comparison's result is true.
LINNET_INLINE bool all_of(I32 truths) {
#if LINNET_VECTOR_BYTES == 64
  return _mm512_movepi32_mask(raw(truths)) == 0xffff;
#elif defined(__AVX2__) && LINNET_VECTOR_BYTES == 32
  return _mm256_movemask_ps(reinterpret<F32>(truths)) == 0xff;
#else
  return reduce_lanes(truths, [](I32 a, I32 b) { return a & b; })[0] != 0;
#endif
}

// Lane i combines the lanes of rows[i]. Overwrites the rows.
template <typename V, typename Combine>
LINNET_INLINE V reduce_each(V (&rows)[kLanes], Combine combine) {
  LINNET_UNROLL
  for (int count = kLanes / 2; count > 0; count /= 2) {
    LINNET_UNROLL
    for (int i = 0; i < count; ++i) {
      rows[i] = combine(unzip<0>(rows[2 * i], rows[2 * i + 1], LaneIndices()),
                        unzip<1>(rows[2 * i], rows[2 * i + 1], LaneIndices()));
    }
  }
  return rows[0];
}

template <typename V>
LINNET_INLINE V sum_each(V (&rows)[kLanes]) {
  return reduce_each(rows, [](V a, V b) { return a + b; });
}

}  // namespace linnet::cpu::LINNET_ISA
