// SPDX-License-Identifier: Apache-2.0

// The C functions that allocate, copy and free what a tensor owns.
#include <cstring>

#include "runtime/abi/arrays.h"
#include "runtime/abi/tensors.h"
#include "runtime/tflite/interpreter/describe.h"
#include "runtime/tflite/interpreter/reporter.h"

using namespace linnet;
using namespace linnet::tflite;

namespace {

constexpr size_t kAlignment = alignof(std::max_align_t);

bool is_usable(const TfLiteAllocator* allocator) {
  return allocator != nullptr && allocator->allocate != nullptr && allocator->deallocate != nullptr;
}

bool reallocate_with(TfLiteAllocator& allocator, TfLiteTensor& tensor, size_t bytes,
                     bool preserves) {
  void* const old = owns_data(tensor) ? tensor.data.data : nullptr;
  if (old != nullptr && bytes == tensor.bytes) return true;
  if (bytes > SIZE_MAX - kSpareBytes) return false;
  const size_t old_room = tensor.bytes + kSpareBytes, room = bytes + kSpareBytes;
  const bool moves_itself = old != nullptr && preserves && allocator.reallocate != nullptr;
  void* data = moves_itself ? allocator.reallocate(allocator.data, old, old_room, room, kAlignment)
                            : allocator.allocate(allocator.data, room, kAlignment);
  if (data == nullptr) return false;
  if (!moves_itself && preserves && tensor.data.data != nullptr) {
    std::memcpy(data, tensor.data.data, std::min(bytes, tensor.bytes));
  }
  if (!moves_itself && old != nullptr)
    allocator.deallocate(allocator.data, old, old_room, kAlignment);
  tensor.data.data = data;
  tensor.allocation = nullptr;
  tensor.bytes = bytes;
  return true;
}

// The copy shares whatever the original points to. Null gives null.
template <typename T>
T* shallow_copy(const void* original, size_t count = 1) {
  auto* copy = original != nullptr
                   ? static_cast<T*>(std::calloc(std::max<size_t>(count, 1), sizeof(T)))
                   : nullptr;
  if (copy != nullptr) std::memcpy(copy, original, count * sizeof(T));
  return copy;
}

TfLiteSparsity* clone(const TfLiteSparsity* source) {
  auto* copy = shallow_copy<TfLiteSparsity>(source);
  if (copy == nullptr) return nullptr;
  copy->traversal_order = TfLiteIntArrayCopy(source->traversal_order);
  copy->block_map = TfLiteIntArrayCopy(source->block_map);
  copy->dim_metadata =
      shallow_copy<TfLiteDimensionMetadata>(source->dim_metadata, source->dim_metadata_size);
  for (int i = 0; copy->dim_metadata != nullptr && i < copy->dim_metadata_size; ++i) {
    TfLiteDimensionMetadata& dimension = copy->dim_metadata[i];
    if (dimension.format != kTfLiteDimSparseCSR) continue;
    dimension.array_segments = TfLiteIntArrayCopy(dimension.array_segments);
    dimension.array_indices = TfLiteIntArrayCopy(dimension.array_indices);
  }
  return copy;
}

}  // namespace

TfLiteStatus TfLiteTensorResizeMaybeCopyWithAllocator(size_t bytes, TfLiteTensor* tensor,
                                                      bool preserve_data,
                                                      TfLiteAllocator* allocator) {
  if (is_missing(tensor)) return kTfLiteError;
  if (!is_sized_by_malloc(*tensor)) return kTfLiteOk;
  const bool has_room = is_usable(allocator)
                            ? reallocate_with(*allocator, *tensor, bytes, preserve_data)
                            : reallocate(*tensor, bytes);
  return has_room ? kTfLiteOk : kTfLiteError;
}

TfLiteStatus TfLiteTensorResizeMaybeCopy(size_t bytes, TfLiteTensor* tensor, bool preserve_data) {
  return TfLiteTensorResizeMaybeCopyWithAllocator(bytes, tensor, preserve_data, nullptr);
}

TfLiteStatus TfLiteTensorReallocWithAllocator(size_t bytes, TfLiteTensor* tensor,
                                              TfLiteAllocator* allocator) {
  return TfLiteTensorResizeMaybeCopyWithAllocator(bytes, tensor, true, allocator);
}

TfLiteStatus TfLiteTensorRealloc(size_t bytes, TfLiteTensor* tensor) {
  return TfLiteTensorReallocWithAllocator(bytes, tensor, nullptr);
}

void TfLiteTensorDataFreeWithAllocator(TfLiteTensor* tensor, TfLiteAllocator* allocator) {
  if (tensor == nullptr) return;
  if (is_usable(allocator) && owns_data(*tensor) && tensor->data.data != nullptr) {
    allocator->deallocate(allocator->data, std::exchange(tensor->data.data, nullptr),
                          tensor->bytes + kSpareBytes, kAlignment);
  }
  release_data(*tensor);
}

