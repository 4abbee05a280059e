// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/convert.h"

#include "backends/cpu/vector/vector.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

template <typename Map>
LINNET_INLINE void map_bytes(const uint8_t* from, uint8_t* to, size_t count, Map map) {
  size_t i = 0;
  for (; i + kVectorBytes <= count; i += kVectorBytes) store(to + i, map(load<U8>(from + i)));
  if (const int rest = static_cast<int>(count - i); rest > 0) {
    store_part<1, 0>(to + i, map(load_partial_bytes(from + i, rest)), rest);
  }
}

void flip_bytes(const uint8_t* from, uint8_t* to, size_t count, uint8_t mask) {
  map_bytes(from, to, count, [&](U8 bytes) { return bytes ^ mask; });
}

#if LINNET_VECTOR_BYTES == 64
// Two VBMI byte permutations replace sixteen shuffles. Returns how many bytes it has done.
[[gnu::target("avx512vbmi")]] size_t lookup_with_vbmi(const uint8_t* from, uint8_t* to,
                                                      size_t count, const uint8_t* table) {
  const Raw quarters[] = {load<Raw>(table), load<Raw>(table + 64), load<Raw>(table + 128),
                          load<Raw>(table + 192)};
  size_t i = 0;
  for (; i + kVectorBytes <= count; i += kVectorBytes) {
    const Raw indices = load<Raw>(from + i);
    store(to + i,
          _mm512_mask_blend_epi8(_mm512_movepi8_mask(indices),
                                 _mm512_permutex2var_epi8(quarters[0], indices, quarters[1]),
                                 _mm512_permutex2var_epi8(quarters[2], indices, quarters[3])));
  }
  return i;
}
#endif

void lookup_bytes(const uint8_t* from, uint8_t* to, size_t count, const uint8_t* table) {
  // For so few bytes, loading the table into registers does not pay.
  if (count <= 16) {
    for (size_t i = 0; i < count; ++i) to[i] = table[from[i]];
    return;
  }
#if LINNET_VECTOR_BYTES == 64
  if (__builtin_cpu_supports("avx512vbmi")) {
    const size_t done = lookup_with_vbmi(from, to, count, table);
    from += done;
    to += done;
    count -= done;
  }
#endif
#ifdef LINNET_NEON
  // g++ keeps the table in registers only as separate variables.
  const uint8x16x4_t a = vld1q_u8_x4(table);
  const uint8x16x4_t b = vld1q_u8_x4(table + 64);
  const uint8x16x4_t c = vld1q_u8_x4(table + 128);
  const uint8x16x4_t d = vld1q_u8_x4(table + 192);
  map_bytes(from, to, count, [&](U8 bytes) { return lookup(a, b, c, d, bytes); });
#elif defined(__AVX2__)
  const ByteTable pieces(table);
  map_bytes(from, to, count, [&](U8 bytes) { return lookup(pieces, bytes); });
#else
  map_bytes(from, to, count, [&](U8 bytes) { return lookup(table, bytes); });
#endif
}

// The compiler vectorises this.
void widen_to_int16(const uint8_t* __restrict from, int16_t* __restrict to, size_t count,
                    uint8_t mask, int offset) {
  for (size_t i = 0; i < count; ++i) to[i] = static_cast<int16_t>((from[i] ^ mask) - offset);
}

uint32_t sum_bytes(const uint8_t* from, size_t count, uint8_t mask) {
  U32 sums{};
  const auto add = [&](U8 bytes) { sums += partial_sums(bytes); };
  size_t i = 0;
  for (; i + kVectorBytes <= count; i += kVectorBytes) add(load<U8>(from + i) ^ mask);
  const int rest = static_cast<int>(count - i);
  add(load_partial_bytes(from + i, rest) ^ mask);
  const uint32_t padding = static_cast<uint32_t>(kVectorBytes - rest) * mask;
  return reduce_lanes(sums, [](U32 a, U32 b) { return a + b; })[0] - padding;
}

void widen_to_float(const uint16_t* from, float* to, size_t count) {
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store(to + i, widen_halves(from + i));
  if (const int rest = static_cast<int>(count - i); rest > 0) {
    const U8 halves = load_partial_bytes(from + i, 2 * rest);
    store_partial(to + i, widen_halves(&halves), rest);
  }
}

// The compiler vectorises the first loop.
template <int kBits>
void unpack_fields_of(const uint8_t* __restrict packed, size_t count, uint8_t* __restrict stored) {
  constexpr size_t kFields = 8 / kBits;
  constexpr int kSign = 1 << (kBits - 1);
  const auto field = [](uint8_t byte, size_t i) {
    return static_cast<uint8_t>(((byte >> i * kBits & (2 * kSign - 1)) ^ kSign) + 128 - kSign);
  };
  const size_t whole = count / kFields;
  for (size_t byte = 0; byte < whole; ++byte) {
    LINNET_UNROLL
    for (size_t i = 0; i < kFields; ++i) stored[byte * kFields + i] = field(packed[byte], i);
  }
  for (size_t i = 0; i < count % kFields; ++i)
    stored[whole * kFields + i] = field(packed[whole], i);
}

void unpack_fields(const uint8_t* packed, size_t bits, size_t count, uint8_t* stored) {
  bits == 4 ? unpack_fields_of<4>(packed, count, stored)
            : unpack_fields_of<2>(packed, count, stored);
}

}  // namespace

extern constinit const ConvertKernels convert_kernels = {
    flip_bytes, widen_to_int16, widen_to_float, sum_bytes, lookup_bytes, unpack_fields,
};

}  // namespace linnet::cpu::LINNET_ISA
