// SPDX-License-Identifier: Apache-2.0

#include "runtime/graph/elements.h"

#include <cmath>

#include "runtime/base/half.h"

namespace linnet {
namespace {

template <typename T>
T load(const void* data, int64_t index) {
  return static_cast<const T*>(data)[index];
}

template <typename T, typename U>
void store(void* data, int64_t index, U value) {
  static_cast<T*>(data)[index] = static_cast<T>(value);
}

double load_float(DType type, const void* data, int64_t index) {
  if (type == DType::kFloat32) return load<float>(data, index);
  if (type == DType::kFloat16) return half_to_float(load<uint16_t>(data, index));
  if (type == DType::kBFloat16) return bfloat_to_float(load<uint16_t>(data, index));
  return load<double>(data, index);
}

void store_float(DType type, void* data, int64_t index, double value) {
  if (type == DType::kFloat32) return store<float>(data, index, value);
  if (type == DType::kFloat64) return store<double>(data, index, value);
  const auto single = static_cast<float>(value);
  store<uint16_t>(data, index,
                  type == DType::kFloat16 ? float_to_half(single) : float_to_bfloat(single));
}

int64_t load_packed(DType type, const void* data, int64_t index) {
  const auto bits = static_cast<int64_t>(element_bits(type));
  const int64_t first = index * bits;
  // Shifts the element to the top of a byte, and then down again to sign-extend it.
  return static_cast<int8_t>(load<uint8_t>(data, first / 8) << (8 - bits - first % 8)) >>
         (8 - bits);
}

void store_packed(DType type, void* data, int64_t index, int64_t value) {
  const auto bits = static_cast<int64_t>(element_bits(type));
  const int64_t first = index * bits;
  const uint64_t mask = ((uint64_t{1} << bits) - 1) << first % 8;
  store<uint8_t>(data, first / 8,
                 (load<uint8_t>(data, first / 8) & ~mask) |
                     (static_cast<uint64_t>(value) << first % 8 & mask));
}

float scale_at(const Tensor& tensor, int64_t index) {
  const Quantization& quantization = tensor.quantization;
  if (!quantization.is_per_channel()) return quantization.scale;
  const int64_t inner = tensor.shape.product(quantization.channel_axis + 1, tensor.shape.rank());
  return quantization.channel_scales[index / inner % quantization.channel_scales.size()];
}

}  // namespace

int64_t saturate(double value, IntegerRange range) {
  if (std::isnan(value)) return std::clamp<int64_t>(0, range.min, range.max);
  if (value <= static_cast<double>(range.min)) return range.min;
  if (value >= static_cast<double>(range.max)) return range.max;
  return static_cast<int64_t>(value);
}

int64_t quantize(double value, float scale, int32_t zero_point, DType type) {
  const double rounded = std::round(static_cast<float>(value) / scale);
  return saturate((std::isnan(rounded) ? 0 : rounded) + zero_point, range_of(type));
}

int64_t load_integer(DType type, const void* data, int64_t index) {
  switch (type) {
    case DType::kInt8:
      return load<int8_t>(data, index);
    case DType::kUInt8:
      return load<uint8_t>(data, index);
    case DType::kInt16:
      return load<int16_t>(data, index);
    case DType::kUInt16:
      return load<uint16_t>(data, index);
    case DType::kInt32:
    case DType::kString:
      return load<int32_t>(data, index);
    case DType::kUInt32:
      return load<uint32_t>(data, index);
    case DType::kInt64:
    case DType::kUInt64:
      return load<int64_t>(data, index);
    case DType::kInt4:
    case DType::kInt2:
      return load_packed(type, data, index);
    case DType::kBool:
      return load<uint8_t>(data, index) != 0 ? 1 : 0;
    case DType::kComplex64:
      return saturate(load<float>(data, 2 * index), range_of(DType::kInt64));
    default:
      return saturate(load_float(type, data, index), range_of(DType::kInt64));
  }
}

void store_integer(DType type, void* data, int64_t index, int64_t value) {
  switch (type) {
    case DType::kInt8:
    case DType::kUInt8:
      return store<uint8_t>(data, index, value);
    case DType::kInt16:
    case DType::kUInt16:
      return store<uint16_t>(data, index, value);
    case DType::kInt32:
    case DType::kUInt32:
    case DType::kString:
      return store<uint32_t>(data, index, value);
    case DType::kInt64:
    case DType::kUInt64:
      return store<int64_t>(data, index, value);
    case DType::kInt4:
    case DType::kInt2:
      return store_packed(type, data, index, value);
    case DType::kBool:
      return store<uint8_t>(data, index, value != 0);
    case DType::kComplex64:
      store<float>(data, 2 * index, value);
      return store<float>(data, 2 * index + 1, 0);
    default:
      return store_float(type, data, index, static_cast<double>(value));
  }
}

double load_real(const Tensor& tensor, const void* data, int64_t index) {
  if (is_float(tensor.type)) return load_float(tensor.type, data, index);
  if (tensor.type == DType::kComplex64) return load<float>(data, 2 * index);
  if (tensor.type == DType::kUInt64) return static_cast<double>(load<uint64_t>(data, index));
  const auto stored = static_cast<double>(load_integer(tensor.type, data, index));
  if (!tensor.is_quantized()) return stored;
  return (stored - tensor.quantization.zero_point) * scale_at(tensor, index);
}

void store_real(const Tensor& tensor, void* data, int64_t index, double value) {
  const DType type = tensor.type;
  if (is_float(type)) return store_float(type, data, index, value);
  if (type == DType::kBool) return store<uint8_t>(data, index, value != 0);
  if (type == DType::kComplex64) {
    store<float>(data, 2 * index, value);
    return store<float>(data, 2 * index + 1, 0);
  }
  if (type == DType::kUInt64 && value >= 0x1p63) {
    return store<uint64_t>(data, index, value < 0x1p64 ? static_cast<uint64_t>(value) : UINT64_MAX);
  }
  store_integer(type, data, index,
                tensor.is_quantized()
                    ? quantize(value, scale_at(tensor, index), tensor.quantization.zero_point, type)
                    : saturate(value, range_of(type)));
}

std::vector<int64_t> integer_values(const Tensor& constant) {
  std::vector<int64_t> values(constant.shape.elements());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = load_integer(constant.type, constant.data.get(), static_cast<int64_t>(i));
  }
  return values;
}

}  // namespace linnet
