// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/shared_array.h"
#include "runtime/graph/shape.h"

namespace linnet {

// How an element is stored. Integers with a scale are quantized.
enum class DType : int32_t {
  kFloat32,
  kFloat16,
  kFloat64,
  kInt8,
  kUInt8,
  kInt16,
  kUInt16,
  kInt32,
  kUInt32,
  kInt64,
  kBool,  // One byte; anything but 0 is true.
  kComplex64,
  kBFloat16,
  kUInt64,
  kString,  // An index into a pool that the front end keeps. Equal strings have equal indices.
  // Packed, with the first element in a byte's lowest bits. Only constants have these.
  kInt4,
  kInt2,
};

struct IntegerRange {
  int64_t min;
  int64_t max;
};

struct TypeTraits {
  enum class Kind : uint8_t { kFloat, kInteger, kOther };
  const char* name;
  Kind kind;
  uint8_t bits;
  uint8_t alignment;
  IntegerRange range = {};  // For integer and bool types. That of uint64 stops at INT64_MAX.
};

// In the order of DType.
inline constexpr TypeTraits kTypeTraits[] = {
    {"float32", TypeTraits::Kind::kFloat, 32, 4},
    {"float16", TypeTraits::Kind::kFloat, 16, 2},
    {"float64", TypeTraits::Kind::kFloat, 64, 8},
    {"int8", TypeTraits::Kind::kInteger, 8, 1, {INT8_MIN, INT8_MAX}},
    {"uint8", TypeTraits::Kind::kInteger, 8, 1, {0, UINT8_MAX}},
    {"int16", TypeTraits::Kind::kInteger, 16, 2, {INT16_MIN, INT16_MAX}},
    {"uint16", TypeTraits::Kind::kInteger, 16, 2, {0, UINT16_MAX}},
    {"int32", TypeTraits::Kind::kInteger, 32, 4, {INT32_MIN, INT32_MAX}},
    {"uint32", TypeTraits::Kind::kInteger, 32, 4, {0, UINT32_MAX}},
    {"int64", TypeTraits::Kind::kInteger, 64, 8, {INT64_MIN, INT64_MAX}},
    {"bool", TypeTraits::Kind::kOther, 8, 1, {0, 1}},
    {"complex64", TypeTraits::Kind::kOther, 64, 4},
    {"bfloat16", TypeTraits::Kind::kFloat, 16, 2},
    {"uint64", TypeTraits::Kind::kInteger, 64, 8, {0, INT64_MAX}},
    {"string", TypeTraits::Kind::kOther, 32, 4},
    {"int4", TypeTraits::Kind::kInteger, 4, 1, {-8, 7}},
    {"int2", TypeTraits::Kind::kInteger, 2, 1, {-2, 1}},
};
static_assert(std::size(kTypeTraits) == static_cast<size_t>(DType::kInt2) + 1);

constexpr const TypeTraits& traits_of(DType type) { return kTypeTraits[static_cast<int>(type)]; }
constexpr size_t element_bits(DType type) { return traits_of(type).bits; }
constexpr bool is_packed(DType type) { return element_bits(type) < 8; }
constexpr size_t bytes_for(DType type, int64_t elements) {
  return static_cast<size_t>((static_cast<uint64_t>(elements) * element_bits(type) + 7) / 8);
}
// Of a type that is not packed.
constexpr size_t element_size(DType type) { return bytes_for(type, 1); }
constexpr size_t element_alignment(DType type) { return traits_of(type).alignment; }
constexpr bool is_float(DType type) { return traits_of(type).kind == TypeTraits::Kind::kFloat; }
constexpr bool is_integer(DType type) { return traits_of(type).kind == TypeTraits::Kind::kInteger; }
constexpr bool is_8_bit(DType type) { return type == DType::kInt8 || type == DType::kUInt8; }
constexpr IntegerRange range_of(DType type) { return traits_of(type).range; }
constexpr const char* to_string(DType type) { return traits_of(type).name; }

using Scales = SharedArray<float>;

// real = scale * (stored - zero_point). Per-channel tensors have a scale per index of one axis.
struct Quantization {
  float scale = 0;
  int32_t zero_point = 0;
  Scales channel_scales = {};
  int32_t channel_axis = 0;

  bool is_per_channel() const { return !channel_scales.empty(); }
  bool is_set() const { return scale != 0 || is_per_channel(); }
  float scale_of(size_t channel) const {
    return is_per_channel() ? channel_scales[channel] : scale;
  }
  // Multiplies the one scale, or that of each channel.
  void multiply_scales(float factor);
  bool operator==(const Quantization& other) const = default;
};

struct Tensor {
  DType type = DType::kFloat32;
  Shape shape = Shape::unranked();
  Quantization quantization = {};
  // A constant's bytes, aligned for its type. The aliasing constructor of shared_ptr lets it point
  // into a mapped file, or at memory that the caller keeps alive.
  std::shared_ptr<const void> data = {};
  std::string name = {};

  bool is_constant() const { return data != nullptr; }
  bool is_quantized() const { return quantization.is_set(); }
  // Of a static shape.
  size_t bytes() const { return bytes_for(type, shape.elements()); }
  template <typename T>
  const T* values() const {
    return static_cast<const T*>(data.get());
  }
};

inline bool has_one_scale(const Tensor& tensor) {
  return tensor.quantization.scale > 0 && !tensor.quantization.is_per_channel();
}

// Same type and quantization, so that equal bytes mean equal values.
inline bool same_encoding(const Tensor& a, const Tensor& b) {
  return a.type == b.type && a.quantization == b.quantization;
}

// Checks sizes against the limits, and quantization against type and shape.
Status validate(const Tensor& tensor);

// Owned, aligned storage for Tensor::data, uninitialised or copied.
std::shared_ptr<void> allocate_constant(size_t bytes);
std::shared_ptr<const void> copy_constant(const void* source, size_t bytes);

// Constants that own a copy of their values.
Tensor constant_tensor(DType type, const Shape& shape, const void* values);
Tensor int32_vector(std::span<const int32_t> values);

// As "int8[1,3] scale 0.5 zero -1".
std::string to_string(const Tensor& tensor);

}  // namespace linnet
