#include "runtime/tflite/c_api/string_tensors.h"

#include "runtime/tflite/c_api/describe.h"
#include "runtime/tflite/c_api/reporter.h"
#include "tensorflow/lite/c/c_api_opaque.h"

namespace linnet::tflite {
namespace {

Result<PackedStrings> strings_of(const TfLiteOpaqueTensor* opaque) {
  const auto* tensor = reinterpret_cast<const TfLiteTensor*>(opaque);
  LINNET_CHECK(tensor != nullptr && tensor->type == kTfLiteString, "the tensor holds no strings");
  LINNET_ASSIGN(const void* data, data_of(*tensor));
  return PackedStrings::read(data, tensor->bytes);
}

}  // namespace

Status write_strings(const StringPool& pool, const Value& value, TfLiteTensor& tensor) {
  if (!has_shape(tensor, value.shape)) set_shape(tensor, value.shape);
  return fill_strings(tensor, value.shape.elements(),
                      [&](int64_t i) { return pool[static_cast<const int32_t*>(value.data)[i]]; });
}

Status read_strings(const TfLiteTensor& tensor, StringPool& pool, std::vector<int32_t>& indices,
                    Value& value) {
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

using namespace linnet;
using namespace linnet::tflite;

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
    // They may lie in the tensor itself.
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
