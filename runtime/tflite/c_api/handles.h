// SPDX-License-Identifier: Apache-2.0

// What the C API's opaque handles point to.
#pragma once

#include "runtime/tflite/interpreter/interpreter.h"
#include "tensorflow/lite/c/c_api_linnet.h"

struct TfLiteModel {
  std::shared_ptr<const linnet::tflite::SourceModel> source;
};

struct TfLiteInterpreter {
  // Mutable, since some C functions that change the interpreter take a pointer to const.
  mutable linnet::tflite::Interpreter impl;
};

struct TfLiteSignatureRunner {
  linnet::tflite::Interpreter& interpreter;
  linnet::tflite::EntryPoint& entry;
  const linnet::tflite::Signature& signature;
};

namespace linnet::tflite {

// Bounds-checks an index from the caller. `what` names the element in the message, e.g. "input".
template <typename Range>
auto element_at(const Range& range, int32_t index, const char* what)
    -> Result<decltype(&range[0])> {
  LINNET_CHECK(index >= 0 && index < std::ssize(range), "there is no ", what, " ", index,
               "; the count is ", range.size());
  return &range[index];
}

inline Result<std::span<const int>> dims_argument(const int* dims, int32_t rank) {
  LINNET_CHECK(rank >= 0, "the new shape has rank ", rank);
  LINNET_CHECK(rank == 0 || dims != nullptr, "the new shape is NULL");
  return std::span(dims, static_cast<size_t>(rank));
}

inline Status check_custom_allocation(const TfLiteCustomAllocation* allocation, int64_t flags) {
  LINNET_CHECK(allocation != nullptr, "the custom allocation is NULL");
  LINNET_CHECK((flags & kTfLiteCustomAllocationFlagsSkipAlignCheck) != 0 ||
                   reinterpret_cast<uintptr_t>(allocation->data) % kBufferAlignment == 0,
               "the custom allocation is not aligned to ", kBufferAlignment, " bytes");
  return {};
}

}  // namespace linnet::tflite
