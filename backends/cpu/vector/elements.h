// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/vector/vector.h"
#include "runtime/graph/tensor.h"

// For kernels that are written once, as plain loops over any type, which the compiler vectorises.

namespace linnet::cpu::LINNET_ISA {

// An element type says how a value is stored inside a partition.
template <typename T>
struct Plain {
  using Stored = T;
  using Value = T;
  LINNET_INLINE static T load(T stored) { return stored; }
  LINNET_INLINE static T store(T value) { return value; }
};

struct OffsetInt8 {
  using Stored = uint8_t;
  using Value = int8_t;
  LINNET_INLINE static int8_t load(uint8_t stored) { return static_cast<int8_t>(stored ^ 0x80); }
  LINNET_INLINE static uint8_t store(int8_t value) { return static_cast<uint8_t>(value ^ 0x80); }
};

// Its values are 0 and 1, though a caller may store any byte.
struct Boolean {
  using Stored = uint8_t;
  using Value = uint8_t;
  LINNET_INLINE static uint8_t load(uint8_t stored) { return min<uint8_t>(stored, 1); }
  LINNET_INLINE static uint8_t store(uint8_t value) { return value; }
};

// Type dispatch: each of these returns visit(element type), or null for a type that it lacks.
template <typename Visit>
auto with_integer(DType type, Visit visit) -> decltype(visit(Plain<int32_t>())) {
  switch (type) {
    case DType::kInt8:
      return visit(OffsetInt8());
    case DType::kUInt8:
      return visit(Plain<uint8_t>());
    case DType::kInt16:
      return visit(Plain<int16_t>());
    case DType::kUInt16:
      return visit(Plain<uint16_t>());
    case DType::kInt32:
      return visit(Plain<int32_t>());
    case DType::kUInt32:
      return visit(Plain<uint32_t>());
    case DType::kInt64:
      return visit(Plain<int64_t>());
    default:
      return {};
  }
}

template <typename Visit>
auto with_number(DType type, Visit visit) {
  if (type == DType::kFloat32) return visit(Plain<float>());
  if (type == DType::kFloat64) return visit(Plain<double>());
  return with_integer(type, visit);
}

template <typename Visit>
auto with_number_or_boolean(DType type, Visit visit) {
  return type == DType::kBool ? visit(Boolean()) : with_number(type, visit);
}

// Integers wrap around, since kernels are compiled with -fwrapv.
constexpr auto kSum = []<typename T>(T a, T b) { return static_cast<T>(a + b); };
constexpr auto kProduct = []<typename T>(T a, T b) { return static_cast<T>(a * b); };
constexpr auto kLarger = []<typename T>(T a, T b) { return max(a, b); };
constexpr auto kSmaller = []<typename T>(T a, T b) { return min(a, b); };

}  // namespace linnet::cpu::LINNET_ISA
