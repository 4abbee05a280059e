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
// Two permutations of bytes do what takes sixteen shuffles. Returns how many it has done.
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
  const auto add = [&](U8 bytes) {
    const U32 words = reinterpret<U32>(bytes);
    const U32 pairs = (words & 0x00ff00ffU) + (words >> 8 & 0x00ff00ffU);
    sums += (pairs & 0xffffU) + (pairs >> 16);
  };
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

template <bool kWhole>
LINNET_INLINE void transpose_block(const std::byte* from, ptrdiff_t from_stride, std::byte* to,
                                   ptrdiff_t to_stride, int rows, int columns) {
  F32 block[kLanes];
  LINNET_UNROLL
  for (int i = 0; i < kLanes; ++i) {
    // So many streams at once are more than the processor follows by itself.
    if (kWhole) __builtin_prefetch(from + kLanes * from_stride);
    block[i] = kWhole ? load<F32>(from) : load_partial(from, columns);
    if (kWhole || i + 1 < rows) from += from_stride;
  }
  transpose(block);
  LINNET_UNROLL
  for (int i = 0; i < kLanes; ++i) {
    if (kWhole) {
      __builtin_prefetch(to + i * to_stride + 64, 1);
      store(to + i * to_stride, block[i]);
    } else if (i < columns) {
      store_partial(to + i * to_stride, block[i], rows);
    }
  }
}

void transpose_words(const std::byte* from, ptrdiff_t from_stride, std::byte* to,
                     ptrdiff_t to_stride, int rows, int columns) {
  for (ptrdiff_t row = 0; row < rows; row += kLanes) {
    for (ptrdiff_t column = 0; column < columns; column += kLanes) {
      const int height = static_cast<int>(min<ptrdiff_t>(kLanes, rows - row));
      const int width = static_cast<int>(min<ptrdiff_t>(kLanes, columns - column));
      const std::byte* source = from + row * from_stride + 4 * column;
      std::byte* target = to + column * to_stride + 4 * row;
      if (height == kLanes && width == kLanes) {
        transpose_block<true>(source, from_stride, target, to_stride, height, width);
      } else {
        transpose_block<false>(source, from_stride, target, to_stride, height, width);
      }
    }
  }
}

}  // namespace

extern constinit const ConvertKernels convert_kernels = {
    flip_bytes, widen_to_int16, widen_to_float, sum_bytes, lookup_bytes, transpose_words,
};

}  // namespace linnet::cpu::LINNET_ISA
