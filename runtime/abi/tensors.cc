// SPDX-License-Identifier: Apache-2.0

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

void set_quantization(TfLiteTensor& tensor, std::span<const float> scales,
                      std::span<const int> zero_points, int axis) {
  if (scales.empty()) return;
  auto* affine = allocate_zeroed<TfLiteAffineQuantization>();
  tensor.quantization = {kTfLiteAffineQuantization, affine};
  affine->scale = make_array(scales).release();
  affine->zero_point =
      (zero_points.size() == scales.size() ? make_array(zero_points)
                                           : make_array(std::vector(scales.size(), zero_points[0])))
          .release();
  affine->quantized_dimension = axis;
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
  if (owns_data(tensor)) std::free(tensor.data.data);
  if (tensor.allocation_type == kTfLiteVariantObject) {
    delete static_cast<VariantData*>(tensor.data.data);
  }
  tensor.data.data = data;
  tensor.allocation = data;
}

bool reallocate(TfLiteTensor& tensor, size_t bytes) {
  const bool is_own = owns_data(tensor) && tensor.data.data != nullptr;
  if (!is_own || bytes > tensor.bytes) {
    if (bytes > SIZE_MAX - kSpareBytes) return false;
    void* data = std::realloc(is_own ? tensor.data.data : nullptr, bytes + kSpareBytes);
    if (data == nullptr) return false;
    if (!is_own && tensor.data.data != nullptr) {
      std::memcpy(data, tensor.data.data, std::min(bytes, tensor.bytes));
    }
    tensor.data.data = data;
    tensor.allocation = nullptr;
  }
  tensor.bytes = bytes;
  return true;
}

void clear_variable(TfLiteTensor& tensor) {
  const int zero = tensor.type == kTfLiteInt8 ? tensor.params.zero_point : 0;
  if (tensor.data.data != nullptr) std::memset(tensor.data.data, zero, tensor.bytes);
}

void free_parts(TfLiteQuantization& quantization) {
  if (quantization.params != nullptr && quantization.type == kTfLiteAffineQuantization) {
    const auto& affine = *static_cast<TfLiteAffineQuantization*>(quantization.params);
    std::free(affine.scale);
    std::free(affine.zero_point);
  }
  if (quantization.params != nullptr && quantization.type == kTfLiteMultiAxisQuantization) {
    std::free(static_cast<TfLiteMultiAxisQuantization*>(quantization.params)->quantized_dimensions);
  }
  if (quantization.type != kTfLiteNoQuantization) std::free(quantization.params);
  quantization = {};
}

void free_parts(TfLiteSparsity& sparsity) {
  std::free(sparsity.traversal_order);
  std::free(sparsity.block_map);
  for (int i = 0; sparsity.dim_metadata != nullptr && i < sparsity.dim_metadata_size; ++i) {
    if (sparsity.dim_metadata[i].format != kTfLiteDimSparseCSR) continue;
    std::free(sparsity.dim_metadata[i].array_segments);
    std::free(sparsity.dim_metadata[i].array_indices);
  }
  std::free(sparsity.dim_metadata);
}

void free_parts(TfLiteTensor& tensor) {
  release_data(tensor);
  std::free(std::exchange(tensor.dims, nullptr));
  std::free(const_cast<TfLiteIntArray*>(std::exchange(tensor.dims_signature, nullptr)));
  free_parts(tensor.quantization);
  if (tensor.sparsity != nullptr) free_parts(*tensor.sparsity);
  std::free(std::exchange(tensor.sparsity, nullptr));
}

size_t byte_size(TfLiteType type, std::span<const int> dims) {
  size_t bytes = element_bytes(type);
  for (const int dim : dims) {
    if (__builtin_mul_overflow(bytes, std::max(dim, 0), &bytes)) bytes = SIZE_MAX;
  }
  return bytes;
}

}  // namespace linnet::tflite
