// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/kernels/map.h"

#include "backends/cpu/vector/elements.h"
#include "backends/cpu/vector/halves.h"

namespace linnet::cpu::LINNET_ISA {
namespace {

template <auto kFunction, typename Y, typename... X>
LINNET_INLINE void map_elements(typename Y::Stored* __restrict y, int64_t count,
                                const typename X::Stored*... x) {
  const auto compute = [&](int64_t i) {
    y[i] = Y::store(static_cast<typename Y::Value>(kFunction(X::load(x[i])...)));
  };
  // Scalars, such as loop counters and conditions, skip the set-up of the vector loop.
  if (count == 1) return compute(0);
  for (int64_t i = 0; i < count; ++i) compute(i);
}

template <auto kFunction, typename Y, typename... X>
void map(const void* const* inputs, void* output, int64_t count) {
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    map_elements<kFunction, Y, X...>(static_cast<typename Y::Stored*>(output), count,
                                     static_cast<const typename X::Stored*>(inputs[kIndex])...);
  }
  (std::index_sequence_for<X...>());
}

template <typename T>
LINNET_INLINE bool is_negative(T x) {
  if constexpr (std::is_signed_v<T>) return x < 0;
  return false;
}

// Division traps on 0, and on -1 where the quotient overflows.
template <typename T>
LINNET_INLINE T truncated_quotient(T a, T b) {
  const bool negates = std::is_signed_v<T> && b == static_cast<T>(-1);
  const T divisor = ((b == 0) | negates) ? 1 : b;
  // No vector unit divides integers, but a float that holds both gives the exact quotient.
  using Exact =
      std::conditional_t<sizeof(T) <= 2, float, std::conditional_t<sizeof(T) == 4, double, T>>;
  const auto quotient = static_cast<T>(static_cast<Exact>(a) / static_cast<Exact>(divisor));
  return b == 0 ? 0 : static_cast<T>(negates ? -quotient : quotient);
}

template <typename T>
LINNET_INLINE T floored_quotient(T a, T b) {
  const T quotient = truncated_quotient(a, b);
  const bool signs_differ = is_negative<T>(a ^ b);
  const bool is_inexact = kProduct(quotient, b) != a;
  const bool rounded_up = (b != 0) & is_inexact & signs_differ;
  return static_cast<T>(quotient - rounded_up);
}

constexpr auto kAbs = [](auto x) { return is_negative(x) ? -x : +x; };
constexpr auto kNegation = [](auto x) { return -x; };
constexpr auto kSquare = [](auto x) { return kProduct(x, x); };
constexpr auto kSign = []<typename T>(T x) { return is_negative(x) ? -1 : min<T>(x, 1); };
constexpr auto kRelu = []<typename T>(T x) { return max<T>(x, 0); };
template <int kLow, int kHigh>
constexpr auto kClamp =
    []<typename T>(T x) { return min<T>(max<T>(x, std::is_signed_v<T> ? kLow : 0), kHigh); };

constexpr auto kDifference = [](auto a, auto b) { return a - b; };
constexpr auto kSquaredDifference = [](auto a, auto b) { return kSquare(a - b); };
constexpr auto kAnd = [](auto a, auto b) { return a & b; };
constexpr auto kLeftShift = []<typename T>(T a, T b) {
  return static_cast<std::make_unsigned_t<T>>(b) < 8 * sizeof(T) ? a << b : 0;
};
constexpr auto kXor = [](auto a, auto b) { return a ^ b; };
constexpr auto kQuotient = [](auto a, auto b) { return truncated_quotient(a, b); };
constexpr auto kFlooredQuotient = [](auto a, auto b) { return floored_quotient(a, b); };
constexpr auto kFlooredRemainder = [](auto a, auto b) { return a - floored_quotient(a, b) * b; };
constexpr auto kRightShift = []<typename T>(T a, T b) {
  return a >> min<T>(max<T>(b, 0), 8 * sizeof(T) - 1);
};
constexpr auto kPower = []<typename T>(T base, T exponent) {
  T power = 1;
  for (; exponent > 0; exponent /= 2, base = kProduct(base, base)) {
    if (exponent % 2 == 1) power = kProduct(power, base);
  }
  return power;
};

MapKernel arithmetic(Op op, DType type) {
  return with_integer(type, [op]<typename T>(T) -> MapKernel {
    switch (op) {
      case Op::kAbs:
        return map<kAbs, T, T>;
      case Op::kNeg:
        return map<kNegation, T, T>;
      case Op::kRelu:
        return map<kRelu, T, T>;
      case Op::kRelu0To1:
        return map<kClamp<0, 1>, T, T>;
      case Op::kRelu1:
        return map<kClamp<-1, 1>, T, T>;
      case Op::kRelu6:
        return map<kClamp<0, 6>, T, T>;
      case Op::kSign:
        return map<kSign, T, T>;
      case Op::kSquare:
        return map<kSquare, T, T>;
      case Op::kAdd:
        return map<kSum, T, T, T>;
      case Op::kBitwiseAnd:
        return map<kAnd, T, T, T>;
      case Op::kLeftShift:
        return map<kLeftShift, T, T, T>;
      case Op::kBitwiseXor:
        return map<kXor, T, T, T>;
      case Op::kDiv:
        return map<kQuotient, T, T, T>;
      case Op::kFloorDiv:
        return map<kFlooredQuotient, T, T, T>;
      case Op::kFloorMod:
        return map<kFlooredRemainder, T, T, T>;
      case Op::kMaximum:
        return map<kLarger, T, T, T>;
      case Op::kMinimum:
        return map<kSmaller, T, T, T>;
      case Op::kMul:
        return map<kProduct, T, T, T>;
      case Op::kPow:
        return map<kPower, T, T, T>;
      case Op::kRightShift:
        return map<kRightShift, T, T, T>;
      case Op::kSquaredDifference:
        return map<kSquaredDifference, T, T, T>;
      case Op::kSub:
        return map<kDifference, T, T, T>;
      default:
        return nullptr;
    }
  });
}

constexpr auto kEqual = [](auto a, auto b) { return a == b; };
constexpr auto kNotEqual = [](auto a, auto b) { return a != b; };
constexpr auto kLess = [](auto a, auto b) { return a < b; };
constexpr auto kLessEqual = [](auto a, auto b) { return a <= b; };

MapKernel comparison(Op op, DType type) {
  return with_number_or_boolean(type, [op]<typename T>(T) -> MapKernel {
    switch (op) {
      case Op::kEqual:
        return map<kEqual, Boolean, T, T>;
      case Op::kNotEqual:
        return map<kNotEqual, Boolean, T, T>;
      case Op::kLess:
        return map<kLess, Boolean, T, T>;
      case Op::kLessEqual:
        return map<kLessEqual, Boolean, T, T>;
      default:
        return nullptr;
    }
  });
}

constexpr auto kIsZero = [](auto x) { return x == 0; };
constexpr auto kIsNegative = [](auto x) { return is_negative(x); };

MapKernel logic(Op op) {
  if (op == Op::kLogicalAnd) return map<kSmaller, Boolean, Boolean, Boolean>;
  if (op == Op::kLogicalOr) return map<kLarger, Boolean, Boolean, Boolean>;
  return map<kIsZero, Boolean, Plain<uint8_t>>;
}

constexpr auto kSelect = [](uint8_t is_first, auto a, auto b) { return is_first != 0 ? a : b; };
template <typename T>
constexpr MapKernel kSelectKernel = map<kSelect, Plain<T>, Plain<uint8_t>, Plain<T>, Plain<T>>;

MapKernel select(size_t element_bytes) {
  if (element_bytes == 1) return kSelectKernel<uint8_t>;
  if (element_bytes == 2) return kSelectKernel<uint16_t>;
  return element_bytes == 4 ? kSelectKernel<uint32_t> : kSelectKernel<uint64_t>;
}

// Truncates. NaN gives 0.
template <typename To, typename From>
LINNET_INLINE To saturated(From x) {
  constexpr auto kMax =
      static_cast<To>(~uint64_t{0} >> (64 - 8 * sizeof(To) + std::is_signed_v<To>));
  constexpr auto kMin = static_cast<To>(~kMax);
  const From bounded = max<From>(__builtin_isnan(x) ? 0 : x, kMin);
  if constexpr (sizeof(To) < sizeof(int32_t))
    return static_cast<To>(static_cast<int32_t>(min<From>(bounded, kMax)));
  // kMax may round up to a float that no longer converts.
  const bool overflows = bounded >= static_cast<From>(kMax);
  const auto truncated = static_cast<To>(overflows ? 0 : bounded);
  return overflows ? kMax : truncated;
}

template <typename Y>
constexpr auto kCast = []<typename From>(From x) {
  using To = typename Y::Value;
  if constexpr (std::is_same_v<Y, Boolean>) {
    return x != 0;
  } else if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    return saturated<To>(x);
  } else {
    return static_cast<To>(x);
  }
};

