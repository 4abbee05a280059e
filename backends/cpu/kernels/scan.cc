// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/scan.h"

#include "backends/cpu/vector/elements.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

template <typename T>
using Stored = typename T::Stored;
template <typename T>
using Total =
    std::conditional_t<std::is_floating_point_v<typename T::Value>, double, typename T::Value>;

template <typename T, typename Value>
LINNET_INLINE Stored<T> stored(Value value) {
  return T::store(static_cast<typename T::Value>(value));
}

// Wraps a struct's typed functions `lines` and `columns`, from X to Y, as untyped ScanKernels.
template <typename Kernels>
constexpr ScanKernelPair kPair = {[](Scan scan, const void* x, void* y, int64_t count) {
                                    Kernels::lines(scan, static_cast<const typename Kernels::X*>(x),
                                                   static_cast<typename Kernels::Y*>(y), count);
                                  },
                                  [](Scan scan, const void* x, void* y, int64_t count) {
                                    Kernels::columns(scan,
                                                     static_cast<const typename Kernels::X*>(x),
                                                     static_cast<typename Kernels::Y*>(y), count);
                                  }};

template <typename Quad>
LINNET_INLINE void transpose_quads(Quad (&rows)[4]) {
  LINNET_UNROLL
  for (int round = 0; round < 2; ++round) {
    const Quad a = rows[0];
    const Quad b = rows[1];
    rows[0] = __builtin_shufflevector(a, rows[2], 0, 4, 1, 5);
    rows[1] = __builtin_shufflevector(a, rows[2], 2, 6, 3, 7);
    rows[2] = __builtin_shufflevector(b, rows[3], 0, 4, 1, 5);
    rows[3] = __builtin_shufflevector(b, rows[3], 2, 6, 3, 7);
  }
}

// Four adjacent elements of four lines, with a lane for each line.
template <typename Quad, typename X>
LINNET_INLINE void load_columns(Quad (&columns)[4], const X* x, int64_t line_length) {
  LINNET_UNROLL
  for (int line = 0; line < 4; ++line) columns[line] = load<Quad>(x + line * line_length);
  transpose_quads(columns);
}

template <typename T>
struct RunningSum {
  using X = Stored<T>;
  using Y = X;

  // Adds an element to its total, and returns the element of the result.
  LINNET_INLINE static Y advance(Total<T>& total, X x, bool exclusive) {
    const Total<T> before = total;
    total = kSum(before, static_cast<Total<T>>(T::load(x)));
    return stored<T>(exclusive ? before : total);
  }

  // Does one line from position `first` on, where the sum so far is `total`.
  static void store_line(Scan scan, const X* x, Y* y, int64_t first, Total<T> total) {
    for (int64_t at = first * scan.stride; at != scan.length * scan.stride; at += scan.stride) {
      y[at] = advance(total, x[at], scan.exclusive);
    }
  }

  // A lane for each line, since regrouping the sums within a line would change float results.
  template <int kStride>
  static void four_lines(Scan scan, const X* x, Y* y) {
    using Quad [[gnu::vector_size(4 * sizeof(X))]] = X;
    using Totals [[gnu::vector_size(4 * sizeof(Total<T>))]] = Total<T>;
    Totals totals{};
    int64_t position = 0;
    for (; position + 4 <= scan.length; position += 4) {
      const int64_t at = kStride > 0 ? position : -position - 3;
      Quad block[4];
      load_columns(block, x + at, scan.length);
      LINNET_UNROLL
      for (int i = 0; i < 4; ++i) {
        Quad& column = block[kStride > 0 ? i : 3 - i];
        const Totals before = totals;
        totals += __builtin_convertvector(column, Totals);
        column = scan.exclusive ? __builtin_convertvector(before, Quad)
                                : __builtin_convertvector(totals, Quad);
      }
      transpose_quads(block);
      LINNET_UNROLL
      for (int line = 0; line < 4; ++line) store(y + line * scan.length + at, block[line]);
    }
    if (position == scan.length) return;
    LINNET_UNROLL
    for (int line = 0; line < 4; ++line) {
      store_line(scan, x + line * scan.length, y + line * scan.length, position, totals[line]);
    }
  }

  static void lines(Scan scan, const X* x, Y* y, int64_t count) {
    if constexpr (sizeof(X) == 4) {
      for (; count >= 4; count -= 4, x += 4 * scan.length, y += 4 * scan.length) {
        scan.stride > 0 ? four_lines<1>(scan, x, y) : four_lines<-1>(scan, x, y);
      }
    }
    for (; count > 0; --count, x += scan.length, y += scan.length) store_line(scan, x, y, 0, 0);
  }

