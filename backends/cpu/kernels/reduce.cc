// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/reduce.h"

#include "backends/cpu/vector/math.h"
#include "backends/cpu/vector/values.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

using Kind = AxisReduction::Kind;

// As with fmax and fmin, NaNs are ignored.
template <Kind kKind>
struct Combine {
  static constexpr float kIdentity = kKind == Kind::kSum ? 0 : __builtin_nanf("");

  LINNET_INLINE static F32 term(F32 x) { return x; }
  LINNET_INLINE F32 operator()(F32 a, F32 b) const {
    if constexpr (kKind == Kind::kSum) return a + b;
    const F32 extreme = kKind == Kind::kMax ? max(b, a) : min(b, a);
    return a >= -kInfinity ? extreme : b;
  }
};

struct SumOfSquares : Combine<Kind::kSum> {
  LINNET_INLINE static F32 term(F32 x) { return x * x; }
};

// Bytes are reduced as integers. A minimum is the complement of the complements' maximum.
template <Kind kKind>
struct CombineBytes : Combine<kKind> {
  static constexpr uint8_t kComplement = kKind == Kind::kMin ? 0xff : 0;

  LINNET_INLINE explicit CombineBytes(const AxisReduction& reduction)
      : mask(reduction.flip ^ kComplement), limit(static_cast<const uint8_t*>(reduction.limit)) {}

  LINNET_INLINE U8 read(const uint8_t* x) const { return load<U8>(x) ^ mask; }
  LINNET_INLINE U8 read_up_to_limit(const uint8_t* x) const {
    if (limit - x >= kVectorBytes) [[likely]]
      return read(x);
    return load_partial_bytes(x, static_cast<int>(limit - x)) ^ mask;
  }

  uint8_t mask;
  const uint8_t* limit;
};

// Calls visit(combine, x) with the types that the reduction has.
template <typename Visit>
LINNET_INLINE void with_types(const AxisReduction& reduction, const void* x, Visit visit) {
  const auto with_input = [&]<Kind kKind>(Combine<kKind> combine) {
    if (reduction.element_bytes == 4) return visit(combine, static_cast<const float*>(x));
    if (reduction.element_bytes == 2) return visit(combine, static_cast<const int16_t*>(x));
    visit(CombineBytes<kKind>(reduction), static_cast<const uint8_t*>(x));
  };
  if (reduction.squares) return visit(SumOfSquares(), static_cast<const float*>(x));
  if (reduction.kind == Kind::kSum) return with_input(Combine<Kind::kSum>());
  if (reduction.kind == Kind::kMax) return with_input(Combine<Kind::kMax>());
  with_input(Combine<Kind::kMin>());
}

// Writes the totals of up to kLanes lines. They share the shuffles that combine their lanes.
template <typename Combine, typename T>
LINNET_INLINE void total_of_lines(Combine combine, const T* x, int64_t length, int count,
                                  float* totals) {
  const auto term = [](F32 v) { return Combine::term(v); };
  F32 lines[kLanes];
  for (int i = 0; i < kLanes; ++i) {
    lines[i] =
        i < count ? combine_vectors(x + i * length, length, splat(combine.kIdentity), term, combine)
                  : F32{};
  }
  store(totals, reduce_each(lines, combine));
}

LINNET_INLINE U8 first_bytes(int count) {
  const I32 numbers = lane_numbers() * 0x04040404 + 0x03020100;
  return reinterpret<U8>(reinterpret<U8>(numbers) < static_cast<uint8_t>(count));
}

template <Kind kKind>
LINNET_INLINE float total_of_line(CombineBytes<kKind> bytes, const uint8_t* x, int64_t length) {
  const auto part = [](U8 v) {
    return kKind == Kind::kSum ? partial_sums(v) : reinterpret<U32>(v);
  };
  const auto combine = [](U32 a, U32 b) {
    return kKind == Kind::kSum ? a + b
                               : reinterpret<U32>(max(reinterpret<U8>(a), reinterpret<U8>(b)));
  };
  U32 total{};
  int64_t i = 0;
  for (; i + 4 * kVectorBytes <= length; i += 4 * kVectorBytes) {
    const auto at = [&](int k) { return part(bytes.read(x + i + k * kVectorBytes)); };
    total = combine(total, combine(combine(at(0), at(1)), combine(at(2), at(3))));
  }
  for (; i + kVectorBytes <= length; i += kVectorBytes)
    total = combine(total, part(bytes.read(x + i)));
  if (i < length) {
    total =
        combine(total, part(bytes.read_up_to_limit(x + i) & first_bytes(length % kVectorBytes)));
  }
  total = reduce_lanes(total, combine);
  if constexpr (kKind == Kind::kSum) return static_cast<float>(static_cast<int32_t>(total[0]));
  total = combine(total, total >> 16);
  return static_cast<uint8_t>(combine(total, total >> 8)[0] ^ bytes.kComplement);
}

