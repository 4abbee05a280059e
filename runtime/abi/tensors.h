// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/graph/shape.h"
#include "tensorflow/lite/c/common.h"

namespace linnet::tflite {

// TFLite lets kernels read this far past a tensor.
constexpr size_t kSpareBytes = 16;

// The tensor must have no quantization yet. There is one zero point, or one for each scale.
void set_quantization(TfLiteTensor& tensor, std::span<const float> scales,
                      std::span<const int> zero_points, int axis);

// Sets `dims`, and `bytes` unless it holds strings. Allocates only if the rank changes.
void set_shape(TfLiteTensor& tensor, const Shape& shape);

inline bool is_sized_by_malloc(const TfLiteTensor& tensor) {
  return tensor.allocation_type == kTfLiteDynamic || tensor.allocation_type == kTfLitePersistentRo;
}
// Whether a tensor's memory is its own, from malloc. Borrowed memory (see `lend`) is marked by
// having its address in `allocation` too.
inline bool owns_data(const TfLiteTensor& tensor) {
  return is_sized_by_malloc(tensor) && tensor.allocation != tensor.data.data;
}
// Points a tensor at memory that it does not own, and frees any that it does.
void lend(TfLiteTensor& tensor, void* data);
inline void release_data(TfLiteTensor& tensor) { lend(tensor, nullptr); }
// Gives a dynamic tensor its own room for `bytes`, keeping its contents. False if it cannot.
bool reallocate(TfLiteTensor& tensor, size_t bytes);

// Gives a recurrent layer's state its starting value.
void clear_variable(TfLiteTensor& tensor);

// These free what their argument points to, all of which comes from malloc.
void free_parts(TfLiteQuantization& quantization);
void free_parts(TfLiteSparsity& sparsity);
void free_parts(TfLiteTensor& tensor);

// Saturates at SIZE_MAX. It is 0 for types whose elements have no fixed size.
size_t byte_size(TfLiteType type, std::span<const int> dims);

}  // namespace linnet::tflite
