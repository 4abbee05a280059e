// SPDX-License-Identifier: Apache-2.0

#pragma once

// AArch64's Advanced SIMD, with or without dot products. Part of vector.h.

#include <arm_neon.h>

namespace linnet::cpu::LINNET_ISA {

constexpr int kRegisters = 32;

// add_by_lane<i, part>(sum, a, w), called for each of kLaneParts, is fma or dot with lane i of `a`
// broadcast. Integer weights must have been through arrange_for_lanes. Volatile assembly keeps the
// instructions in source order, which an in-order core needs. From intrinsics, g++ 12 puts each
// load right before its use, and copies and spills sums.
template <int kLane, int kPart>
LINNET_INLINE F32 add_by_lane(F32 sum, F32 a, F32 w) {
  asm volatile("fmla %0.4s, %1.4s, %2.s[%3]" : "+w"(sum) : "w"(w), "w"(a), "i"(kLane));
  return sum;
}

#ifdef __ARM_FEATURE_DOTPROD
constexpr int kDotDepth = 4;
#ifdef __ARM_FEATURE_MATMUL_INT8
constexpr uint8_t kDotOffset = 0;

LINNET_INLINE I32 dot(I32 sum, I32 a, I32 w) {
  return vusdotq_s32(sum, vreinterpretq_u8_s32(a), vreinterpretq_s8_s32(w));
}
#else
// Only I8MM multiplies unsigned bytes by signed ones.
constexpr uint8_t kDotOffset = 128;

LINNET_INLINE I32 dot(I32 sum, I32 a, I32 w) {
  return vdotq_s32(sum, vreinterpretq_s8_s32(a), vreinterpretq_s8_s32(w));
}
#endif
template <int kLane, int kPart>
LINNET_INLINE I32 add_by_lane(I32 sum, I32 a, I32 w) {
  asm volatile("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sum) : "w"(w), "w"(a), "i"(kLane));
  return sum;
}
LINNET_INLINE I32 arrange_for_lanes(I32 w) { return w; }
#else
constexpr int kDotDepth = 2;
constexpr uint8_t kDotOffset = 0;

LINNET_INLINE I32 dot(I32 sum, I32 a, I32 w) {
  const I16 left = reinterpret<I16>(a);
  const I16 right = reinterpret<I16>(w);
  return sum + vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)),
                          vmull_high_s16(left, right));
}
template <int kLane, int kPart>
LINNET_INLINE I32 add_by_lane(I32 sum, I32 a, I32 w) {
  if constexpr (kPart == 0) {
    asm volatile("smlal %0.4s, %1.4h, %2.h[%3]" : "+w"(sum) : "w"(w), "x"(a), "i"(2 * kLane));
  } else {
    asm volatile("smlal2 %0.4s, %1.8h, %2.h[%3]" : "+w"(sum) : "w"(w), "x"(a), "i"(2 * kLane + 1));
  }
  return sum;
}
// Deinterleaves the words: all their low int16 halves, then all the high ones.
LINNET_INLINE I32 arrange_for_lanes(I32 w) {
  const I16 halves = reinterpret<I16>(w);
  return reinterpret<I32>(__builtin_shufflevector(halves, halves, 0, 2, 4, 6, 1, 3, 5, 7));
}
#endif

template <typename V>
constexpr int kLaneParts = std::is_same_v<V, I32> ? 4 / kDotDepth : 1;

// The sums of a vector of int16 products.
struct WideSums {
  I32 low;
  I32 high;
};
// Lane-wise multiply-accumulate, which stays in source order.
LINNET_INLINE WideSums add_in_order(WideSums sums, I16 a, I16 w) {
  asm volatile("smlal %0.4s, %1.4h, %2.4h" : "+w"(sums.low) : "w"(a), "w"(w));
  asm volatile("smlal2 %0.4s, %1.8h, %2.8h" : "+w"(sums.high) : "w"(a), "w"(w));
  return sums;
}
LINNET_INLINE F32 add_in_order(F32 sum, F32 a, F32 w) {
  asm volatile("fmla %0.4s, %1.4s, %2.4s" : "+w"(sum) : "w"(a), "w"(w));
  return sum;
}
// Half a vector of unsigned bytes, less `offset`.
LINNET_INLINE I16 widen_to_int16(const uint8_t* p, uint8_t offset) {
  return reinterpret<I16>(vsubl_u8(vld1_u8(p), vdup_n_u8(offset)));
}

