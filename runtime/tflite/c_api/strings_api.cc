// SPDX-License-Identifier: Apache-2.0

// The C functions for string tensors.
#include "runtime/tflite/interpreter/describe.h"
#include "runtime/tflite/interpreter/reporter.h"
#include "runtime/tflite/interpreter/string_tensors.h"
#include "tensorflow/lite/c/c_api_opaque.h"

using namespace linnet;
using namespace linnet::tflite;

namespace {

Result<PackedStrings> strings_of(const TfLiteOpaqueTensor* opaque) {
  const auto* tensor = reinterpret_cast<const TfLiteTensor*>(opaque);
  LINNET_CHECK(tensor != nullptr && tensor->type == kTfLiteString, "the tensor holds no strings");
  LINNET_ASSIGN(const void* data, data_of(*tensor));
  return PackedStrings::read(data, tensor->bytes);
}

}  // namespace

int TfLiteOpaqueTensorGetStringCount(const TfLiteOpaqueTensor* tensor) {
  const Result<PackedStrings> strings = without_exceptions([&] { return strings_of(tensor); });
  return strings.ok() ? strings->size() : 0;
}

TfLiteStatus TfLiteOpaqueTensorGetString(const TfLiteOpaqueTensor* tensor, int index,
                                         const char** str, int* len) {
  return Reporter().run([&]() -> Status {
    LINNET_CHECK(str != nullptr && len != nullptr, "a place for the string is NULL");
    LINNET_ASSIGN(const PackedStrings strings, strings_of(tensor));
    LINNET_ASSIGN(const std::string_view text, strings.at(index));
    *str = text.data();
    *len = static_cast<int>(text.size());
    return {};
  });
}

TfLiteStatus TfLiteOpaqueTensorWriteStrings(TfLiteOpaqueTensor* tensor,
                                            const char* const* str_array, int str_array_len,
                                            const int* str_n_len) {
  return Reporter().run([&]() -> Status {
    LINNET_CHECK(
        tensor != nullptr && (str_array_len == 0 ||
                              (str_array_len > 0 && str_array != nullptr && str_n_len != nullptr)),
        "the tensor or the strings are missing");
    // Copied first, since the strings may point into the tensor itself.
    std::vector<std::string> copies;
    for (int i = 0; i < str_array_len; ++i) {
      LINNET_CHECK(str_n_len[i] == 0 || (str_n_len[i] > 0 && str_array[i] != nullptr), "string ", i,
                   " is missing");
      copies.emplace_back(str_array[i], str_array[i] + str_n_len[i]);
    }
    TfLiteTensor& plain = *reinterpret_cast<TfLiteTensor*>(tensor);
    LINNET_TRY(fill_strings(plain, str_array_len,
                            [&](int64_t i) -> std::string_view { return copies[i]; }));
    set_shape(plain, {str_array_len});
    return {};
  });
}

TfLiteStatus TfLiteOpaqueTensorWriteString(TfLiteOpaqueTensor* tensor, const char* str, int len) {
  return TfLiteOpaqueTensorWriteStrings(tensor, &str, 1, &len);
}
