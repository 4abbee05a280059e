// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/vector/vector.h"

namespace linnet::cpu::LINNET_ISA {

// For a kernel that reads weights from main memory once and in order: call it for each kBytes that
// it reads. A core fetches several pages at once faster than one after another, so this prefetches
// the next 32 KiB round-robin, 256 bytes at a time from each of its eight pages.
template <ptrdiff_t kBytes>
LINNET_INLINE void prefetch_stream(const std::byte* position) {
  constexpr ptrdiff_t kPiece = 256;
  constexpr ptrdiff_t kCacheLine = 64;
  LINNET_UNROLL
  for (ptrdiff_t first = 0; first < kBytes; first += kPiece) {
    const uintptr_t at = reinterpret_cast<uintptr_t>(position) + first;
    const uintptr_t ahead =
        (at & ~uintptr_t{0x7f00}) + 0x8000 + (at << 4 & 0x7000) + (at >> 3 & 0xf00);
    LINNET_UNROLL
    for (ptrdiff_t line = 0; line < kPiece; line += kCacheLine) {
      if (first + line < kBytes) __builtin_prefetch(reinterpret_cast<const void*>(ahead + line));
    }
  }
}

}  // namespace linnet::cpu::LINNET_ISA
