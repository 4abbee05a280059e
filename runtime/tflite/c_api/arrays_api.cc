// SPDX-License-Identifier: Apache-2.0

// The C functions for counted arrays.
#include <cstring>

#include "runtime/abi/arrays.h"

using linnet::tflite::values_of;

namespace {

template <typename Array>
size_t size_in_bytes(int size) {
  return sizeof(Array) + sizeof(Array::data[0]) * static_cast<size_t>(std::max(size, 0));
}

template <typename Array>
Array* create(int size) {
  auto* array = size >= 0 ? static_cast<Array*>(std::malloc(size_in_bytes<Array>(size))) : nullptr;
  if (array != nullptr) array->size = size;
  return array;
}

template <typename Array>
Array* copy_of(const Array* source) {
  Array* copy = source != nullptr ? create<Array>(source->size) : nullptr;
  if (copy != nullptr) std::memcpy(copy, source, size_in_bytes<Array>(source->size));
  return copy;
}

}  // namespace

size_t TfLiteIntArrayGetSizeInBytes(int size) { return size_in_bytes<TfLiteIntArray>(size); }

TfLiteIntArray* TfLiteIntArrayCreate(int size) { return create<TfLiteIntArray>(size); }

TfLiteIntArray* TfLiteIntArrayCopy(const TfLiteIntArray* source) { return copy_of(source); }

int TfLiteIntArrayEqual(const TfLiteIntArray* a, const TfLiteIntArray* b) {
  return a == b || (a != nullptr && b != nullptr && TfLiteIntArrayEqualsArray(a, b->size, b->data));
}

int TfLiteIntArrayEqualsArray(const TfLiteIntArray* a, int b_size, const int b_data[]) {
  const std::span<const int> values = values_of(a);
  return std::ssize(values) == b_size && std::equal(values.begin(), values.end(), b_data);
}

void TfLiteIntArrayFree(TfLiteIntArray* array) { std::free(array); }

int TfLiteFloatArrayGetSizeInBytes(int size) {
  return static_cast<int>(size_in_bytes<TfLiteFloatArray>(size));
}

TfLiteFloatArray* TfLiteFloatArrayCreate(int size) { return create<TfLiteFloatArray>(size); }

TfLiteFloatArray* TfLiteFloatArrayCopy(const TfLiteFloatArray* source) { return copy_of(source); }

void TfLiteFloatArrayFree(TfLiteFloatArray* array) { std::free(array); }