void TfLiteTensorDataFree(TfLiteTensor* tensor) {
  TfLiteTensorDataFreeWithAllocator(tensor, nullptr);
}

void TfLiteQuantizationFree(TfLiteQuantization* quantization) {
  if (quantization != nullptr) free_parts(*quantization);
}

void TfLiteSparsityFree(TfLiteSparsity* sparsity) {
  if (sparsity != nullptr) free_parts(*sparsity);
  std::free(sparsity);
}

void TfLiteTensorFree(TfLiteTensor* tensor) {
  if (tensor != nullptr) free_parts(*tensor);
}

void TfLiteTensorReset(TfLiteType type, const char* name, TfLiteIntArray* dims,
                       TfLiteQuantizationParams quantization, char* buffer, size_t size,
                       TfLiteAllocationType allocation_type, const void* allocation,
                       bool is_variable, TfLiteTensor* tensor) {
  if (is_missing(tensor)) return;
  free_parts(*tensor);
  tensor->type = type;
  tensor->data.raw = buffer;
  tensor->dims = dims;
  tensor->params = quantization;
  tensor->allocation_type = allocation_type;
  tensor->bytes = size;
  tensor->allocation = allocation;
  tensor->name = name;
  tensor->is_variable = is_variable;
}

TfLiteStatus TfLiteTensorCopy(const TfLiteTensor* source, TfLiteTensor* target) {
  if (source == nullptr || target == nullptr || source == target) return kTfLiteOk;
  return Reporter().run([&]() -> Status {
    LINNET_CHECK(source->bytes == target->bytes, "a tensor of ", source->bytes,
                 " bytes cannot be copied to one of ", target->bytes);
    const bool is_object = source->allocation_type == kTfLiteVariantObject;
    if (is_object != (target->allocation_type == kTfLiteVariantObject)) {
      release_data(*target);
      target->allocation_type = source->allocation_type;
    }
    LINNET_ASSIGN(const void* data, data_of(*source));
    if (is_object) {
      LINNET_CHECK(data != nullptr, "the variant tensor has no object");
      target->data.data = static_cast<const VariantData*>(data)->CloneTo(
          static_cast<VariantData*>(target->data.data));
    } else if (source->bytes != 0) {
      LINNET_CHECK(data != nullptr && target->data.data != nullptr, "a tensor is not allocated");
      std::memmove(target->data.data, data, source->bytes);
    }
    target->type = source->type;
    std::free(std::exchange(target->dims, TfLiteIntArrayCopy(source->dims)));
    target->delegate = source->delegate;
    target->buffer_handle = source->buffer_handle;
    target->data_is_stale = source->data_is_stale;
    return {};
  });
}

TfLiteQuantization TfLiteQuantizationClone(const TfLiteQuantization& source) {
  void* params = nullptr;
  if (source.type == kTfLiteBlockwiseQuantization) {
    params = shallow_copy<TfLiteBlockwiseQuantization>(source.params);
  } else if (source.type == kTfLiteAffineQuantization) {
    if (auto* affine = shallow_copy<TfLiteAffineQuantization>(source.params)) {
      affine->scale = TfLiteFloatArrayCopy(affine->scale);
      affine->zero_point = TfLiteIntArrayCopy(affine->zero_point);
      params = affine;
    }
  } else if (source.type == kTfLiteMultiAxisQuantization) {
    if (auto* axes = shallow_copy<TfLiteMultiAxisQuantization>(source.params)) {
      axes->quantized_dimensions = TfLiteIntArrayCopy(axes->quantized_dimensions);
      params = axes;
    }
  }
  return {params != nullptr ? source.type : kTfLiteNoQuantization, params};
}

// For bindings from other languages, which cannot spell the C++ name.
TFL_CAPI_EXPORT TfLiteQuantization
clone_quantization(const TfLiteQuantization* source) __asm__("TfLiteQuantizationClone");
TfLiteQuantization clone_quantization(const TfLiteQuantization* source) {
  return is_missing(source) ? TfLiteQuantization{} : TfLiteQuantizationClone(*source);
}

TfLiteTensor TfLiteTensorClone(TfLiteTensor source) {
  TfLiteTensor copy = source;
  if (source.allocation_type == kTfLiteVariantObject && source.data.data != nullptr) {
    copy.data.data = static_cast<const VariantData*>(source.data.data)->CloneTo(nullptr);
  } else if (is_sized_by_malloc(source) && source.data.data != nullptr) {
    copy.allocation = copy.data.data;  // Marks the data as borrowed: reallocate copies it.
    if (!reallocate(copy, source.bytes)) return {};
  }
  copy.dims = TfLiteIntArrayCopy(source.dims);
  copy.dims_signature = TfLiteIntArrayCopy(source.dims_signature);
  copy.quantization = TfLiteQuantizationClone(source.quantization);
  copy.sparsity = clone(source.sparsity);
  return copy;
}
