// SPDX-License-Identifier: Apache-2.0

// Turns an operator's options in a file into the TfLite...Params struct that hosts hand to kernels.
#pragma once

#include <cstring>
#include <memory>

#include "runtime/base/status.h"
#include "runtime/tflite/import/schema_generated.h"
#include "runtime/tflite/import/source.h"

namespace linnet::tflite {

// kTfLiteNoType for a type that is newer than our schema.
TfLiteType to_c_type(fb::TensorType type);

// Null for a builtin that has no options. As in TFLite, options that the file omits are all zero.
// The struct may point into the file.
Result<std::shared_ptr<const void>> read_params(int32_t code, const fb::Operator& op);

// The elements of a vector of a file, in place. The verifier has checked alignment up to 4 bytes.
template <typename T>
std::span<const T> view(const flatbuffers::Vector<T>* vector) {
  static_assert(alignof(T) <= sizeof(flatbuffers::uoffset_t));
  return vector ? std::span<const T>(vector->data(), vector->size()) : std::span<const T>();
}

// Converters do not always align vectors of 64-bit integers.
inline int64_t unaligned_element(const flatbuffers::Vector<int64_t>& vector, size_t index) {
  int64_t value = 0;
  std::memcpy(&value, vector.Data() + index * sizeof value, sizeof value);
  return value;
}

inline std::string_view view(const flatbuffers::String* text) {
  return text ? std::string_view(text->c_str(), text->size()) : "";
}

}  // namespace linnet::tflite
