// SPDX-License-Identifier: Apache-2.0

// The TfLiteType of each C++ type.
#ifndef TENSORFLOW_LITE_TYPE_TO_TFLITETYPE_H_
#define TENSORFLOW_LITE_TYPE_TO_TFLITETYPE_H_

#include <complex>
#include <string>

#include "tensorflow/lite/c/common.h"

namespace tflite {

template <typename T>
constexpr TfLiteType typeToTfLiteType() {
  return kTfLiteNoType;
}

#define TFL_TYPE(cpp_type, code)                      \
  template <>                                         \
  constexpr TfLiteType typeToTfLiteType<cpp_type>() { \
    return code;                                      \
  }
TFL_TYPE(bool, kTfLiteBool)
TFL_TYPE(int8_t, kTfLiteInt8)
TFL_TYPE(uint8_t, kTfLiteUInt8)
TFL_TYPE(int16_t, kTfLiteInt16)
TFL_TYPE(uint16_t, kTfLiteUInt16)
TFL_TYPE(int32_t, kTfLiteInt32)
TFL_TYPE(uint32_t, kTfLiteUInt32)
TFL_TYPE(int64_t, kTfLiteInt64)
TFL_TYPE(uint64_t, kTfLiteUInt64)
TFL_TYPE(float, kTfLiteFloat32)
TFL_TYPE(double, kTfLiteFloat64)
TFL_TYPE(TfLiteFloat16, kTfLiteFloat16)
TFL_TYPE(TfLiteBFloat16, kTfLiteBFloat16)
TFL_TYPE(std::complex<float>, kTfLiteComplex64)
TFL_TYPE(std::complex<double>, kTfLiteComplex128)
TFL_TYPE(std::string, kTfLiteString)
#undef TFL_TYPE

}  // namespace tflite

#endif  // TENSORFLOW_LITE_TYPE_TO_TFLITETYPE_H_
