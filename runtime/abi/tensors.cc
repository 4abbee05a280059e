#include "runtime/abi/tensors.h"

#include "runtime/abi/arrays.h"

namespace linnet::tflite {
namespace {

size_t element_bytes(TfLiteType type) {
  switch (type) {
    case kTfLiteBool:
    case kTfLiteInt8:
    case kTfLiteUInt8:
      return 1;
    case kTfLiteInt16:
    case kTfLiteUInt16:
    case kTfLiteFloat16:
    case kTfLiteBFloat16:
      return 2;
    case kTfLiteInt32:
    case kTfLiteUInt32:
    case kTfLiteFloat32:
      return 4;
    case kTfLiteInt64:
    case kTfLiteUInt64:
    case kTfLiteFloat64:
    case kTfLiteComplex64:
      return 8;
    case kTfLiteComplex128:
      return 16;
    default:
      return 0;
  }
}

}  // namespace

TensorArray::~TensorArray() {
  for (TfLiteTensor& tensor : tensors_) {
    release_data(tensor);
    std::free(tensor.dims);
    std::free(const_cast<TfLiteIntArray*>(tensor.dims_signature));
    if (const auto* affine = static_cast<TfLiteAffineQuantization*>(tensor.quantization.params)) {
      std::free(affine->scale);
      std::free(affine->zero_point);
      delete affine;
    }
  }
}

int TensorArray::grow(size_t count) {
  const size_t first = tensors_.size();
  tensors_.resize(first + count, {.buffer_handle = kTfLiteNullBufferHandle});
  return static_cast<int>(first);
}

void set_quantization(TfLiteTensor& tensor, std::span<const float> scales,
                      std::span<const int> zero_points, int axis) {
  if (scales.empty()) return;
  auto scale_array = make_array(scales);
  auto zero_point_array = make_array(zero_points);
  tensor.quantization.params =
      new TfLiteAffineQuantization{scale_array.get(), zero_point_array.get(), axis};
  tensor.quantization.type = kTfLiteAffineQuantization;
  scale_array.release();
  zero_point_array.release();
  if (scales.size() == 1) tensor.params = {scales[0], zero_points[0]};
}

void set_shape(TfLiteTensor& tensor, const Shape& shape) {
  if (tensor.dims != nullptr && tensor.dims->size == shape.rank()) {
    std::copy(shape.begin(), shape.end(), tensor.dims->data);
  } else {
    std::free(std::exchange(tensor.dims, make_array(shape).release()));
  }
  if (tensor.type != kTfLiteString) tensor.bytes = byte_size(tensor.type, values_of(tensor.dims));
}

void lend(TfLiteTensor& tensor, void* data) {
  tensor.data.data = data;
  tensor.allocation = data;
}

void release_data(TfLiteTensor& tensor) {
  if (owns_data(tensor)) std::free(tensor.data.data);
  lend(tensor, nullptr);
}

bool reallocate(TfLiteTensor& tensor, size_t bytes) {
  if (tensor.data.data != nullptr && !owns_data(tensor)) return false;
  if (tensor.data.data == nullptr || bytes > tensor.bytes) {
    void* data = std::realloc(tensor.data.data, std::max<size_t>(bytes, 1));
    if (data == nullptr) return false;
    tensor.data.data = data;
    tensor.allocation = nullptr;
  }
  tensor.bytes = bytes;
  return true;
}

size_t byte_size(TfLiteType type, std::span<const int> dims) {
  size_t bytes = element_bytes(type);
  for (const int dim : dims) {
    if (__builtin_mul_overflow(bytes, std::max(dim, 0), &bytes)) bytes = SIZE_MAX;
  }
  return bytes;
}

}  // namespace linnet::tflite
