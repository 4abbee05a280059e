#include "backends/cpu/kernels/scan.h"

#include "backends/cpu/vector/elements.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

template <typename T>
using Total =
    std::conditional_t<std::is_floating_point_v<typename T::Value>, double, typename T::Value>;

// Adds an element to its total, and returns the element of the result.
template <typename T>
LINNET_INLINE auto advance(Total<T>& total, typename T::Stored x, bool exclusive) {
  const Total<T> before = total;
  total = kSum(before, static_cast<Total<T>>(T::load(x)));
  return T::store(static_cast<typename T::Value>(exclusive ? before : total));
}

// Several lines at once, so that one's additions fill the latency of another's.
template <typename T, bool kExclusive, int kLines>
LINNET_INLINE void sum_some_lines(Scan scan, const typename T::Stored* x,
                                  typename T::Stored* __restrict y) {
  Total<T> totals[kLines] = {};
  for (int64_t at = 0; at != scan.length * scan.stride; at += scan.stride) {
    LINNET_UNROLL
    for (int line = 0; line < kLines; ++line) {
      y[line * scan.length + at] = advance<T>(totals[line], x[line * scan.length + at], kExclusive);
    }
  }
}

template <typename T, bool kExclusive>
void sum_lines(Scan scan, const typename T::Stored* x, typename T::Stored* y, int64_t count) {
  constexpr int kLines = std::is_floating_point_v<Total<T>> ? 4 : 1;
  int64_t line = 0;
  for (; line + kLines <= count; line += kLines) {
    sum_some_lines<T, kExclusive, kLines>(scan, x + line * scan.length, y + line * scan.length);
  }
  for (; line < count; ++line) {
    sum_some_lines<T, kExclusive, 1>(scan, x + line * scan.length, y + line * scan.length);
  }
}

template <typename T, bool kExclusive>
void sum_columns(Scan scan, const typename T::Stored* x, typename T::Stored* __restrict y,
                 int64_t count) {
  Total<T> totals[kWidestScan];
  for (int64_t i = 0; i < count; ++i) totals[i] = 0;
  for (int64_t at = 0; at != scan.length * scan.stride; at += scan.stride) {
    for (int64_t i = 0; i < count; ++i) y[at + i] = advance<T>(totals[i], x[at + i], kExclusive);
  }
}

template <bool kColumns>
ScanKernel find_sum(DType type) {
  return with_number(type, []<typename T>(T) -> ScanKernel {
    return [](Scan scan, const void* x, void* y, int64_t count) {
      constexpr auto kInclusive = kColumns ? sum_columns<T, false> : sum_lines<T, false>;
      constexpr auto kExclusive = kColumns ? sum_columns<T, true> : sum_lines<T, true>;
      (scan.exclusive ? kExclusive : kInclusive)(scan, static_cast<const typename T::Stored*>(x),
                                                 static_cast<typename T::Stored*>(y), count);
    };
  });
}

RangeKernel range(DType type) {
  return with_number(type, []<typename T>(T) -> RangeKernel {
    return [](const void* start, const void* step, void* y, int64_t count) {
      using Stored = typename T::Stored;
      auto value = T::load(load<Stored>(start));
      const auto increment = T::load(load<Stored>(step));
      for (int64_t i = 0; i < count; ++i, value = kSum(value, increment)) {
        static_cast<Stored*>(y)[i] = T::store(value);
      }
    };
  });
}

}  // namespace

extern constinit const ScanKernels scan_kernels = {
    .sum_lines = find_sum<false>, .sum_columns = find_sum<true>, .range = range};

}  // namespace linnet::cpu::LINNET_ISA
