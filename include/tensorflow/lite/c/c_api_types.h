// SPDX-License-Identifier: Apache-2.0

// Types that every part of the TFLite C API shares. Values and layouts are those of Google's
// library, so that a program built against either one runs with the other.
#ifndef TENSORFLOW_LITE_C_C_API_TYPES_H_
#define TENSORFLOW_LITE_C_C_API_TYPES_H_

#include <stdint.h>

#define TFL_CAPI_EXPORT __attribute__((visibility("default")))

// C lets an enumeration hold any int, and hosts newer than this header pass such values. C++ allows
// that only when the underlying type is spelled out.
#ifdef __cplusplus
#define TFL_OPEN_ENUM : int
#else
#define TFL_OPEN_ENUM
#endif

// Anything but kTfLiteOk is a failure.
typedef enum TfLiteStatus TFL_OPEN_ENUM {
  kTfLiteOk = 0,
  kTfLiteError = 1,
  kTfLiteDelegateError = 2,
  kTfLiteApplicationError = 3,
  kTfLiteDelegateDataNotFound = 4,
  kTfLiteDelegateDataWriteError = 5,
  kTfLiteDelegateDataReadError = 6,
  kTfLiteUnresolvedOps = 7,
  kTfLiteCancelled = 8,
  kTfLiteOutputShapeNotKnown = 9,
} TfLiteStatus;

// The type of a tensor's elements. A .tflite file numbers its types differently.
typedef enum TfLiteType TFL_OPEN_ENUM {
  kTfLiteNoType = 0,
  kTfLiteFloat32 = 1,
  kTfLiteInt32 = 2,
  kTfLiteUInt8 = 3,
  kTfLiteInt64 = 4,
  kTfLiteString = 5,
  kTfLiteBool = 6,
  kTfLiteInt16 = 7,
  kTfLiteComplex64 = 8,
  kTfLiteInt8 = 9,
  kTfLiteFloat16 = 10,
  kTfLiteFloat64 = 11,
  kTfLiteComplex128 = 12,
  kTfLiteUInt64 = 13,
  kTfLiteResource = 14,
  kTfLiteVariant = 15,
  kTfLiteUInt32 = 16,
  kTfLiteUInt16 = 17,
  kTfLiteInt4 = 18,
  kTfLiteBFloat16 = 19,
  kTfLiteInt2 = 20,
  kTfLiteUInt4 = 21,
  kTfLiteFloat8E4M3FN = 22,
  kTfLiteFloat8E5M2 = 23,
} TfLiteType;

// A stored integer q stands for scale * (q - zero_point). Both are 0 for a tensor that is not
// quantized, or that has one scale per channel.
typedef struct TfLiteQuantizationParams {
  float scale;
  int32_t zero_point;
} TfLiteQuantizationParams;

// How one dimension of a sparse tensor is stored.
typedef enum TfLiteDimensionType TFL_OPEN_ENUM {
  kTfLiteDimDense = 0,
  kTfLiteDimSparseCSR = 1,
} TfLiteDimensionType;

// Handles for the functions of c_api_opaque.h.
typedef struct TfLiteOpaqueContext TfLiteOpaqueContext;
typedef struct TfLiteOpaqueNode TfLiteOpaqueNode;
typedef struct TfLiteOpaqueTensor TfLiteOpaqueTensor;

// Defined in common.h.
typedef struct TfLiteTensor TfLiteTensor;
typedef struct TfLiteDelegate TfLiteDelegate;
typedef TfLiteDelegate TfLiteOpaqueDelegate;

// An operator that the program implements; c_api.h has its functions.
typedef struct TfLiteOperator TfLiteOperator;

#endif  // TENSORFLOW_LITE_C_C_API_TYPES_H_
