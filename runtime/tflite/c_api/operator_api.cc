// SPDX-License-Identifier: Apache-2.0

// The C functions that define a TfLiteOperator, and those for opaque tensors and nodes.
#include "runtime/abi/arrays.h"
#include "runtime/abi/callbacks.h"
#include "runtime/abi/tensors.h"
#include "runtime/tflite/interpreter/reporter.h"
#include "tensorflow/lite/c/c_api_opaque.h"

using namespace linnet::tflite;

namespace {

template <typename Callback, typename Function>
TfLiteStatus set(TfLiteOperator* op, Callback TfLiteOperator::*callback, Function function,
                 const char* caller = __builtin_FUNCTION()) {
  if (is_missing(op, caller)) return kTfLiteError;
  if constexpr (std::is_same_v<Function, decltype(Callback::plain)>) {
    (op->*callback).plain = function;
  } else {
    (op->*callback).with_data = function;
  }
  return kTfLiteOk;
}

int index_at(const TfLiteIntArray* indices, int position) {
  return position >= 0 && position < indices->size ? indices->data[position] : -1;
}

TfLiteStatus show(const TfLiteIntArray* array, const int** indices, int* count) {
  *indices = array->data;
  *count = array->size;
  return kTfLiteOk;
}

}  // namespace

TfLiteOperator* TfLiteOperatorCreate(TfLiteBuiltinOperator builtin_code, const char* custom_name,
                                     int version, void* user_data) {
  return new (std::nothrow) TfLiteOperator{builtin_code, custom_name, version, user_data};
}

void TfLiteOperatorDelete(TfLiteOperator* op) { delete op; }

TfLiteBuiltinOperator TfLiteOperatorGetBuiltInCode(const TfLiteOperator* op) {
  return is_missing(op) ? kTfLiteBuiltinCustom : op->code;
}

const char* TfLiteOperatorGetCustomName(const TfLiteOperator* op) {
  return is_missing(op) ? nullptr : op->custom_name;
}

int TfLiteOperatorGetVersion(const TfLiteOperator* op) { return is_missing(op) ? -1 : op->version; }

void* TfLiteOperatorGetUserData(const TfLiteOperator* op) {
  return is_missing(op) ? nullptr : op->user_data;
}

void TfLiteOperatorSetInit(TfLiteOperator* op, decltype(op->init.plain) init) {
  set(op, &TfLiteOperator::init, init);
}

void TfLiteOperatorSetFree(TfLiteOperator* op, decltype(op->free.plain) free) {
  set(op, &TfLiteOperator::free, free);
}

void TfLiteOperatorSetPrepare(TfLiteOperator* op, decltype(op->prepare.plain) prepare) {
  set(op, &TfLiteOperator::prepare, prepare);
}

void TfLiteOperatorSetInvoke(TfLiteOperator* op, decltype(op->invoke.plain) invoke) {
  set(op, &TfLiteOperator::invoke, invoke);
}

TfLiteStatus TfLiteOperatorSetInitWithData(TfLiteOperator* op, decltype(op->init.with_data) init) {
  return set(op, &TfLiteOperator::init, init);
}

TfLiteStatus TfLiteOperatorSetFreeWithData(TfLiteOperator* op, decltype(op->free.with_data) free) {
  return set(op, &TfLiteOperator::free, free);
}

TfLiteStatus TfLiteOperatorSetPrepareWithData(TfLiteOperator* op,
                                              decltype(op->prepare.with_data) prepare) {
  return set(op, &TfLiteOperator::prepare, prepare);
}

TfLiteStatus TfLiteOperatorSetInvokeWithData(TfLiteOperator* op,
                                             decltype(op->invoke.with_data) invoke) {
  return set(op, &TfLiteOperator::invoke, invoke);
}

void TfLiteOperatorSetAsyncKernel(TfLiteOperator* /*op*/,
                                  TfLiteAsyncKernel* (*)(TfLiteOpaqueContext*, TfLiteOpaqueNode*)) {
}

