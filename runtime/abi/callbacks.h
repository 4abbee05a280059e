// SPDX-License-Identifier: Apache-2.0

// Calls into third-party kernels and delegates. Each callback has two forms: that of TFLite's plain
// C API, and that of its opaque API.
#pragma once

#include "tensorflow/lite/builtin_ops.h"
#include "tensorflow/lite/c/common.h"

namespace linnet::tflite {

// Each opaque handle is a pointer to the plain structure.
inline TfLiteOpaqueContext* opaque(TfLiteContext* context) {
  return reinterpret_cast<TfLiteOpaqueContext*>(context);
}
inline TfLiteOpaqueNode* opaque(TfLiteNode* node) {
  return reinterpret_cast<TfLiteOpaqueNode*>(node);
}
inline TfLiteOpaqueTensor* opaque(TfLiteTensor* tensor) {
  return reinterpret_cast<TfLiteOpaqueTensor*>(tensor);
}
inline TfLiteContext* plain(const TfLiteOpaqueContext* context) {
  return reinterpret_cast<TfLiteContext*>(const_cast<TfLiteOpaqueContext*>(context));
}
inline TfLiteNode* plain(const TfLiteOpaqueNode* node) {
  return reinterpret_cast<TfLiteNode*>(const_cast<TfLiteOpaqueNode*>(node));
}
inline TfLiteTensor* plain(const TfLiteOpaqueTensor* tensor) {
  return reinterpret_cast<TfLiteTensor*>(const_cast<TfLiteOpaqueTensor*>(tensor));
}

// A TfLiteOperator's callback, in the forms without and with user data. The latter wins.
template <typename Return, typename... Arguments>
struct OpaqueCallback {
  Return (*plain)(TfLiteOpaqueContext*, Arguments...) = nullptr;
  Return (*with_data)(void*, TfLiteOpaqueContext*, Arguments...) = nullptr;

  bool is_set() const { return plain != nullptr || with_data != nullptr; }
  Return operator()(void* user_data, TfLiteContext* context, Arguments... arguments) const {
    return with_data != nullptr ? with_data(user_data, opaque(context), arguments...)
                                : plain(opaque(context), arguments...);
  }
};

inline void* kernel_init_failed() { return reinterpret_cast<void*>(intptr_t{-1}); }

inline bool has_kernel(const TfLiteRegistration& registration) {
  return registration.init != nullptr || registration.free != nullptr ||
         registration.prepare != nullptr || registration.invoke != nullptr ||
         registration.registration_external != nullptr;
}

// Copies the callbacks from any version of TfLiteRegistration. Programs built against older TFLite
// headers lack the later members or leave them uninitialised, so `registration_external` is read
// only if there is no plain callback.
template <typename Registration>
TfLiteRegistration kernel_of(const Registration& given) {
  TfLiteRegistration kernel{given.init, given.free, given.prepare, given.invoke};
  if constexpr (requires { given.registration_external; }) {
    if (!has_kernel(kernel)) kernel.registration_external = given.registration_external;
  }
  return kernel;
}

// These call a registration's callback, if it has one. A missing `invoke` is an error.
void* call_init(const TfLiteRegistration& kernel, TfLiteContext* context, const void* buffer,
                size_t length);
void call_free(const TfLiteRegistration& kernel, TfLiteContext* context, void* data);
TfLiteStatus call_prepare(const TfLiteRegistration& kernel, TfLiteContext* context,
                          TfLiteNode* node);
TfLiteStatus call_invoke(const TfLiteRegistration& kernel, TfLiteContext* context,
                         TfLiteNode* node);

// Null for a plain delegate.
inline const TfLiteOpaqueDelegateBuilder* builder_of(const TfLiteDelegate& delegate) {
  return delegate.Prepare == nullptr ? delegate.opaque_delegate_builder : nullptr;
}
inline bool has_flag(const TfLiteDelegate& delegate, TfLiteDelegateFlags flag) {
  const TfLiteOpaqueDelegateBuilder* builder = builder_of(delegate);
  return ((builder != nullptr ? builder->flags : delegate.flags) & flag) != 0;
}
inline bool needs_static_shapes(const TfLiteDelegate& delegate) {
  return !has_flag(delegate, kTfLiteDelegateFlagsAllowDynamicTensors);
}

// A delegate that lacks the callback fails.
TfLiteStatus call_prepare(TfLiteDelegate& delegate, TfLiteContext* context);
// These two go to the tensor's delegate, if it has a buffer handle.
TfLiteStatus copy_from_buffer_handle(TfLiteTensor& tensor, TfLiteContext* context);
void free_buffer_handle(TfLiteTensor& tensor, TfLiteContext* context);

}  // namespace linnet::tflite

struct TfLiteOperator {
  TfLiteBuiltinOperator code;
  const char* custom_name;
  int version;
  void* user_data = nullptr;
  linnet::tflite::OpaqueCallback<void*, const char*, size_t> init = {};
  linnet::tflite::OpaqueCallback<void, void*> free = {};
  linnet::tflite::OpaqueCallback<TfLiteStatus, TfLiteOpaqueNode*> prepare = {};
  linnet::tflite::OpaqueCallback<TfLiteStatus, TfLiteOpaqueNode*> invoke = {};
};