void from_halves(const void* const* inputs, void* output, int64_t count) {
  const auto* x = static_cast<const uint16_t*>(inputs[0]);
  auto* y = static_cast<float*>(output);
  for (; count >= kLanes; count -= kLanes, x += kLanes, y += kLanes) store(y, widen_halves(x));
  const U8 rest = load_partial_bytes(x, 2 * static_cast<int>(count));
  store_partial(y, widen_halves(&rest), static_cast<int>(count));
}

void to_halves(const void* const* inputs, void* output, int64_t count) {
  const auto* x = static_cast<const float*>(inputs[0]);
  auto* y = static_cast<uint16_t*>(output);
  for (; count >= kLanes; count -= kLanes, x += kLanes, y += kLanes) store_halves(y, load<F32>(x));
  uint16_t rest[kLanes];
  store_halves(rest, load_partial(x, static_cast<int>(count)));
  copy_short(y, rest, 2 * static_cast<int>(count));
}

// float32 to uint8, as for images. The compiler's own narrowing is several times slower.
void to_unsigned_bytes(const void* const* inputs, void* output, int64_t count) {
  const auto* x = static_cast<const float*>(inputs[0]);
  auto* y = static_cast<uint8_t*>(output);
  for (; count >= kVectorBytes; count -= kVectorBytes, x += kVectorBytes, y += kVectorBytes) {
    const auto at = [&](int v) {
      return __builtin_convertvector(min(max(load<F32>(x + v * kLanes), F32{}), splat(255.F)), I32);
    };
    store(y, narrow(at(0), at(1), at(2), at(3)));
  }
  for (int64_t i = 0; i < count; ++i) y[i] = saturated<uint8_t>(x[i]);
}

