// SPDX-License-Identifier: Apache-2.0

// The release of TFLite whose interface these headers follow.
#ifndef TENSORFLOW_LITE_VERSION_H_
#define TENSORFLOW_LITE_VERSION_H_

#define TFLITE_SCHEMA_VERSION (3)
#define TFLITE_VERSION_STRING "2.19.1"

#endif  // TENSORFLOW_LITE_VERSION_H_
