// SPDX-License-Identifier: Apache-2.0

#include "runtime/abi/arrays.h"

#include <new>

namespace linnet::tflite {
namespace {

template <typename Array, typename T>
Malloced<Array> copy_to_array(std::span<const T> values) {
  Malloced<Array> array(static_cast<Array*>(std::malloc(sizeof(Array) + values.size_bytes())));
  if (array == nullptr) throw std::bad_alloc();
  array->size = static_cast<int>(values.size());
  std::copy(values.begin(), values.end(), array->data);
  return array;
}

}  // namespace

Malloced<TfLiteIntArray> make_array(std::span<const int> values) {
  return copy_to_array<TfLiteIntArray>(values);
}

Malloced<TfLiteFloatArray> make_array(std::span<const float> values) {
  return copy_to_array<TfLiteFloatArray>(values);
}

Result<Shape> checked_shape(std::span<const int> dims) {
  LINNET_CHECK(dims.size() <= kMaxRank, "rank ", dims.size(), " is above the limit of ", kMaxRank);
  std::array<int64_t, kMaxRank> wide{};
  std::copy(dims.begin(), dims.end(), wide.begin());
  return Shape::checked(std::span(wide).first(dims.size()));
}

}  // namespace linnet::tflite
