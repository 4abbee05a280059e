// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/tflite/import/source.h"
#include "tensorflow/lite/c/common.h"

namespace linnet::tflite {

// Fills in a new tensor as the file declares it. Only a constant gets data, which may still be in
// its file: see `data_of`.
void describe(TfLiteTensor& tensor, const SourceTensor& source);

// An address for these bytes that stays safe to read if the model's file changes. A large constant
// is copied from the file on first use.
Result<const void*> resident(const void* data, size_t bytes);

inline Result<void*> data_of(const TfLiteTensor& tensor) {
  if (tensor.allocation_type != kTfLiteMmapRo) return tensor.data.data;
  LINNET_ASSIGN(const void* data, resident(tensor.data.data, tensor.bytes));
  return const_cast<void*>(data);
}

}  // namespace linnet::tflite