TfLiteStatus TfLiteOperatorSetAsyncKernelWithData(
    TfLiteOperator* op, TfLiteAsyncKernel* (*)(void*, TfLiteOpaqueContext*, TfLiteOpaqueNode*)) {
  return is_missing(op) ? kTfLiteError : kTfLiteOk;
}

void TfLiteOperatorSetInplaceOperator(TfLiteOperator* /*op*/, uint64_t /*inplace_operator*/) {}

TfLiteType TfLiteOpaqueTensorType(const TfLiteOpaqueTensor* tensor) {
  return TfLiteTensorType(plain(tensor));
}

int32_t TfLiteOpaqueTensorNumDims(const TfLiteOpaqueTensor* tensor) {
  return TfLiteTensorNumDims(plain(tensor));
}

int32_t TfLiteOpaqueTensorDim(const TfLiteOpaqueTensor* tensor, int32_t dim_index) {
  return TfLiteTensorDim(plain(tensor), dim_index);
}

size_t TfLiteOpaqueTensorByteSize(const TfLiteOpaqueTensor* tensor) {
  return TfLiteTensorByteSize(plain(tensor));
}

void* TfLiteOpaqueTensorData(const TfLiteOpaqueTensor* tensor) {
  return TfLiteTensorData(plain(tensor));
}

const char* TfLiteOpaqueTensorName(const TfLiteOpaqueTensor* tensor) {
  return TfLiteTensorName(plain(tensor));
}

TfLiteStatus TfLiteOpaqueTensorCopyFromBuffer(TfLiteOpaqueTensor* tensor, const void* data,
                                              size_t size) {
  return TfLiteTensorCopyFromBuffer(plain(tensor), data, size);
}

TfLiteStatus TfLiteOpaqueTensorCopyToBuffer(const TfLiteOpaqueTensor* tensor, void* data,
                                            size_t size) {
  return TfLiteTensorCopyToBuffer(plain(tensor), data, size);
}

TfLiteQuantizationParams TfLiteOpaqueTensorGetQuantizationParams(const TfLiteOpaqueTensor* tensor) {
  return TfLiteTensorQuantizationParams(plain(tensor));
}

TfLiteQuantization TfLiteOpaqueTensorGetQuantization(const TfLiteOpaqueTensor* tensor) {
  return is_missing(tensor) ? TfLiteQuantization{} : plain(tensor)->quantization;
}

TfLiteAllocationType TfLiteOpaqueTensorGetAllocationType(const TfLiteOpaqueTensor* tensor) {
  return is_missing(tensor) ? kTfLiteMemNone : plain(tensor)->allocation_type;
}

void TfLiteOpaqueTensorSetAllocationTypeToDynamic(TfLiteOpaqueTensor* tensor) {
  if (!is_missing(tensor)) make_dynamic(*plain(tensor));
}

void TfLiteOpaqueTensorSetNonCpuAllocation(TfLiteOpaqueTensor* tensor) {
  if (is_missing(tensor)) return;
  if (owns_data(*plain(tensor))) release_data(*plain(tensor));
  plain(tensor)->allocation_type = kTfLiteNonCpu;
}

int TfLiteOpaqueTensorIsVariable(const TfLiteOpaqueTensor* tensor) {
  return !is_missing(tensor) && plain(tensor)->is_variable;
}

