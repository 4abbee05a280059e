// SPDX-License-Identifier: Apache-2.0

// Helpers for a program's own operators.
#ifndef TENSORFLOW_LITE_KERNELS_KERNEL_UTIL_H_
#define TENSORFLOW_LITE_KERNELS_KERNEL_UTIL_H_

#include "tensorflow/lite/c/common.h"

namespace tflite {

inline int NumInputs(const TfLiteNode* node) { return node->inputs->size; }
inline int NumOutputs(const TfLiteNode* node) { return node->outputs->size; }

// Null for a position that is out of range, or a tensor that is left out.
inline TfLiteTensor* GetTensorAt(const TfLiteContext* context, const TfLiteIntArray* indices,
                                 int position) {
  const bool exists = position >= 0 && position < indices->size && indices->data[position] >= 0;
  return exists ? &context->tensors[indices->data[position]] : nullptr;
}
inline const TfLiteTensor* GetInput(const TfLiteContext* context, const TfLiteNode* node,
                                    int position) {
  return GetTensorAt(context, node->inputs, position);
}
inline const TfLiteTensor* GetOptionalInputTensor(const TfLiteContext* context,
                                                  const TfLiteNode* node, int position) {
  return GetTensorAt(context, node->inputs, position);
}
inline TfLiteTensor* GetVariableInput(const TfLiteContext* context, const TfLiteNode* node,
                                      int position) {
  return GetTensorAt(context, node->inputs, position);
}
inline TfLiteTensor* GetOutput(const TfLiteContext* context, const TfLiteNode* node, int position) {
  return GetTensorAt(context, node->outputs, position);
}
inline TfLiteTensor* GetTemporary(const TfLiteContext* context, const TfLiteNode* node,
                                  int position) {
  return GetTensorAt(context, node->temporaries, position);
}

inline TfLiteStatus GetInputSafe(const TfLiteContext* context, const TfLiteNode* node, int position,
                                 const TfLiteTensor** tensor) {
  *tensor = GetInput(context, node, position);
  return *tensor != nullptr ? kTfLiteOk : kTfLiteError;
}
inline TfLiteStatus GetOutputSafe(const TfLiteContext* context, const TfLiteNode* node,
                                  int position, TfLiteTensor** tensor) {
  *tensor = GetOutput(context, node, position);
  return *tensor != nullptr ? kTfLiteOk : kTfLiteError;
}
inline TfLiteStatus GetTemporarySafe(const TfLiteContext* context, const TfLiteNode* node,
                                     int position, TfLiteTensor** tensor) {
  *tensor = GetTemporary(context, node, position);
  return *tensor != nullptr ? kTfLiteOk : kTfLiteError;
}

inline int NumDimensions(const TfLiteTensor* tensor) { return tensor->dims->size; }
inline int SizeOfDimension(const TfLiteTensor* tensor, int axis) {
  return tensor->dims->data[axis];
}
inline int64_t NumElements(const TfLiteIntArray* dims) {
  int64_t count = 1;
  for (int axis = 0; axis < dims->size; ++axis) count *= dims->data[axis];
  return count;
}
inline int64_t NumElements(const TfLiteTensor* tensor) { return NumElements(tensor->dims); }
inline bool HaveSameShapes(const TfLiteTensor* a, const TfLiteTensor* b) {
  return TfLiteIntArrayEqual(a->dims, b->dims) != 0;
}

inline bool IsConstantTensor(const TfLiteTensor* tensor) {
  return tensor->allocation_type == kTfLiteMmapRo;
}
inline bool IsDynamicTensor(const TfLiteTensor* tensor) {
  return tensor->allocation_type == kTfLiteDynamic;
}
inline void SetTensorToDynamic(TfLiteTensor* tensor) {
  if (IsDynamicTensor(tensor)) return;
  TfLiteTensorDataFree(tensor);
  tensor->allocation_type = kTfLiteDynamic;
}

template <typename T>
T* GetTensorData(TfLiteTensor* tensor) {
  return tensor != nullptr ? static_cast<T*>(tensor->data.data) : nullptr;
}
template <typename T>
const T* GetTensorData(const TfLiteTensor* tensor) {
  return GetTensorData<T>(const_cast<TfLiteTensor*>(tensor));
}

}  // namespace tflite

#endif  // TENSORFLOW_LITE_KERNELS_KERNEL_UTIL_H_
