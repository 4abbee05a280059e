// SPDX-License-Identifier: Apache-2.0

#pragma once

// AVX2 and AVX-512, with 256- or 512-bit vectors, with or without VNNI. Part of vector.h.

// g++ 12 warns of the deliberately undefined vectors inside its own intrinsics.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop

#if LINNET_VECTOR_BYTES == 64
#define LINNET_MM(name) _mm512_##name
#else
#define LINNET_MM(name) _mm256_##name
#endif

namespace linnet::cpu::LINNET_ISA {

using Raw = long long __attribute__((vector_size(kVectorBytes)));

template <typename V>
LINNET_INLINE Raw raw(V value) {
  return reinterpret<Raw>(value);
}

#ifdef __AVX512VL__
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif

constexpr uint8_t kDotOffset = 0;
#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)
constexpr int kDotDepth = 4;
LINNET_INLINE I32 dot(I32 sum, I32 a, I32 w) {
  return reinterpret<I32>(LINNET_MM(dpbusd_epi32)(raw(sum), raw(a), raw(w)));
}

// VNNI multiplies int16 too, at half the rate. A type of their own selects that in the GEMM's
// tiles.
#define LINNET_DOT_OF_PAIRS
using Pairs = U32;
LINNET_INLINE Pairs dot(Pairs sum, Pairs a, Pairs w) {
  return reinterpret<Pairs>(LINNET_MM(dpwssd_epi32)(raw(sum), raw(a), raw(w)));
}
#else
constexpr int kDotDepth = 2;
LINNET_INLINE I32 dot(I32 sum, I32 a, I32 w) {
  return sum + reinterpret<I32>(LINNET_MM(madd_epi16)(raw(a), raw(w)));
}
#endif

LINNET_INLINE F32 fma(F32 a, F32 b, F32 c) { return LINNET_MM(fmadd_ps)(a, b, c); }
LINNET_INLINE F32 sqrt(F32 a) { return LINNET_MM(sqrt_ps)(a); }
LINNET_INLINE F32 floor(F32 a) { return LINNET_MM(floor_ps)(a); }
LINNET_INLINE F32 min(F32 a, F32 b) { return LINNET_MM(min_ps)(a, b); }
LINNET_INLINE F32 max(F32 a, F32 b) { return LINNET_MM(max_ps)(a, b); }
LINNET_INLINE F32 at_least(F32 x, F32 low) { return max(low, x); }
LINNET_INLINE F32 at_most(F32 x, F32 high) { return min(high, x); }
LINNET_INLINE I32 round_to_int(F32 a) { return reinterpret<I32>(LINNET_MM(cvtps_epi32)(a)); }

#if LINNET_VECTOR_BYTES == 64
LINNET_INLINE I32 widen_bytes(const void* p) {
  return reinterpret<I32>(_mm512_cvtepu8_epi32(load<__m128i>(p)));
}
LINNET_INLINE I16 widen_signed_bytes(const void* p) {
  return reinterpret<I16>(_mm512_cvtepi8_epi16(load<__m256i>(p)));
}
LINNET_INLINE F32 estimate_reciprocal_sqrt(F32 a) { return _mm512_rsqrt14_ps(a); }
LINNET_INLINE F32 widen_halves(const void* p) { return _mm512_cvtph_ps(load<__m256i>(p)); }
LINNET_INLINE Raw permute(Raw value, I32 order) {
  return _mm512_permutexvar_epi32(raw(order), value);
}
LINNET_INLINE Raw repeat_16_bytes(const void* p) {
  return _mm512_broadcast_i32x4(load<__m128i>(p));
}
// Packing and unpacking work within 128-bit blocks. These permutations restore element order.
constexpr I32 kAfterPacking = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
constexpr I32 kBeforeUnpacking = kAfterPacking;
#else
LINNET_INLINE I32 widen_bytes(const void* p) {
  return reinterpret<I32>(_mm256_cvtepu8_epi32(_mm_loadl_epi64(static_cast<const __m128i*>(p))));
}
LINNET_INLINE I16 widen_signed_bytes(const void* p) {
  return reinterpret<I16>(_mm256_cvtepi8_epi16(load<__m128i>(p)));
}
LINNET_INLINE F32 estimate_reciprocal_sqrt(F32 a) { return _mm256_rsqrt_ps(a); }
LINNET_INLINE F32 widen_halves(const void* p) { return _mm256_cvtph_ps(load<__m128i>(p)); }
LINNET_INLINE Raw permute(Raw value, I32 order) {
  return _mm256_permutevar8x32_epi32(value, raw(order));
}
LINNET_INLINE Raw repeat_16_bytes(const void* p) {
  return _mm256_broadcastsi128_si256(load<__m128i>(p));
}
constexpr I32 kAfterPacking = {0, 4, 1, 5, 2, 6, 3, 7};
constexpr I32 kBeforeUnpacking = {0, 2, 4, 6, 1, 3, 5, 7};
#endif

LINNET_INLINE U8 narrow_in_blocks(I32 a, I32 b, I32 c, I32 d) {
  return reinterpret<U8>(LINNET_MM(packus_epi16)(LINNET_MM(packs_epi32)(raw(a), raw(b)),
                                                 LINNET_MM(packs_epi32)(raw(c), raw(d))));
}
LINNET_INLINE U8 from_block_order(U8 bytes) {
  return reinterpret<U8>(permute(raw(bytes), kAfterPacking));
}
LINNET_INLINE U8 to_block_order(U8 bytes) {
  return reinterpret<U8>(permute(raw(bytes), kBeforeUnpacking));
}

LINNET_INLINE void interleave_in_blocks(U8 a, U8 b, U8 c, U8 d, I32 (&out)[4]) {
  const Raw low_ab = LINNET_MM(unpacklo_epi8)(raw(a), raw(b));
  const Raw high_ab = LINNET_MM(unpackhi_epi8)(raw(a), raw(b));
  const Raw low_cd = LINNET_MM(unpacklo_epi8)(raw(c), raw(d));
  const Raw high_cd = LINNET_MM(unpackhi_epi8)(raw(c), raw(d));
  out[0] = reinterpret<I32>(LINNET_MM(unpacklo_epi16)(low_ab, low_cd));
  out[1] = reinterpret<I32>(LINNET_MM(unpackhi_epi16)(low_ab, low_cd));
  out[2] = reinterpret<I32>(LINNET_MM(unpacklo_epi16)(high_ab, high_cd));
  out[3] = reinterpret<I32>(LINNET_MM(unpackhi_epi16)(high_ab, high_cd));
}

// A 256-byte table, prepared for PSHUFB, which looks up 16 entries and gives zero for a negative
// index. In each half of the table, each 16-byte piece is XORed with the one before it. XORing the
// lookups in all pieces up to an index's own then leaves just that piece's entry.
struct ByteTable {
  LINNET_INLINE explicit ByteTable(const uint8_t* table) {
    for (ptrdiff_t i = 0; i < 16; ++i) {
      pieces[i] = repeat_16_bytes(table + 16 * i);
      if (i % 8 != 0) pieces[i] ^= repeat_16_bytes(table + 16 * (i - 1));
    }
  }
  Raw pieces[16];
};

LINNET_INLINE U8 lookup(const ByteTable& table, U8 indices) {
  Raw halves[2] = {};
  U8 rest = indices & 0x7f;
  LINNET_UNROLL
  for (int i = 0; i < 8; ++i, rest -= 16) {
    halves[0] ^= LINNET_MM(shuffle_epi8)(table.pieces[i], raw(rest));
    halves[1] ^= LINNET_MM(shuffle_epi8)(table.pieces[8 + i], raw(rest));
  }
  return indices >= 0x80 ? reinterpret<U8>(halves[1]) : reinterpret<U8>(halves[0]);
}

template <int kParts, int kIndex>
LINNET_INLINE auto part_of(U8 value) {
  if constexpr (kParts == 1) {
    return raw(value);
#if LINNET_VECTOR_BYTES == 64
  } else if constexpr (kParts == 2) {
    return _mm512_extracti64x4_epi64(raw(value), kIndex);
  } else {
    return _mm512_extracti32x4_epi32(raw(value), kIndex);
#else
  } else if constexpr (kParts == 2) {
    return _mm256_extracti128_si256(raw(value), kIndex);
  } else {
    const __m128i half = _mm256_extracti128_si256(raw(value), kIndex / 2);
    return kIndex % 2 == 0 ? half : _mm_unpackhi_epi64(half, half);
#endif
  }
}

#ifdef __AVX512VL__
LINNET_INLINE uint64_t first_bits(int count) { return _bzhi_u64(~uint64_t{0}, count); }

LINNET_INLINE F32 load_partial(const void* p, int count) {
  return LINNET_MM(maskz_loadu_ps)(first_bits(count), p);
}
LINNET_INLINE void store_partial(void* p, F32 value, int count) {
  LINNET_MM(mask_storeu_ps)(p, first_bits(count), value);
}
LINNET_INLINE U8 load_partial_bytes(const void* p, int count) {
  return reinterpret<U8>(LINNET_MM(maskz_loadu_epi8)(first_bits(count), p));
}
template <typename Part>
LINNET_INLINE void store_short(void* p, Part part, int count) {
  if constexpr (sizeof part == 16) {
    _mm_mask_storeu_epi8(p, first_bits(count), part);
  } else if constexpr (sizeof part == 32) {
    _mm256_mask_storeu_epi8(p, first_bits(count), part);
  } else {
    _mm512_mask_storeu_epi8(p, first_bits(count), part);
  }
}
#else
LINNET_INLINE F32 load_partial(const void* p, int count) {
  return _mm256_maskload_ps(static_cast<const float*>(p), raw(I32{0, 1, 2, 3, 4, 5, 6, 7} < count));
}
LINNET_INLINE U8 load_partial_bytes(const void* p, int count) {
  if (count == kVectorBytes) return load<U8>(p);
  U8 value{};
  copy_short(&value, p, count);
  return value;
}
template <typename Part>
LINNET_INLINE void store_short(void* p, Part part, int count) {
  char bytes[kVectorBytes] = {};
  store(bytes, part);
  copy_short(p, bytes, count);
}
// Masked stores are microcoded on AMD's processors without AVX-512.
LINNET_INLINE void store_partial(void* p, F32 value, int count) {
  if (count == kLanes) return store(p, value);
  auto* next = static_cast<float*>(p);
  __m128 rest = _mm256_castps256_ps128(value);
  if ((count & 4) != 0) {
    store(next, rest);
    next += 4;
    rest = _mm256_extractf128_ps(value, 1);
  }
  if ((count & 2) != 0) {
    store(next, _mm_cvtsd_f64(_mm_castps_pd(rest)));
    next += 2;
    rest = _mm_movehl_ps(rest, rest);
  }
  if ((count & 1) != 0) store(next, rest[0]);
}
#endif

template <int kParts, int kIndex>
LINNET_INLINE void store_part(void* p, U8 value, int count) {
  const auto part = part_of<kParts, kIndex>(value);
  if (count == kVectorBytes / kParts) {
    __builtin_memcpy(p, &part, kVectorBytes / kParts);
  } else {
    store_short(p, part, count);
  }
}

}  // namespace linnet::cpu::LINNET_ISA