void from_complex(const void* const* inputs, void* output, int64_t count) {
  const auto* x = static_cast<const float*>(inputs[0]);
  for (int64_t i = 0; i < count; ++i) static_cast<float*>(output)[i] = x[2 * i];
}

void to_complex(const void* const* inputs, void* output, int64_t count) {
  auto* y = static_cast<float*>(output);
  for (int64_t i = 0; i < count; ++i) {
    y[2 * i] = static_cast<const float*>(inputs[0])[i];
    y[2 * i + 1] = 0;
  }
}

// bfloat16 is the upper half of a float.
constexpr auto kFromBFloat = [](uint16_t x) {
  return __builtin_bit_cast(float, uint32_t{x} << 16);
};
constexpr auto kToBFloat = [](float x) {
  const auto bits = __builtin_bit_cast(uint32_t, x);
  return (__builtin_isnan(x) ? (bits & 0x80000000) | 0x7fc00000
                             : bits + 0x7fff + (bits >> 16 & 1)) >>
         16;
};

MapKernel cast(DType from, DType to) {
  if (from == DType::kFloat32 && to == DType::kBFloat16)
    return map<kToBFloat, Plain<uint16_t>, Plain<float>>;
  if (from == DType::kBFloat16 && to == DType::kFloat32)
    return map<kFromBFloat, Plain<float>, Plain<uint16_t>>;
  if (from == DType::kFloat32 && to == DType::kFloat16) return to_halves;
  if (from == DType::kFloat32 && to == DType::kUInt8) return to_unsigned_bytes;
  if (from == DType::kFloat32 && to == DType::kComplex64) return to_complex;
  if (from == DType::kFloat16 && to == DType::kFloat32) return from_halves;
  if (from == DType::kComplex64 && to == DType::kFloat32) return from_complex;
  return with_number_or_boolean(from, [to]<typename X>(X) {
    return with_number_or_boolean(to,
                                  []<typename Y>(Y) -> MapKernel { return map<kCast<Y>, Y, X>; });
  });
}

constexpr auto kDequantize = [](auto x, float zero_point, float scale) {
  return (static_cast<float>(x) - zero_point) * scale;
};

MapKernel dequantize(DType type) {
  return with_integer(type, []<typename X>(X) -> MapKernel {
    return map<kDequantize, Plain<float>, X, Plain<float>, Plain<float>>;
  });
}

template <auto kPredicate>
AnyKernel any(DType type) {
  return with_integer(type, []<typename X>(X) -> AnyKernel {
    return [](const void* elements, int64_t count) {
      const auto* x = static_cast<const typename X::Stored*>(elements);
      typename X::Stored found = 0;
      for (int64_t i = 0; i < count; ++i) found |= kPredicate(X::load(x[i])) ? 1 : 0;
      return found != 0;
    };
  });
}

template <typename T>
void repeat(const BroadcastRuns& __restrict runs, std::byte* target) {
  using Vector [[gnu::vector_size(kVectorBytes)]] = T;
  const int64_t bytes = runs.length * static_cast<int64_t>(sizeof(T));
  const std::byte* source = runs.first;
  for (int64_t run = 0; run < runs.count; ++run, source += runs.stride, target += bytes) {
    const Vector value = load<T>(source) - Vector{};
    for (int64_t at = 0; at < bytes; at += kVectorBytes) store(target + at, value);
  }
}

void expand(const BroadcastRuns& __restrict runs, std::byte* target) {
  if (runs.repeats) {
    if (runs.element_bytes == 4) return repeat<uint32_t>(runs, target);
    if (runs.element_bytes == 1) return repeat<uint8_t>(runs, target);
    return (runs.element_bytes == 2 ? repeat<uint16_t> : repeat<uint64_t>)(runs, target);
  }
  const int64_t bytes = runs.length * runs.element_bytes;
  const std::byte* source = runs.first;
  for (int64_t run = 0; run < runs.count; ++run, source += runs.stride, target += bytes) {
    int64_t at = 0;
    for (; at + kVectorBytes <= bytes; at += kVectorBytes)
      store(target + at, load<U8>(source + at));
    if (at < bytes)
      store(target + at, load_partial_bytes(source + at, static_cast<int>(bytes - at)));
  }
}

}  // namespace

extern constinit const MapKernels map_kernels = {
    .arithmetic = arithmetic,
    .comparison = comparison,
    .logic = logic,
    .select = select,
    .cast = cast,
    .dequantize = dequantize,
    .any_zero = any<kIsZero>,
    .any_negative = any<kIsNegative>,
    .expand = expand,
};

}  // namespace linnet::cpu::LINNET_ISA
