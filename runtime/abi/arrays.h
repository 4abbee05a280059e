// SPDX-License-Identifier: Apache-2.0

// TFLite's counted arrays, and the shapes of its tensors. The arrays come from malloc, so either
// side of the ABI may free them.
#pragma once

#include <cstdlib>
#include <functional>
#include <memory>
#include <span>

#include "runtime/graph/shape.h"
#include "tensorflow/lite/c/common.h"

namespace linnet::tflite {

struct Free {
  void operator()(void* block) const { std::free(block); }
};
template <typename T>
using Malloced = std::unique_ptr<T, Free>;

// Throws std::bad_alloc.
template <typename T>
T* allocate_zeroed(size_t count = 1) {
  auto* block = static_cast<T*>(std::calloc(std::max<size_t>(count, 1), sizeof(T)));
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

// A null array is empty.
template <typename Array>
auto values_of(const Array* array) {
  using Span = std::span<std::remove_reference_t<decltype(array->data[0])>>;
  return array != nullptr && array->size > 0 ? Span(array->data, array->size) : Span();
}

// These throw std::bad_alloc.
Malloced<TfLiteIntArray> make_array(std::span<const int> values);
Malloced<TfLiteFloatArray> make_array(std::span<const float> values);

// Refuses negative dimensions and whatever exceeds the limits. Success allocates nothing.
Result<Shape> checked_shape(std::span<const int> dims);

inline bool has_shape(const TfLiteTensor& tensor, const Shape& shape) {
  const std::span<const int> dims = values_of(tensor.dims);
  // With a predicate this is a short loop, and not a call of memcmp.
  return std::equal(dims.begin(), dims.end(), shape.begin(), shape.end(), std::equal_to());
}

inline Malloced<TfLiteIntArray> make_array(const Shape& shape) {
  return make_array(std::span(shape.begin(), shape.end()));
}

// Takes a tensor out of its arena: from now on, resizing it gives it memory from malloc.
inline void make_dynamic(TfLiteTensor& tensor) {
  if (tensor.allocation_type == kTfLiteDynamic) return;
  tensor.allocation_type = kTfLiteDynamic;
  tensor.data.data = nullptr;
}

}  // namespace linnet::tflite