LINNET_INLINE F32 fma(F32 a, F32 b, F32 c) { return vfmaq_f32(c, a, b); }
LINNET_INLINE F32 sqrt(F32 a) { return vsqrtq_f32(a); }
LINNET_INLINE F32 floor(F32 a) { return vrndmq_f32(a); }
// FMIN and FMAX pass on a NaN from either side. That suits clamping, but not `min` and `max`.
LINNET_INLINE F32 at_least(F32 x, F32 low) { return vmaxq_f32(x, low); }
LINNET_INLINE F32 at_most(F32 x, F32 high) { return vminq_f32(x, high); }
LINNET_INLINE I32 round_to_int(F32 a) { return vcvtnq_s32_f32(a); }

LINNET_INLINE F32 load_partial(const void* p, int count) {
  if (count == kLanes) [[likely]] {
    return load<F32>(p);
  }
  F32 value{};
  LINNET_UNROLL
  for (int i = 0; i < kLanes - 1; ++i) {
    if (i < count) value[i] = load<float>(static_cast<const float*>(p) + i);
  }
  return value;
}

LINNET_INLINE F32 load_first_lane(const void* p) {
  F32 value;
  asm("ldr %s0, %1" : "=w"(value) : "m"(*static_cast<const float*>(p)));
  return value;
}

LINNET_INLINE U8 load_partial_bytes(const void* p, int count) {
  if (count == kVectorBytes) return load<U8>(p);
  U8 value{};
  copy_short(&value, p, count);
  return value;
}

// Stores fewer than 2 * kSize bytes, in multiples of kUnit, by rotating each piece to the front.
template <int kSize, int kUnit>
LINNET_INLINE void store_short(void* p, U8 value, int count) {
  if ((count & kSize) != 0) {
    __builtin_memcpy(p, &value, kSize);
    p = static_cast<char*>(p) + kSize;
    value = vextq_u8(value, value, kSize);
  }
  if constexpr (kSize > kUnit) store_short<kSize / 2, kUnit>(p, value, count);
}

// Loads neighbouring vectors in one instruction, and moves `p` past them.
template <typename V, int kCount>
LINNET_INLINE void take_vectors(const std::byte*& p, V (&vectors)[kCount]) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(p);
  const auto take = [&](auto all) __attribute__((always_inline)) {
    LINNET_UNROLL
    for (int i = 0; i < kCount; ++i) vectors[i] = reinterpret<V>(all.val[i]);
  };
  if constexpr (kCount == 4) take(vld1q_u8_x4(bytes));
  if constexpr (kCount == 3) take(vld1q_u8_x3(bytes));
  if constexpr (kCount == 2) take(vld1q_u8_x2(bytes));
  if constexpr (kCount == 1) vectors[0] = load<V>(bytes);
  p = in_register(p + sizeof vectors);
}

// g++ 12 does not merge vector stores into STP for these cores.
template <int kOffset, typename V>
LINNET_INLINE void store_pair(std::byte* p, V first, V second) {
  struct [[gnu::may_alias]] Pair {
    std::byte bytes[2 * kVectorBytes];
  };
  asm("stp %q1, %q2, [%3, %4]"
      : "=m"(reinterpret_cast<Pair*>(p)[kOffset / sizeof(Pair)])
      : "w"(first), "w"(second), "r"(p), "i"(kOffset));
}

LINNET_INLINE void store_partial(void* p, F32 value, int count) {
  if (count == kLanes) return store(p, value);
  store_short<8, 4>(p, reinterpret<U8>(value), count * 4);
}

