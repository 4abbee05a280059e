// SPDX-License-Identifier: Apache-2.0

// The C functions that read and fill a tensor.
#include <cstring>

#include "runtime/abi/arrays.h"
#include "runtime/abi/tensors.h"
#include "runtime/tflite/interpreter/describe.h"
#include "runtime/tflite/interpreter/reporter.h"
#include "tensorflow/lite/c/c_api.h"

using namespace linnet;
using namespace linnet::tflite;

namespace {

Status copy(const TfLiteTensor& tensor, void* to, const void* from, size_t size) {
  LINNET_CHECK(size == tensor.bytes, "tensor '", tensor.name, "' has ", tensor.bytes,
               " bytes, but the buffer has ", size);
  if (size == 0) return {};
  LINNET_CHECK(tensor.data.data != nullptr, "tensor '", tensor.name, "' is not allocated");
  LINNET_CHECK(to != nullptr && from != nullptr, "the buffer for '", tensor.name, "' is NULL");
  std::memmove(to, from, size);
  return {};
}

struct AllocationTraits {
  TfLiteAllocationStrategy strategy;
  TfLiteRunStability address, data;
  TfLiteRunStep data_known, shape_known;
};

// What a tensor's allocation type implies. Everything is unknown for custom and non-CPU memory.
AllocationTraits traits_of(const TfLiteTensor* tensor, const char* caller = __builtin_FUNCTION()) {
  constexpr auto kAlways = kTfLiteRunStabilityAcrossRuns, kOneRun = kTfLiteRunStabilitySingleRun,
                 kNever = kTfLiteRunStabilityUnstable;
  constexpr auto kInit = kTfLiteRunStepInit, kPrepare = kTfLiteRunStepPrepare,
                 kEval = kTfLiteRunStepEval;
  switch (is_missing(tensor, caller) ? kTfLiteCustom : tensor->allocation_type) {
    case kTfLiteMemNone:
      return {kTfLiteAllocationStrategyNone, kAlways, kAlways, kInit, kInit};
    case kTfLiteMmapRo:
      return {kTfLiteAllocationStrategyMMap, kAlways, kAlways, kInit, kInit};
    case kTfLiteArenaRw:
      return {kTfLiteAllocationStrategyArena, kNever, kOneRun, kEval, kPrepare};
    case kTfLiteArenaRwPersistent:
      return {kTfLiteAllocationStrategyArena, kNever, kAlways, kEval, kPrepare};
    case kTfLiteDynamic:
      return {kTfLiteAllocationStrategyMalloc, kOneRun, kOneRun, kEval, kEval};
    case kTfLitePersistentRo:
      return {kTfLiteAllocationStrategyMalloc, kOneRun, kOneRun, kPrepare, kPrepare};
    case kTfLiteVariantObject:
      return {kTfLiteAllocationStrategyNew, kAlways, kOneRun, kEval, kEval};
    default:
      return {};
  }
}

}  // namespace

const char* TfLiteTypeGetName(TfLiteType type) {
  static constexpr const char* kNames[] = {
      "NOTYPE",     "FLOAT32",  "INT32",     "UINT8",   "INT64",         "STRING",
      "BOOL",       "INT16",    "COMPLEX64", "INT8",    "FLOAT16",       "FLOAT64",
      "COMPLEX128", "UINT64",   "RESOURCE",  "VARIANT", "UINT32",        "UINT16",
      "INT4",       "BFLOAT16", "INT2",      "UINT4",   "FLOAT8_E4M3FN", "FLOAT8_E5M2"};
  return type >= 0 && type < std::ssize(kNames) ? kNames[type] : "Unknown type";
}

TfLiteType TfLiteTensorType(const TfLiteTensor* tensor) {
  return is_missing(tensor) ? kTfLiteNoType : tensor->type;
}

int32_t TfLiteTensorNumDims(const TfLiteTensor* tensor) {
  return is_missing(tensor) || tensor->dims == nullptr ? -1 : tensor->dims->size;
}

int32_t TfLiteTensorDim(const TfLiteTensor* tensor, int32_t dim_index) {
  if (is_missing(tensor)) return -1;
  const std::span<const int> dims = values_of(tensor->dims);
  return dim_index >= 0 && dim_index < std::ssize(dims) ? dims[dim_index] : -1;
}

size_t TfLiteTensorByteSize(const TfLiteTensor* tensor) {
  return is_missing(tensor) ? 0 : tensor->bytes;
}

void* TfLiteTensorData(const TfLiteTensor* tensor) {
  if (is_missing(tensor)) return nullptr;
  if (tensor->allocation_type != kTfLiteMmapRo) return tensor->data.data;
  return Reporter().find<void>([&] { return data_of(*tensor); });
}

const char* TfLiteTensorName(const TfLiteTensor* tensor) {
  return is_missing(tensor) ? nullptr : tensor->name;
}

TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor* tensor) {
  return is_missing(tensor) ? TfLiteQuantizationParams{} : tensor->params;
}

TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor* tensor, const void* input_data,
                                        size_t input_data_size) {
  if (is_missing(tensor)) return kTfLiteError;
  return Reporter().run([&]() -> Status {
    LINNET_CHECK(tensor->allocation_type != kTfLiteMmapRo, "tensor '", tensor->name,
                 "' is a constant");
    if (tensor->type == kTfLiteString && input_data != nullptr &&
        !reallocate(*tensor, input_data_size)) {
      return Status::out_of_memory();
    }
    return copy(*tensor, tensor->data.data, input_data, input_data_size);
  });
}

TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor* tensor, void* output_data,
                                      size_t output_data_size) {
  if (is_missing(tensor)) return kTfLiteError;
  return Reporter().run([&]() -> Status {
    LINNET_ASSIGN(const void* data, data_of(*tensor));
    return copy(*tensor, output_data, data, output_data_size);
  });
}

const TfLiteIntArray* TfLiteTensorGetDimsSignature(const TfLiteTensor* tensor) {
  if (is_missing(tensor)) return nullptr;
  return values_of(tensor->dims_signature).empty() ? tensor->dims : tensor->dims_signature;
}

TfLiteAllocationStrategy TfLiteTensorGetAllocationStrategy(const TfLiteTensor* tensor) {
  return traits_of(tensor).strategy;
}

TfLiteRunStability TfLiteTensorGetBufferAddressStability(const TfLiteTensor* tensor) {
  return traits_of(tensor).address;
}

TfLiteRunStability TfLiteTensorGetDataStability(const TfLiteTensor* tensor) {
  return traits_of(tensor).data;
}

TfLiteRunStep TfLiteTensorGetDataKnownStep(const TfLiteTensor* tensor) {
  return traits_of(tensor).data_known;
}

TfLiteRunStep TfLiteTensorGetShapeKnownStep(const TfLiteTensor* tensor) {
  return traits_of(tensor).shape_known;
}
