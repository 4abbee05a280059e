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

// Per lane, the least and the greatest of 0 and the values.
struct Extremes {
  F32 low{};
  F32 high{};

  // `total` gains the values, and so stays finite only if they all are.
  LINNET_INLINE Extremes(const float* x, int64_t count, F32& total) {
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
  }
};

LINNET_INLINE bool is_finite(F32 x) { return all_of(abs(x) < __builtin_inff()); }

void find_encoding(const float* x, int64_t count, bool is_asymmetric, DynamicEncoding& encoding) {
  F32 total{};
  const Extremes extremes(x, count, total);
  F32 low = extremes.low;
  F32 high = extremes.high;
  bool has_non_finite = false;
  if (!is_finite(total)) {
    low = high = F32{};
    for_each_vector(count, [&](int64_t i, int lanes) {
      F32 value = load_lanes(x + i, lanes);
      has_non_finite |= !is_finite(value);
      value = abs(value) < __builtin_inff() ? value : F32{};
      low = min(low, value);
      high = max(high, value);
    });
  }
  const DynamicEncoding found = encoding_for_range(
      reduce_lanes(low, [](F32 a, F32 b) { return min(a, b); })[0],
      reduce_lanes(high, [](F32 a, F32 b) { return max(a, b); })[0], is_asymmetric);
  // Member by member: a copy of the whole struct would stall on the stores that made it.
  encoding.scale = found.scale;
  encoding.zero_point = found.zero_point;
  encoding.inverse_scale = found.inverse_scale;
  encoding.has_non_finite = has_non_finite;
}

constexpr int kRowsTogether = kLanes / 2;

// encoding_for_range for up to kRowsTogether rows, a lane each. Returns false, having done nothing,
// if a value may not be finite.
bool find_asymmetric_encodings(const float* x, int64_t count, int rows, int64_t stride,
                               DynamicEncoding* encodings) {
  using Floats = float __attribute__((vector_size(4 * kRowsTogether)));
  using Integers = int32_t __attribute__((vector_size(4 * kRowsTogether)));
  using Doubles = double __attribute__((vector_size(8 * kRowsTogether)));
  F32 total{};
  F32 reaches[kLanes];  // How far each row reaches below zero, and then how far above.
  LINNET_UNROLL
  for (int row = 0; row < kRowsTogether; ++row) {
    const Extremes extremes(x + min(row, rows - 1) * stride, row < rows ? count : 0, total);
    reaches[row] = -extremes.low;
    reaches[kRowsTogether + row] = extremes.high;
  }
  if (!is_finite(total)) return false;
  Floats halves[2];
  store(halves, reduce_each(reaches, [](F32 a, F32 b) { return max(a, b); }));
  const Doubles below = __builtin_convertvector(halves[0], Doubles);
  const Doubles above = __builtin_convertvector(halves[1], Doubles);
  const auto is_zero = below + above == 0;
  const Doubles scale = is_zero ? 1 : max((above + below) / 255, Doubles{} + __FLT_MIN__);
  const Doubles lower = below / scale;
  const Doubles upper = above / scale;
  const Doubles exact = is_zero ? 0 : 128 + lower < 127 + upper ? lower - 128 : 127 - upper;
  constexpr double kUnderHalf = 0x1.fffffffffffffp-2;
  const Integers zero_points =
      __builtin_convertvector(exact < 0 ? exact - kUnderHalf : exact + kUnderHalf, Integers);
  const Floats scales = __builtin_convertvector(scale, Floats);
  const Floats inverses = 1 / scales;
  for (int row = 0; row < rows; ++row)
    encodings[row] = {scales[row], zero_points[row], inverses[row]};
  return true;
}

void find_encodings(const float* x, int64_t count, int64_t rows, int64_t stride, bool is_asymmetric,
                    DynamicEncoding* encodings) {
  for (int64_t row = 0; row < rows; row += kRowsTogether) {
    const auto together = static_cast<int>(min<int64_t>(rows - row, kRowsTogether));
    if (is_asymmetric && together > 1 &&
        find_asymmetric_encodings(x + row * stride, count, together, stride, encodings + row)) {
      continue;
    }
    for (int64_t i = row; i < row + together; ++i)
      find_encoding(x + i * stride, count, is_asymmetric, encodings[i]);
  }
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

extern constinit const DynamicRangeKernels dynamic_range_kernels = {find_encodings, quantize};

}  // namespace linnet::cpu::LINNET_ISA