TfLiteStatus TfLiteOpaqueTensorGetNumDimsSignature(const TfLiteOpaqueTensor* tensor,
                                                   int32_t* rank) {
  if (is_missing(tensor) || is_missing(rank)) return kTfLiteError;
  const TfLiteIntArray* signature = plain(tensor)->dims_signature;
  *rank = signature != nullptr ? signature->size : -1;
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueTensorGetDimSignature(const TfLiteOpaqueTensor* tensor, int32_t dim_index,
                                               int32_t* length) {
  const std::span<const int> signature = values_of(TfLiteTensorGetDimsSignature(plain(tensor)));
  if (is_missing(length) || dim_index < 0 || dim_index >= std::ssize(signature))
    return kTfLiteError;
  *length = signature[dim_index];
  return kTfLiteOk;
}

TfLiteAllocationStrategy TfLiteOpaqueTensorGetAllocationStrategy(const TfLiteOpaqueTensor* tensor) {
  return TfLiteTensorGetAllocationStrategy(plain(tensor));
}

TfLiteRunStability TfLiteOpaqueTensorGetBufferAddressStability(const TfLiteOpaqueTensor* tensor) {
  return TfLiteTensorGetBufferAddressStability(plain(tensor));
}

TfLiteRunStability TfLiteOpaqueTensorGetDataStability(const TfLiteOpaqueTensor* tensor) {
  return TfLiteTensorGetDataStability(plain(tensor));
}

TfLiteRunStep TfLiteOpaqueTensorGetDataKnownStep(const TfLiteOpaqueTensor* tensor) {
  return TfLiteTensorGetDataKnownStep(plain(tensor));
}

TfLiteRunStep TfLiteOpaqueTensorGetShapeKnownStep(const TfLiteOpaqueTensor* tensor) {
  return TfLiteTensorGetShapeKnownStep(plain(tensor));
}

int TfLiteOpaqueNodeNumberOfInputs(const TfLiteOpaqueNode* node) {
  return plain(node)->inputs->size;
}

int TfLiteOpaqueNodeNumberOfOutputs(const TfLiteOpaqueNode* node) {
  return plain(node)->outputs->size;
}

const TfLiteOpaqueTensor* TfLiteOpaqueNodeGetInput(const TfLiteOpaqueContext* context,
                                                   const TfLiteOpaqueNode* node, int index) {
  return TfLiteOpaqueContextGetOpaqueTensor(context, index_at(plain(node)->inputs, index));
}

TfLiteOpaqueTensor* TfLiteOpaqueNodeGetOutput(TfLiteOpaqueContext* context,
                                              const TfLiteOpaqueNode* node, int index) {
  return TfLiteOpaqueContextGetOpaqueTensor(context, index_at(plain(node)->outputs, index));
}

void* TfLiteOpaqueNodeGetUserData(const TfLiteOpaqueNode* node) { return plain(node)->user_data; }

void* TfLiteOpaqueNodeGetBuiltinData(const TfLiteOpaqueNode* node) {
  return plain(node)->builtin_data;
}

TfLiteStatus TfLiteOpaqueNodeGetCustomInitialData(const TfLiteOpaqueNode* node, const void** data,
                                                  int* size) {
  *data = plain(node)->custom_initial_data;
  *size = plain(node)->custom_initial_data_size;
  return kTfLiteOk;
}

TfLiteStatus TfLiteOpaqueNodeInputs(const TfLiteOpaqueNode* node, const int** indices, int* count) {
  return show(plain(node)->inputs, indices, count);
}

TfLiteStatus TfLiteOpaqueNodeOutputs(const TfLiteOpaqueNode* node, const int** indices,
                                     int* count) {
  return show(plain(node)->outputs, indices, count);
}

TfLiteStatus TfLiteOpaqueNodeTemporaries(const TfLiteOpaqueNode* node, const int** indices,
                                         int* count) {
  return show(plain(node)->temporaries, indices, count);
}

TfLiteStatus TfLiteOpaqueNodeSetTemporaries(TfLiteOpaqueNode* node, const int* indices, int count) {
  TfLiteIntArray* array = TfLiteIntArrayCreate(count);
  if (array == nullptr) return kTfLiteError;
  std::copy_n(indices, count, array->data);
  std::free(std::exchange(plain(node)->temporaries, array));
  return kTfLiteOk;
}

int TfLiteOpaqueNodeGetInputTensorIndex(const TfLiteOpaqueNode* node, int position) {
  return index_at(plain(node)->inputs, position);
}

int TfLiteOpaqueNodeGetOutputTensorIndex(const TfLiteOpaqueNode* node, int position) {
  return index_at(plain(node)->outputs, position);
}

void* TfLiteKernelInitFailed() { return kernel_init_failed(); }