template <Kind kKind>
LINNET_INLINE void total_of_lines(CombineBytes<kKind> bytes, const uint8_t* x, int64_t length,
                                  int count, float* totals) {
  for (int i = 0; i < count; ++i) totals[i] = total_of_line(bytes, x + i * length, length);
}

// `totals` is readable up to a whole vector.
[[gnu::noinline]] void store_totals(const float* totals, void* y, int64_t first, int count,
                                    AxisReduction reduction) {
  for (int i = 0; i < count; i += kLanes) {
    F32 total = load<F32>(totals + i);
    if (reduction.skips_all_nans) total = max(total, splat(-kInfinity));
    store_rescaled(y, first + i, total, lanes_for(count - i), reduction.rescale);
  }
}

void reduce_lines(AxisReduction reduction, const void* input, void* y, int64_t count) {
  with_types(reduction, input, [&](auto combine, const auto* x) {
    constexpr int kChunk = 64;
    float totals[kChunk] = {};
    for (int64_t first = 0; first < count; first += kChunk) {
      const int lines = static_cast<int>(min<int64_t>(kChunk, count - first));
      for (int i = 0; i < lines; i += kLanes) {
        total_of_lines(combine, x + (first + i) * reduction.length, reduction.length,
                       lanes_for(lines - i), totals + i);
      }
      store_totals(totals, y, first, lines, reduction);
    }
  });
}

// Combines `length` rows of `width` elements into `totals`, a few rows at a time: that reads
// memory nearly in order, and loses less precision than one long sum.
template <typename Combine, typename T>
[[gnu::noinline]] void accumulate(Combine combine, const T* x, int64_t stride, int64_t length,
                                  int width, float* totals) {
  constexpr int kChunk = 32;
  constexpr int kVectors = 4;
  const F32 identity = splat(Combine::kIdentity);
  const auto include = [&](int i, F32 v) { store(totals + i, combine(load<F32>(totals + i), v)); };
  for (int64_t first = 0; first < length; first += kChunk) {
    const int64_t end = min(first + kChunk, length);
    int i = 0;
    for (; i + kVectors * kLanes <= width; i += kVectors * kLanes) {
      F32 parts[kVectors] = {identity, identity, identity, identity};
      for (int64_t row = first; row < end; ++row) {
        LINNET_UNROLL
        for (int k = 0; k < kVectors; ++k) {
          parts[k] =
              combine(parts[k], Combine::term(load_values(x + row * stride + i + k * kLanes)));
        }
      }
      LINNET_UNROLL
      for (int k = 0; k < kVectors; ++k) include(i + k * kLanes, parts[k]);
    }
    for (; i < width; i += kLanes) {
      const int count = lanes_for(width - i);
      F32 part = identity;
      for (int64_t row = first; row < end; ++row) {
        part = combine(part, Combine::term(load_values(x + row * stride + i, count)));
      }
      include(i, lane_numbers() < count ? part : identity);
    }
  }
}

// One vector of columns, as floats. The 16-bit sums hold up to 256 rows.
template <Kind kKind, typename Read>
LINNET_INLINE void total_of_columns(const uint8_t* x, int64_t stride, int64_t rows, Read read,
                                    F32 (&totals)[4]) {
  I32 parts[4];
  if constexpr (kKind == Kind::kSum) {
    U16 pairs{};
    U16 odd{};
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; ++row, x += stride) {
      const U16 words = reinterpret<U16>(read(x));
      pairs += words;
      odd += words >> 8;
    }
    const U16 even = pairs - (odd << 8);
    I32 high[4];
    interleave_in_blocks(to_block_order(reinterpret<U8>((even & 0xff) | odd << 8)), U8{}, U8{},
                         U8{}, parts);
    interleave_in_blocks(U8{}, to_block_order(reinterpret<U8>(even >> 8 | (odd & 0xff00))), U8{},
                         U8{}, high);
    LINNET_UNROLL
    for (int k = 0; k < 4; ++k) parts[k] |= high[k];
  } else {
    U8 largest{};
#pragma GCC unroll 4
    for (int64_t row = 0; row < rows; ++row, x += stride) largest = max(largest, read(x));
    interleave_in_blocks(to_block_order(largest ^ CombineBytes<kKind>::kComplement), U8{}, U8{},
                         U8{}, parts);
  }
  LINNET_UNROLL
  for (int k = 0; k < 4; ++k) totals[k] = to_float(parts[k]);
}

