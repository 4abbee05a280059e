// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/delegate/late_params.h"

#include <malloc.h>

#include <cstring>

namespace linnet::tflite {
namespace {

// Reads a member, or gives 0 if the host's struct is too small to have it. TFLite allocates these
// structs with malloc.
template <typename Integer>
Integer peek(const SourceOperator& op, size_t offset) {
  Integer value = 0;
  if (malloc_usable_size(const_cast<void*>(op.params)) >= offset + sizeof value) {
    std::memcpy(&value, static_cast<const std::byte*>(op.params) + offset, sizeof value);
  }
  return value;
}

// Names a late member that may be set, or gives null. An invalid value counts as heap garbage.
const char* doubtful_option(const SourceOperator& op) {
  switch (op.code) {
    case kTfLiteBuiltinTransposeConv: {
      const auto activation = peek<int32_t>(op, offsetof(TfLiteTransposeConvParams, activation));
      const bool is_set = activation > kTfLiteActNone && activation <= kTfLiteActSigmoid;
      return is_set && !op.has_params_of(4) ? "a fused activation" : nullptr;
    }
    case kTfLiteBuiltinStridedSlice: {
      const bool is_set = peek<uint8_t>(op, offsetof(TfLiteStridedSliceParams, offset)) == 1;
      return is_set && !op.has_params_of(8) ? "`offset`" : nullptr;
    }
    case kTfLiteBuiltinFullyConnected: {
      const bool is_set =
          peek<uintptr_t>(op, offsetof(TfLiteFullyConnectedParams, quant_spec)) != 0 &&
          peek<int32_t>(op, offsetof(TfLiteFullyConnectedParams, quant_spec_size)) > 0;
      return is_set ? "a `quant_spec`" : nullptr;
    }
    default:
      return nullptr;
  }
}

}  // namespace

Status check_late_params(const SourceOperator& op) {
  const char* option = doubtful_option(op);
  if (option == nullptr) return {};
  return unsupported("it may have ", option, ", which its version ", op.version, " does not prove");
}

}  // namespace linnet::tflite
