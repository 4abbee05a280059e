// SPDX-License-Identifier: Apache-2.0

// Reading and writing string tensors.
#ifndef TENSORFLOW_LITE_STRING_UTIL_H_
#define TENSORFLOW_LITE_STRING_UTIL_H_

#include <string>
#include <vector>

#include "tensorflow/lite/c/c_api_opaque.h"

namespace tflite {

using std::string;

// It has no NUL at its end.
struct StringRef {
  const char* str;
  size_t len;
};

inline int GetStringCount(const TfLiteTensor* tensor) {
  return TfLiteOpaqueTensorGetStringCount(reinterpret_cast<const TfLiteOpaqueTensor*>(tensor));
}

inline StringRef GetString(const TfLiteTensor* tensor, int index) {
  const char* text = "";
  int length = 0;
  TfLiteOpaqueTensorGetString(reinterpret_cast<const TfLiteOpaqueTensor*>(tensor), index, &text,
                              &length);
  return {text, static_cast<size_t>(length)};
}

// Collects strings for a tensor.
class DynamicBuffer {
 public:
  TfLiteStatus AddString(const char* text, size_t length) {
    if (length > INT32_MAX) return kTfLiteError;
    strings_.emplace_back(text, text + length);
    return kTfLiteOk;
  }
  TfLiteStatus AddString(const StringRef& text) { return AddString(text.str, text.len); }

  void WriteToTensorAsVector(TfLiteTensor* tensor) const {
    std::vector<const char*> texts;
    std::vector<int> lengths;
    for (const std::string& text : strings_) {
      texts.push_back(text.data());
      lengths.push_back(static_cast<int>(text.size()));
    }
    TfLiteOpaqueTensorWriteStrings(reinterpret_cast<TfLiteOpaqueTensor*>(tensor), texts.data(),
                                   static_cast<int>(texts.size()), lengths.data());
  }
  // The tensor takes ownership of `shape`. Null keeps the shape that it has.
  void WriteToTensor(TfLiteTensor* tensor, TfLiteIntArray* shape) const {
    if (shape == nullptr) shape = TfLiteIntArrayCopy(tensor->dims);
    WriteToTensorAsVector(tensor);
    if (shape == nullptr) return;
    TfLiteIntArrayFree(tensor->dims);
    tensor->dims = shape;
  }

 private:
  std::vector<std::string> strings_;
};

}  // namespace tflite

#endif  // TENSORFLOW_LITE_STRING_UTIL_H_