// The same for bytes. It also changes the totals after `width`, up to a whole vector of bytes.
template <Kind kKind>
[[gnu::noinline]] void accumulate(CombineBytes<kKind> bytes, const uint8_t* x, int64_t stride,
                                  int64_t length, int width, float* totals) {
  constexpr int64_t kChunk = 96;
  for (int64_t first = 0; first < length; first += kChunk, x += kChunk * stride) {
    const int64_t rows = min(kChunk, length - first);
    for (int i = 0; i < width; i += kVectorBytes) {
      F32 parts[4];
      if (i + kVectorBytes <= width) {
        total_of_columns<kKind>(
            x + i, stride, rows, [&](auto* at) { return bytes.read(at); }, parts);
      } else {
        total_of_columns<kKind>(
            x + i, stride, rows, [&](auto* at) { return bytes.read_up_to_limit(at); }, parts);
      }
      LINNET_UNROLL
      for (int k = 0; k < 4; ++k) {
        store(totals + i + k * kLanes, bytes(load<F32>(totals + i + k * kLanes), parts[k]));
      }
    }
  }
}

// The functor for partial totals, which are floats and must not be squared again.
template <Kind kKind>
LINNET_INLINE Combine<kKind> of_totals(Combine<kKind> combine) {
  return combine;
}

// How many short rows to treat as one, so that they fill vectors.
int rows_to_join(const AxisReduction& reduction, int width) {
  int rows = 1;
  while (width == reduction.stride && rows * width % (4 * kLanes) != 0 &&
         2 * rows * width <= kWidestReduction && 8 * rows <= reduction.length) {
    rows *= 2;
  }
  return rows;
}

void reduce_columns(AxisReduction reduction, const void* input, void* y, int count) {
  with_types(reduction, input, [&](auto combine, const auto* x) {
    alignas(F32) float totals[kWidestReduction];
    alignas(F32) float joined[kWidestReduction];
    const auto clear = [&](float* values, int width) {
      for (int i = 0; i < ((width - 1) | (kVectorBytes - 1)); i += kLanes)
        store(values + i, splat(combine.kIdentity));
    };
    clear(totals, count);
    if (const int rows = rows_to_join(reduction, count); rows == 1) {
      accumulate(combine, x, reduction.stride, reduction.length, count, totals);
    } else {
      const int width = rows * count;
      const int64_t whole = reduction.length / rows;
      clear(joined, width);
      accumulate(combine, x, width, whole, width, joined);
      accumulate(combine, x + whole * width, count, reduction.length % rows, count, totals);
      accumulate(of_totals(combine), static_cast<const float*>(joined), count, rows, count, totals);
    }
    store_totals(totals, y, 0, count, reduction);
  });
}

LINNET_INLINE void store_indices(void* y, int64_t first, I32 indices, int count, bool to_int64) {
  if (!to_int64) {
    return store_partial(static_cast<int32_t*>(y) + first, reinterpret<F32>(indices), count);
  }
  int64_t* wide = static_cast<int64_t*>(y) + first;
  store_partial(wide, reinterpret<F32>(zip<0>(indices, I32{}, LaneIndices())),
                lanes_for(2 * count));
  if (count > kLanes / 2) {
    store_partial(wide + kLanes / 2, reinterpret<F32>(zip<1>(indices, I32{}, LaneIndices())),
                  2 * count - kLanes);
  }
}

// Packs each byte and its index into one int32 key, so that a maximum of keys finds the best byte
// with the lowest index.
class ByteKeys {
 public:
  // For the elements from `first` on.
  LINNET_INLINE ByteKeys(const AxisSearch& search, int first)
      : flips_((lane_numbers() + first) ^ (search.smallest ? INT32_MAX : kLongestSearch - 1)),
        inside_(lane_numbers() < search.length - first) {}

  LINNET_INLINE I32 of(const uint8_t* x) const {
    return (widen_bytes(x) * kLongestSearch ^ flips_) & inside_;
  }
  LINNET_INLINE static I32 index_in(I32 keys) { return ~keys & (kLongestSearch - 1); }

 private:
  I32 flips_;
  I32 inside_;
};

constexpr auto kLarger = [](auto a, auto b) { return max(a, b); };

// Searches kLanes lines at once. Lane i of the result is the index for line i.
LINNET_INLINE I32 search_byte_lines(const AxisSearch& search, const uint8_t* x) {
  I32 keys[kLanes] = {};
  for (int first = 0; first < search.length; first += kLanes) {
    const ByteKeys maker(search, first);
    LINNET_UNROLL
    for (int i = 0; i < kLanes; ++i)
      keys[i] = max(keys[i], maker.of(x + i * search.stride + first));
  }
  return ByteKeys::index_in(reduce_each(keys, kLarger));
}

LINNET_INLINE int32_t search_line(const AxisSearch& search, const uint8_t* x) {
  const AxisReduction reduction{.limit = x + search.length + kVectorBytes};
  const float best = search.smallest
                         ? total_of_line(CombineBytes<Kind::kMin>(reduction), x, search.length)
                         : total_of_line(CombineBytes<Kind::kMax>(reduction), x, search.length);
  return static_cast<int32_t>(
      static_cast<const uint8_t*>(__builtin_memchr(x, static_cast<int>(best), search.length)) - x);
}

