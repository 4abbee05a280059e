// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/kernels/rescale.h"
#include "backends/cpu/vector/vector.h"

// For kernels that treat floats and bytes alike, as floats.

namespace linnet::cpu::LINNET_ISA {

constexpr float kInfinity = __builtin_inff();

template <int... kI>
LINNET_INLINE I32 lane_numbers(std::integer_sequence<int, kI...> /*lanes*/) {
  return I32{kI...};
}
LINNET_INLINE I32 lane_numbers() { return lane_numbers(LaneIndices()); }

// How many lanes to use when `left` elements remain.
LINNET_INLINE int lanes_for(int64_t left) { return static_cast<int>(min<int64_t>(left, kLanes)); }

LINNET_INLINE F32 load_values(const float* x) { return load<F32>(x); }
LINNET_INLINE F32 load_values(const uint8_t* x) { return to_float(widen_bytes(x)); }
LINNET_INLINE F32 load_values(const int16_t* x) {
#ifdef __AVX2__
  using Half = long long __attribute__((vector_size(kVectorBytes / 2)));
  return to_float(reinterpret<I32>(LINNET_MM(cvtepi16_epi32)(load<Half>(x))));
#else
  using Half = int16_t __attribute__((vector_size(kVectorBytes / 2)));
  return to_float(__builtin_convertvector(load<Half>(x), I32));
#endif
}

// The lanes from `count` on are undefined. The load of bytes is always whole, and may reach into
// the tensor's slack.
LINNET_INLINE F32 load_values(const float* x, int count) { return load_partial(x, count); }
LINNET_INLINE F32 load_values(const uint8_t* x, int /*count*/) { return load_values(x); }
LINNET_INLINE F32 load_values(const int16_t* x, int count) {
  if (count == kLanes) return load_values(x);
  int16_t copy[2 * kLanes];
  store(copy, load_partial_bytes(x, 2 * count));
  return load_values(copy);
}

// Stores the first `count` lanes at element `index` of y.
LINNET_INLINE void store_rescaled(void* y, int64_t index, F32 v, int count,
                                  const Rescale& rescale) {
  v = clamp(fma(v - rescale.offset, splat(rescale.scale), splat(rescale.bias)), splat(rescale.low),
            splat(rescale.high));
  if (rescale.to_bytes) {
    const I32 quantized = round_to_int(v);
    store_part<4, 0>(static_cast<uint8_t*>(y) + index,
                     narrow(quantized, quantized, quantized, quantized), count);
  } else {
    store_partial(static_cast<float*>(y) + index, v, count);
  }
}

// Combines map(values) over `length` adjacent elements, down to one vector.
template <typename T, typename Map, typename Combine>
LINNET_INLINE F32 combine_vectors(const T* x, int64_t length, F32 identity, Map map,
                                  Combine combine) {
  F32 total = identity;
  int64_t i = 0;
  for (; i + 4 * kLanes <= length; i += 4 * kLanes) {
    const auto at = [&](int k) { return map(load_values(x + i + k * kLanes)); };
    total = combine(total, combine(combine(at(0), at(1)), combine(at(2), at(3))));
  }
  for (; i + kLanes <= length; i += kLanes) total = combine(total, map(load_values(x + i)));
  if (const int rest = static_cast<int>(length - i); rest > 0) {
    total = combine(total, lane_numbers() < rest ? map(load_values(x + i, rest)) : identity);
  }
  return total;
}

// The same, down to one value, which it leaves in each lane.
template <typename T, typename Map, typename Combine>
LINNET_INLINE F32 reduce_line(const T* x, int64_t length, F32 identity, Map map, Combine combine) {
  return reduce_lanes(combine_vectors(x, length, identity, map, combine), combine);
}

constexpr auto kUnchanged = [](F32 v) { return v; };
constexpr auto kAdd = [](F32 a, F32 b) { return a + b; };

}  // namespace linnet::cpu::LINNET_ISA