  static void columns(Scan scan, const X* x, Y* __restrict y, int64_t count) {
    Total<T> totals[kWidestScan];
    for (int64_t i = 0; i < count; ++i) totals[i] = 0;
    for (int64_t position = 0; position < scan.length;
         ++position, x += scan.stride, y += scan.stride) {
      if (scan.exclusive) {
        for (int64_t i = 0; i < count; ++i) y[i] = advance(totals[i], x[i], true);
      } else {
        for (int64_t i = 0; i < count; ++i) y[i] = advance(totals[i], x[i], false);
      }
    }
  }
};

ScanKernelPair running_sum(DType type) {
  return with_number(type, []<typename T>(T) { return kPair<RunningSum<T>>; });
}

// For a maximum or minimum, which starts from the first element and may include it twice.
constexpr int kNoIdentity = 2;

template <typename T, auto kCombine, int kIdentity = kNoIdentity, typename Accumulator = Total<T>,
          bool kAverages = false>
struct Reduction {
  using X = Stored<T>;
  using Y = X;

  LINNET_INLINE static Accumulator include(Accumulator total, X x) {
    return kCombine(total, static_cast<Accumulator>(T::load(x)));
  }
  LINNET_INLINE static Y result(Accumulator total, int64_t length) {
    if constexpr (kAverages) return stored<T>(total / length);
    return stored<T>(total);
  }

  LINNET_INLINE static Accumulator of_line(const X* x, int64_t length) {
    Accumulator total = kIdentity == kNoIdentity ? T::load(x[0]) : kIdentity;
    for (int64_t i = 0; i < length; ++i) total = include(total, x[i]);
    return total;
  }

  static void lines(Scan scan, const X* x, Y* y, int64_t count) {
    for (int64_t line = 0; line < count; ++line) {
      y[line] = result(of_line(x + line * scan.length, scan.length), scan.length);
    }
  }

  static void columns(Scan scan, const X* x, Y* y, int64_t count) {
    Accumulator totals[kWidestScan];
    for (int64_t i = 0; i < count; ++i) totals[i] = T::load(x[i]);
    for (int64_t position = 1; position < scan.length; ++position) {
      x += scan.stride;
      for (int64_t i = 0; i < count; ++i) totals[i] = include(totals[i], x[i]);
    }
    for (int64_t i = 0; i < count; ++i) y[i] = result(totals[i], scan.length);
  }
};

// Four lines at once, since a product that was regrouped might overflow before it met a zero.
struct FloatProduct : Reduction<Plain<float>, kProduct, 1> {
  static void lines(Scan scan, const float* x, float* y, int64_t count) {
    using Quad [[gnu::vector_size(16)]] = float;
    using Totals [[gnu::vector_size(32)]] = double;
    for (; count >= 4; count -= 4, x += 4 * scan.length, y += 4) {
      Totals totals = {1, 1, 1, 1};
      int64_t at = 0;
      for (; at + 4 <= scan.length; at += 4) {
        Quad block[4];
        load_columns(block, x + at, scan.length);
        LINNET_UNROLL
        for (const Quad column : block) totals *= __builtin_convertvector(column, Totals);
      }
      for (; at < scan.length; ++at) {
        totals *=
            Totals{x[at], x[scan.length + at], x[2 * scan.length + at], x[3 * scan.length + at]};
      }
      store(y, __builtin_convertvector(totals, Quad));
    }
    Reduction::lines(scan, x, y, count);
  }
};

// Short lines take 16 bytes at a time. The compiler's loop would leave most of each to scalar code.
template <bool kAny, auto kCombine>
struct AnyOrAll : Reduction<Boolean, kCombine> {
  static void lines(Scan scan, const uint8_t* x, uint8_t* y, int64_t count) {
    using Bytes [[gnu::vector_size(16)]] = uint8_t;
    using Words [[gnu::vector_size(16)]] = uint64_t;
    if (scan.length < 16 || scan.length > 16 * kVectorBytes) {
      return Reduction<Boolean, kCombine>::lines(scan, x, y, count);
    }
    for (int64_t line = 0; line < count; ++line, x += scan.length) {
      auto total = load<Bytes>(x + scan.length - 16);
      for (int64_t at = 0; at + 16 < scan.length; at += 16)
        total = kCombine(total, load<Bytes>(x + at));
      const auto deciding = kAny ? reinterpret<Words>(total) : reinterpret<Words>(total == 0);
      y[line] = ((deciding[0] | deciding[1]) != 0) == kAny;
    }
  }
};