// Each lane's best value so far, and its index. `values` must not start as NaN. A NaN never wins.
struct Leaders {
  F32 values;
  I32 indices;

  LINNET_INLINE void include(F32 next, I32 next_indices) {
    indices = next > values ? next_indices : indices;
    values = max(next, values);
  }
};

LINNET_INLINE float sign_for(const AxisSearch& search) { return search.smallest ? -1 : 1; }

LINNET_INLINE int32_t search_line(const AxisSearch& search, const float* x) {
  const F32 lowest = splat(-kInfinity);
  Leaders leaders{lowest, I32{}};
  for (int first = 0; first < search.length; first += kLanes) {
    const I32 indices = lane_numbers() + first;
    const F32 values = load_partial(x + first, lanes_for(search.length - first)) * sign_for(search);
    leaders.include(indices < search.length ? values : lowest, indices);
  }
  const I32 is_best = leaders.values == reduce_lanes(leaders.values, kLarger);
  return -reduce_lanes(is_best ? -leaders.indices : splat(-kLongestSearch), kLarger)[0];
}

void search_lines(AxisSearch search, const void* x, void* y, int64_t count) {
  const auto* bytes = static_cast<const uint8_t*>(x);
  int64_t line = 0;
  for (; search.from_bytes && line + kLanes <= count; line += kLanes) {
    store_indices(y, line, search_byte_lines(search, bytes + line * search.stride), kLanes,
                  search.to_int64);
  }
  for (; line < count; ++line) {
    const int64_t first = line * search.stride;
    const int32_t index = search.from_bytes
                              ? search_line(search, bytes + first)
                              : search_line(search, static_cast<const float*>(x) + first);
    if (search.to_int64) {
      static_cast<int64_t*>(y)[line] = index;
    } else {
      static_cast<int32_t*>(y)[line] = index;
    }
  }
}

template <typename T>
void search_columns_of(AxisSearch search, const T* x, void* y, int64_t count) {
  for (int64_t column = 0; column < count; column += kLanes) {
    const int lanes = lanes_for(count - column);
    const auto at = [&](int i) {
      return load_values(x + i * search.stride + column, lanes) * sign_for(search);
    };
    Leaders leaders{max(at(0), splat(-kInfinity)), I32{}};
    for (int i = 1; i < search.length; ++i) leaders.include(at(i), splat(i));
    store_indices(y, column, leaders.indices, lanes, search.to_int64);
  }
}

void search_columns(AxisSearch search, const void* x, void* y, int64_t count) {
  if (search.from_bytes) return search_columns_of(search, static_cast<const uint8_t*>(x), y, count);
  search_columns_of(search, static_cast<const float*>(x), y, count);
}

float largest_magnitude(const float* x, int64_t count) {
  LargestMagnitude largest;
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) largest.include(load<F32>(x + i));
  if (i < count) largest.include(load_partial(x + i, static_cast<int>(count - i)));
  return largest.value();
}

float dot_floats(const float* x, const float* w, int64_t count) {
  constexpr int kSums = 4;
  F32 sums[kSums] = {};
  int64_t i = 0;
  for (; i + kSums * kLanes <= count; i += kSums * kLanes) {
    LINNET_UNROLL
    for (int k = 0; k < kSums; ++k) {
      sums[k] = fma(load<F32>(x + i + k * kLanes), load<F32>(w + i + k * kLanes), sums[k]);
    }
  }
  F32 total = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (; i < count; i += kLanes) {
    const int lanes = lanes_for(count - i);
    total = fma(load_partial(x + i, lanes), load_partial(w + i, lanes), total);
  }
  return reduce_lanes(total, kAdd)[0];
}

// The compiler vectorises the inner loop, whose sum fits 32 bits.
int64_t dot_bytes(ByteDot operands, const uint8_t* x, const uint8_t* w, int64_t count) {
  constexpr int64_t kChunk = 1 << 15;
  int64_t total = 0;
  for (int64_t first = 0; first < count; first += kChunk) {
    int32_t sum = 0;
    for (int64_t i = first, end = min(first + kChunk, count); i < end; ++i) {
      sum += static_cast<int16_t>(x[i] - operands.x_zero_point) *
             static_cast<int16_t>((w[i] ^ operands.w_mask) - operands.w_zero_point);
    }
    total += sum;
  }
  return total;
}

}  // namespace

extern constinit const ReduceKernels reduce_kernels = {
    reduce_lines,      reduce_columns, search_lines, search_columns,
    largest_magnitude, dot_floats,     dot_bytes,
};

}  // namespace linnet::cpu::LINNET_ISA