template <int kParts, int kIndex>
LINNET_INLINE void store_part(void* p, U8 value, int count) {
  constexpr int kSize = kVectorBytes / kParts;
  if (count != kSize) [[unlikely]] {
    store_short<kSize / 2, 1>(p, vextq_u8(value, value, kIndex * kSize), count);
  } else if constexpr (kParts == 1) {
    store(p, value);
  } else if constexpr (kParts == 2) {
    store(p, vreinterpretq_u64_u8(value)[kIndex]);
  } else {
    store(p, vreinterpretq_u32_u8(value)[kIndex]);
  }
}

LINNET_INLINE I32 widen_bytes(const void* p) {
  // An index beyond the table selects zero.
  constexpr U32 kSpread = {0xffffff00, 0xffffff01, 0xffffff02, 0xffffff03};
  return reinterpret<I32>(
      vqtbl1q_u8(reinterpret<U8>(U32{load<uint32_t>(p)}), reinterpret<U8>(kSpread)));
}
LINNET_INLINE I16 widen_signed_bytes(const void* p) { return vmovl_s8(load<int8x8_t>(p)); }
LINNET_INLINE F32 widen_halves(const void* p) { return vcvt_f32_f16(load<float16x4_t>(p)); }

// From intrinsics, g++ 12 copies the lower half before it narrows the upper one.
LINNET_INLINE I16 narrow_pair(I32 low, I32 high) {
  I16 both;
  asm("sqxtn %0.4h, %1.4s" : "=w"(both) : "w"(low));
  asm("sqxtn2 %0.8h, %1.4s" : "+w"(both) : "w"(high));
  return both;
}
LINNET_INLINE U8 narrow_pair(I16 low, I16 high) {
  U8 both;
  asm("sqxtun %0.8b, %1.8h" : "=w"(both) : "w"(low));
  asm("sqxtun2 %0.16b, %1.8h" : "+w"(both) : "w"(high));
  return both;
}
LINNET_INLINE U8 narrow_in_blocks(I32 a, I32 b, I32 c, I32 d) {
  return narrow_pair(narrow_pair(a, b), narrow_pair(c, d));
}
LINNET_INLINE U8 from_block_order(U8 bytes) { return bytes; }
LINNET_INLINE U8 to_block_order(U8 bytes) { return bytes; }

LINNET_INLINE void interleave_in_blocks(U8 a, U8 b, U8 c, U8 d, I32 (&out)[4]) {
  const I16 low_ab = reinterpret<I16>(vzip1q_u8(a, b));
  const I16 high_ab = reinterpret<I16>(vzip2q_u8(a, b));
  const I16 low_cd = reinterpret<I16>(vzip1q_u8(c, d));
  const I16 high_cd = reinterpret<I16>(vzip2q_u8(c, d));
  out[0] = reinterpret<I32>(vzip1q_s16(low_ab, low_cd));
  out[1] = reinterpret<I32>(vzip2q_s16(low_ab, low_cd));
  out[2] = reinterpret<I32>(vzip1q_s16(high_ab, high_cd));
  out[3] = reinterpret<I32>(vzip2q_s16(high_ab, high_cd));
}

// Each TBL or TBX covers a quarter of the table. TBX leaves the lanes of other quarters alone.
LINNET_INLINE U8 lookup(uint8x16x4_t first, uint8x16x4_t second, uint8x16x4_t third,
                        uint8x16x4_t fourth, U8 indices) {
  U8 result = vqtbl4q_u8(first, indices);
  result = vqtbx4q_u8(result, second, indices ^ 64);
  result = vqtbx4q_u8(result, third, indices ^ 128);
  return vqtbx4q_u8(result, fourth, indices ^ 192);
}
LINNET_INLINE U8 lookup(const uint8_t* table, U8 indices) {
  return lookup(vld1q_u8_x4(table), vld1q_u8_x4(table + 64), vld1q_u8_x4(table + 128),
                vld1q_u8_x4(table + 192), indices);
}

}  // namespace linnet::cpu::LINNET_ISA
