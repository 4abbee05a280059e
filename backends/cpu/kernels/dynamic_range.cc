// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/dynamic_range.h"

#include "backends/cpu/vector/math.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

// Calls visit(index, lanes) for each vector; only the last has fewer than kLanes.
template <typename Visit>
LINNET_INLINE void for_each_vector(int64_t count, Visit visit) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) visit(i, kLanes);
  if (i < count) visit(i, static_cast<int>(count - i));
}

bool find_finite_range(const float* x, int64_t count, float* least, float* greatest) {
  F32 low{};
  F32 high{};
  I32 non_finite{};
  for_each_vector(count, [&](int64_t i, int lanes) {
    F32 value = load_lanes(x + i, lanes);
    const I32 is_finite = abs(value) < __builtin_inff();
    non_finite |= ~is_finite;
    value = is_finite ? value : F32{};
    low = value < low ? value : low;
    high = value > high ? value : high;
  });
  *least = reduce_lanes(low, [](F32 a, F32 b) { return min(a, b); })[0];
  *greatest = reduce_lanes(high, [](F32 a, F32 b) { return max(a, b); })[0];
  return reduce_lanes(non_finite, [](I32 a, I32 b) { return a | b; })[0] != 0;
}

bool find_range(const float* x, int64_t count, float* least, float* greatest) {
  F32 low{};
  F32 high{};
  F32 total{};  // Finite only if all values are.
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    const auto at = [&](int k) { return load<F32>(x + i + k * kLanes); };
    low = min(low, min(min(at(0), at(1)), min(at(2), at(3))));
    high = max(high, max(max(at(0), at(1)), max(at(2), at(3))));
    total += (at(0) + at(1)) + (at(2) + at(3));
  }
  for_each_vector(count - i, [&](int64_t rest, int lanes) {
    const F32 value = load_lanes(x + i + rest, lanes);
    low = min(low, value);
    high = max(high, value);
    total += value;
  });
  if (!(abs(reduce_lanes(total, [](F32 a, F32 b) { return a + b; }))[0] < __builtin_inff())) {
    return find_finite_range(x, count, least, greatest);
  }
  *least = reduce_lanes(low, [](F32 a, F32 b) { return min(a, b); })[0];
  *greatest = reduce_lanes(high, [](F32 a, F32 b) { return max(a, b); })[0];
  return false;
}

void quantize(const float* x, int64_t count, float factor, float zero_point, uint8_t* y) {
  const auto stored = [&](F32 value) {
    const F32 exact = zero_point + value * factor;
    return __builtin_convertvector(exact + with_sign_of(splat(0x1.fffffep-2F), exact), I32) + 128;
  };
  int64_t i = 0;
  for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
    const auto at = [&](int k) { return stored(load<F32>(x + i + k * kLanes)); };
    store(y + i, narrow(at(0), at(1), at(2), at(3)));
  }
  for_each_vector(count - i, [&](int64_t rest, int lanes) {
    const I32 quantized = stored(load_lanes(x + i + rest, lanes));
    store_part<4, 0>(y + i + rest, narrow(quantized, quantized, quantized, quantized), lanes);
  });
}

}  // namespace

extern constinit const DynamicRangeKernels dynamic_range_kernels = {find_range, quantize};

}  // namespace linnet::cpu::LINNET_ISA
