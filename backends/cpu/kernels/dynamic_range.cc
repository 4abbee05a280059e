#include "backends/cpu/kernels/dynamic_range.h"

#include "backends/cpu/vector/math.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

// Calls step(index, lanes) for each vector; only the last has fewer than kLanes.
template <typename Step>
LINNET_INLINE void for_each_vector(int64_t count, Step step) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) step(i, kLanes);
  if (i < count) step(i, static_cast<int>(count - i));
}

LINNET_INLINE F32 load_lanes(const void* p, int lanes) {
  return lanes == kLanes ? load<F32>(p) : load_partial(p, lanes);
}

bool find_range(const float* x, int64_t count, float* least, float* greatest) {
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

void quantize(const float* x, int64_t count, float factor, float zero_point, uint8_t* y) {
  for_each_vector(count, [&](int64_t i, int lanes) {
    F32 exact = zero_point + load_lanes(x + i, lanes) * factor;
    exact = min(max(exact, splat(-128.F)), splat(127.F));
    const I32 stored =
        __builtin_convertvector(exact + with_sign_of(splat(0x1.fffffep-2F), exact), I32) + 128;
    store_part<4, 0>(y + i, narrow(stored, stored, stored, stored), lanes);
  });
}

void dequantize(const uint8_t* x, int64_t count, float scale, int32_t zero_point, float* y) {
  for_each_vector(count, [&](int64_t i, int lanes) {
    store_partial(y + i, to_float(widen_bytes(x + i) - zero_point) * scale, lanes);
  });
}

void rescale(const RescaleRows& __restrict task) {
  for (int64_t first = 0; first < task.rows * task.columns; first += task.columns) {
    for_each_vector(task.columns, [&](int64_t i, int lanes) {
      const I32 sums = reinterpret<I32>(load_lanes(task.sums + first + i, lanes)) -
                       task.zero_point * reinterpret<I32>(load_lanes(task.weight_sums + i, lanes));
      const F32 y = to_float(sums) * (task.scale * load_lanes(task.scales + i, lanes)) +
                    load_lanes(task.bias + i, lanes);
      store_partial(task.y + first + i, clamp(y, splat(task.finish.min), splat(task.finish.max)),
                    lanes);
    });
  }
}

}  // namespace

extern constinit const DynamicRangeKernels dynamic_range_kernels = {find_range, quantize,
                                                                    dequantize, rescale};

}  // namespace linnet::cpu::LINNET_ISA
