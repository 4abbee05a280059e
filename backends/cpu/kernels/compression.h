// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/vector/halves.h"

// Narrow weights: kCount vectors of a GEMM's words are stored in the space of one. Float16 weights,
// and bytes that widen to int16, lie in one half of the stored vector, from which one instruction
// widens them. 4- and 2-bit weights are bit fields of their element. Where the elements are bytes,
// which lack an arithmetic shift, the fields are stored plus half their range.

namespace linnet::cpu::LINNET_ISA {

// The integers in a word.
using Elements = std::conditional_t<kDotDepth == 4, U8, U16>;
using Element = std::conditional_t<kDotDepth == 4, uint8_t, uint16_t>;

template <typename V, int kCount>
LINNET_INLINE V decode(const std::byte* stored, int index) {
  constexpr int kBits = 8 * sizeof(Element) / kCount;
  if constexpr (kCount == 1) {
    return load<V>(stored);
  } else if constexpr (std::is_same_v<V, F32>) {
    return widen_halves(stored + index * kVectorBytes / 2);
  } else if constexpr (kBits == 8) {
    return reinterpret<I32>(widen_signed_bytes(stored + index * kVectorBytes / 2));
  } else if constexpr (kDotDepth == 2) {
    return reinterpret<I32>(reinterpret<I16>(load<U16>(stored) << (16 - (index + 1) * kBits)) >>
                            (16 - kBits));
  } else {
    const auto shifted = reinterpret<Elements>(load<U16>(stored) >> index * kBits);
    return reinterpret<I32>((shifted & Element{(1 << kBits) - 1}) - Element{1 << (kBits - 1)});
  }
}

// Decodes rows of `row_bytes` each, which become kCount times as many.
template <typename V, int kCount>
LINNET_INLINE void expand_rows(const std::byte* stored, ptrdiff_t rows, ptrdiff_t row_bytes,
                               std::byte* words) {
  for (; rows > 0; --rows, stored += row_bytes, words += kCount * row_bytes) {
    for (ptrdiff_t at = 0; at < row_bytes; at += kVectorBytes) {
      LINNET_UNROLL
      for (int i = 0; i < kCount; ++i)
        store(words + i * row_bytes + at, decode<V, kCount>(stored + at, i));
    }
  }
}

template <typename V, int kCount>
void compress(const std::byte* words, std::byte* stored, ptrdiff_t stride, int count) {
  constexpr int kBits = 8 * sizeof(Element) / kCount;
  using HalfOfU8 = uint8_t __attribute__((vector_size(kVectorBytes / 2)));
  for (; count > 0; --count, stored += stride) {
    [[maybe_unused]] U16 fields{};
    LINNET_UNROLL
    for (int i = 0; i < kCount; ++i, words += kVectorBytes) {
      [[maybe_unused]] std::byte* half = stored + i * kVectorBytes / 2;
      if constexpr (kCount == 1) {
        store(stored, load<V>(words));
      } else if constexpr (std::is_same_v<V, F32>) {
        store_halves(reinterpret_cast<uint16_t*>(half), load<F32>(words));
      } else if constexpr (kBits == 8) {
        store(half, __builtin_convertvector(load<U16>(words), HalfOfU8));
      } else {
        constexpr Element kOffset = kDotDepth == 4 ? 1 << (kBits - 1) : 0;
        fields |= reinterpret<U16>((load<Elements>(words) + kOffset) & Element{(1 << kBits) - 1})
                  << i * kBits;
        if (i + 1 == kCount) store(stored, fields);
      }
    }
  }
}

}  // namespace linnet::cpu::LINNET_ISA
