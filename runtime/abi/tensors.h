#pragma once

#include <vector>

#include "runtime/graph/shape.h"
#include "tensorflow/lite/c/common.h"

namespace linnet::tflite {

// TfLiteTensors in a row, with the shapes, quantization and dynamic memory that they own.
class TensorArray {
 public:
  TensorArray() = default;
  TensorArray(const TensorArray&) = delete;
  TensorArray& operator=(const TensorArray&) = delete;
  ~TensorArray();

  // Appends tensors without type or shape, and returns the first one's index. May move the others.
  int grow(size_t count);
  void reserve(size_t capacity) { tensors_.reserve(capacity); }

  size_t size() const { return tensors_.size(); }
  TfLiteTensor* data() { return tensors_.data(); }
  TfLiteTensor& operator[](size_t index) { return tensors_[index]; }

 private:
  std::vector<TfLiteTensor> tensors_;
};

// For a new tensor of a TensorArray. There are as many zero points as scales, perhaps none.
void set_quantization(TfLiteTensor& tensor, std::span<const float> scales,
                      std::span<const int> zero_points, int axis);

// Sets `dims`, and `bytes` unless it holds strings. Allocates only if the rank changes.
void set_shape(TfLiteTensor& tensor, const Shape& shape);

// Points a tensor at memory that it does not own.
void lend(TfLiteTensor& tensor, void* data);

// Whether a tensor's memory is its own, from malloc.
inline bool owns_data(const TfLiteTensor& tensor) {
  return tensor.allocation_type == kTfLiteDynamic && tensor.allocation == nullptr;
}
void release_data(TfLiteTensor& tensor);
// Gives a dynamic tensor room for `bytes`, keeping its contents. False if it cannot.
bool reallocate(TfLiteTensor& tensor, size_t bytes);

// Saturates at SIZE_MAX. It is 0 for types whose elements have no fixed size.
size_t byte_size(TfLiteType type, std::span<const int> dims);

}  // namespace linnet::tflite
