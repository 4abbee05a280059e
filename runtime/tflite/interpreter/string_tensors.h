// SPDX-License-Identifier: Apache-2.0

// Converts between a TfLiteTensor's packed strings and the graph's indices into the string pool.
#pragma once

#include "runtime/abi/tensors.h"
#include "runtime/graph/graph.h"
#include "runtime/tflite/import/string_pool.h"

namespace linnet::tflite {

// Gives a string tensor new contents, in memory of its own. See PackedStrings::write.
template <typename StringAt>
Status fill_strings(TfLiteTensor& tensor, int64_t count, const StringAt& string_at) {
  LINNET_CHECK(tensor.type == kTfLiteString && tensor.allocation_type == kTfLiteDynamic, "tensor '",
               tensor.name, "' cannot be given strings");
  LINNET_ASSIGN(const size_t bytes, PackedStrings::bytes_for(count, string_at));
  if (!reallocate(tensor, bytes)) return Status::out_of_memory();
  PackedStrings::write(count, string_at, tensor.data.raw);
  return {};
}

// Packs the strings that `value` indexes into the tensor, and sets its shape.
Status write_strings(const StringPool& pool, const Value& value, TfLiteTensor& tensor);

// Interns a tensor's strings into `indices`, and points `value` at them. A tensor that was never
// filled holds empty strings.
Status read_strings(const TfLiteTensor& tensor, StringPool& pool, std::vector<int32_t>& indices,
                    Value& value);

}  // namespace linnet::tflite
