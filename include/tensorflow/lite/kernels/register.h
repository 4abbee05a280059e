// SPDX-License-Identifier: Apache-2.0

// Linnet's own operators, all together or one by one.
#ifndef TENSORFLOW_LITE_KERNELS_REGISTER_H_
#define TENSORFLOW_LITE_KERNELS_REGISTER_H_

#include "tensorflow/lite/model.h"
#include "tensorflow/lite/op_resolver.h"

namespace tflite {
namespace ops {
namespace builtin {

class BuiltinOpResolver : public MutableOpResolver {
 public:
  BuiltinOpResolver() { has_own_kernels_ = true; }
};

// Linnet has no default delegates, so these are all alike.
class BuiltinOpResolverWithoutDefaultDelegates : public BuiltinOpResolver {};
class BuiltinOpResolverWithXNNPACK : public BuiltinOpResolver {};

#define TFL_REGISTER(name)                       \
  inline TfLiteRegistration* Register_##name() { \
    static TfLiteRegistration own;               \
    return &own;                                 \
  }
TFL_BUILTIN_OPERATORS(TFL_REGISTER)

}  // namespace builtin

namespace custom {

TFL_REGISTER(AUDIO_SPECTROGRAM)
TFL_REGISTER(DETECTION_POSTPROCESS)
TFL_REGISTER(MFCC)
#undef TFL_REGISTER

}  // namespace custom
}  // namespace ops
}  // namespace tflite

#endif  // TENSORFLOW_LITE_KERNELS_REGISTER_H_
