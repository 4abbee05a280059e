// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/interpreter/string_tensors.h"

#include "runtime/abi/arrays.h"
#include "runtime/tflite/interpreter/describe.h"

namespace linnet::tflite {

Status write_strings(const StringPool& pool, const Value& value, TfLiteTensor& tensor) {
  if (!has_shape(tensor, value.shape)) set_shape(tensor, value.shape);
  return fill_strings(tensor, value.shape.elements(),
                      [&](int64_t i) { return pool[static_cast<const int32_t*>(value.data)[i]]; });
}

[[gnu::hot]] Status read_strings(const TfLiteTensor& tensor, StringPool& pool,
                                 std::vector<int32_t>& indices, Value& value) {
  const int64_t count = value.shape.elements();
  LINNET_ASSIGN(const void* data, data_of(tensor));
  indices.reserve(1);  // Null data would mean that it is omitted.
  if (data == nullptr) {
    indices.assign(count, 0);
  } else if (const Status status = pool.intern(data, tensor.bytes, count, indices); !status.ok()) {
    return status.within(cat("tensor '", tensor.name, "'"));
  }
  value.data = indices.data();
  return {};
}

}  // namespace linnet::tflite
