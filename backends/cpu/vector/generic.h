// SPDX-License-Identifier: Apache-2.0

#pragma once

// 128-bit vectors in GCC's vector extensions, for any little-endian processor. Part of vector.h.

namespace linnet::cpu::LINNET_ISA {

constexpr int kRegisters = 16;
constexpr int kDotDepth = 2;
constexpr uint8_t kDotOffset = 0;

LINNET_INLINE I32 dot(I32 sum, I32 a, I32 w) {
#ifdef __SSE2__
  const I32 products = __builtin_ia32_pmaddwd128(reinterpret<I16>(a), reinterpret<I16>(w));
#else
  const I32 products = (a << 16 >> 16) * (w << 16 >> 16) + (a >> 16) * (w >> 16);
#endif
  return sum + products;
}

template <typename V, typename Lane>
LINNET_INLINE V from_lanes(Lane lane) {
  return V{lane(0), lane(1), lane(2), lane(3)};
}

LINNET_INLINE F32 fma(F32 a, F32 b, F32 c) { return a * b + c; }
LINNET_INLINE F32 sqrt(F32 a) {
  return from_lanes<F32>([&](int i) { return __builtin_sqrtf(a[i]); });
}
LINNET_INLINE F32 floor(F32 a) {
  return from_lanes<F32>([&](int i) { return __builtin_floorf(a[i]); });
}
LINNET_INLINE F32 at_least(F32 x, F32 low) { return max(low, x); }
LINNET_INLINE F32 at_most(F32 x, F32 high) { return min(high, x); }

LINNET_INLINE I32 round_to_int(F32 a) {
#ifdef __SSE2__
  return __builtin_ia32_cvtps2dq(a);
#else
  a = min(max(a, splat(-0x1p31F)), splat(0x1.fffffep30F));
  return from_lanes<I32>([&](int i) { return static_cast<int32_t>(__builtin_rintf(a[i])); });
#endif
}

LINNET_INLINE U8 load_partial_bytes(const void* p, int count) {
  if (count == kVectorBytes) return load<U8>(p);
  U8 value{};
  copy_short(&value, p, count);
  return value;
}

template <int kParts, int kIndex>
LINNET_INLINE void store_part(void* p, U8 value, int count) {
  constexpr int kSize = kVectorBytes / kParts;
  char bytes[2 * kVectorBytes] = {};
  store(bytes, value);
  if (count == kSize) {
    __builtin_memcpy(p, bytes + kIndex * kSize, kSize);
  } else {
    copy_short(p, bytes + kIndex * kSize, count);
  }
}

LINNET_INLINE F32 load_partial(const void* p, int count) {
  return reinterpret<F32>(load_partial_bytes(p, 4 * count));
}
LINNET_INLINE void store_partial(void* p, F32 value, int count) {
  store_part<1, 0>(p, reinterpret<U8>(value), 4 * count);
}

LINNET_INLINE I32 widen_bytes(const void* p) {
  return from_lanes<I32>([&](int i) { return int32_t{static_cast<const uint8_t*>(p)[i]}; });
}

LINNET_INLINE I16 widen_signed_bytes(const void* p) {
  using Half = int8_t __attribute__((vector_size(kVectorBytes / 2)));
  return __builtin_convertvector(load<Half>(p), I16);
}

LINNET_INLINE F32 widen_halves(const void* p) {
  const U32 half = from_lanes<U32>(
      [&](int i) { return uint32_t{load<uint16_t>(static_cast<const char*>(p) + 2 * i)}; });
  const I32 magnitude = reinterpret<I32>(half & 0x7fff);
  const I32 normal = ((magnitude << 13) + (112 << 23)) | ((magnitude >= 0x7c00) & 0x7f800000);
  const I32 bits = magnitude < 0x400 ? reinterpret<I32>(to_float(magnitude) * 0x1p-24F) : normal;
  return reinterpret<F32>(reinterpret<U32>(bits) | (half & 0x8000) << 16);
}

LINNET_INLINE U8 narrow_in_blocks(I32 a, I32 b, I32 c, I32 d) {
#ifdef __SSE2__
  return reinterpret<U8>(__builtin_ia32_packuswb128(__builtin_ia32_packssdw128(a, b),
                                                    __builtin_ia32_packssdw128(c, d)));
#else
  const I32 parts[] = {a, b, c, d};
  U8 bytes{};
  for (int i = 0; i < kVectorBytes; ++i) bytes[i] = min(max(parts[i / 4][i % 4], 0), 255);
  return bytes;
#endif
}

LINNET_INLINE U8 from_block_order(U8 bytes) { return bytes; }
LINNET_INLINE U8 to_block_order(U8 bytes) { return bytes; }

LINNET_INLINE void interleave_in_blocks(U8 a, U8 b, U8 c, U8 d, I32 (&out)[4]) {
  for (int i = 0; i < kVectorBytes; ++i)
    out[i / 4][i % 4] = a[i] | b[i] << 8 | c[i] << 16 | d[i] << 24;
}

LINNET_INLINE U8 lookup(const uint8_t* table, U8 indices) {
  for (int i = 0; i < kVectorBytes; ++i) indices[i] = table[indices[i]];
  return indices;
}

}  // namespace linnet::cpu::LINNET_ISA