// The first of equal elements wins.
template <typename T, auto kBetter>
struct Search {
  using X = Stored<T>;
  using Y = int32_t;

  static void lines(Scan scan, const X* x, Y* y, int64_t count) {
    const auto length = static_cast<int32_t>(scan.length);
    for (int64_t line = 0; line < count; ++line, x += length) {
      const auto best = Reduction<T, kBetter>::of_line(x, length);
      int32_t first = length;
      for (int32_t i = 0; i < length; ++i) first = min(first, T::load(x[i]) == best ? i : length);
      y[line] = first;
    }
  }

  static void columns(Scan scan, const X* x, Y* __restrict y, int64_t count) {
    typename T::Value best[kWidestScan];
    for (int64_t i = 0; i < count; ++i) {
      best[i] = T::load(x[i]);
      y[i] = 0;
    }
    for (int32_t position = 1; position < scan.length; ++position) {
      x += scan.stride;
      for (int64_t i = 0; i < count; ++i) {
        const auto better = kBetter(best[i], T::load(x[i]));
        y[i] = max(y[i], better != best[i] ? position : 0);
        best[i] = better;
      }
    }
  }
};

// Holds any sum of T's elements.
__extension__ template <typename T>
using WideSum = std::conditional_t<sizeof(Stored<T>) == 8, __int128, int64_t>;

ScanKernelPair reduction(Op op, DType type) {
  if (type == DType::kFloat32) return kPair<FloatProduct>;
  if (type == DType::kFloat64) return kPair<Reduction<Plain<double>, kProduct, 1>>;
  if (op == Op::kReduceAny) return kPair<AnyOrAll<true, kLarger>>;
  if (op == Op::kReduceAll) return kPair<AnyOrAll<false, kSmaller>>;
  const auto extreme = [op]<typename T>(T) {
    if (op == Op::kArgMax) return kPair<Search<T, kLarger>>;
    if (op == Op::kArgMin) return kPair<Search<T, kSmaller>>;
    return op == Op::kReduceMax ? kPair<Reduction<T, kLarger>> : kPair<Reduction<T, kSmaller>>;
  };
  if (type == DType::kBool) return extreme(Boolean());
  return with_integer(type, [&]<typename T>(T element) {
    if (op == Op::kReduceSum) return kPair<Reduction<T, kSum, 0>>;
    if (op == Op::kReduceProd) return kPair<Reduction<T, kProduct, 1>>;
    if (op == Op::kMean) return kPair<Reduction<T, kSum, 0, WideSum<T>, true>>;
    return extreme(element);
  });
}

RangeKernel range(DType type) {
  return with_number(type, []<typename T>(T) -> RangeKernel {
    return [](const void* start, const void* step, void* y, int64_t count) {
      auto value = T::load(load<Stored<T>>(start));
      const auto increment = T::load(load<Stored<T>>(step));
      for (int64_t i = 0; i < count; ++i, value = kSum(value, increment)) {
        static_cast<Stored<T>*>(y)[i] = T::store(value);
      }
    };
  });
}

template <typename T, const auto& kCombine, bool kSkipsNans = false>
void accumulate(void* __restrict totals, const void* __restrict x, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    const auto total = T::load(static_cast<Stored<T>*>(totals)[i]);
    const auto value = T::load(static_cast<const Stored<T>*>(x)[i]);
    // NOLINTNEXTLINE(misc-redundant-expression)
    const bool is_skipped = kSkipsNans && value != value;
    static_cast<Stored<T>*>(totals)[i] = T::store(is_skipped ? total : kCombine(total, value));
  }
}

AccumulateKernel accumulation(Op op, DType type) {
  return with_number(type, [op]<typename T>(T) -> AccumulateKernel {
    if (op == Op::kReduceSum) return accumulate<T, kSum>;
    if (op == Op::kReduceProd) return accumulate<T, kProduct>;
    return op == Op::kReduceMax ? accumulate<T, kLarger, true> : accumulate<T, kSmaller, true>;
  });
}

}  // namespace

extern constinit const ScanKernels scan_kernels = {.running_sum = running_sum,
                                                   .reduction = reduction,
                                                   .range = range,
                                                   .accumulation = accumulation};

}  // namespace linnet::cpu::LINNET_ISA
