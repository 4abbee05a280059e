// SPDX-License-Identifier: Apache-2.0

#include "runtime/abi/callbacks.h"

namespace linnet::tflite {

void* call_init(const TfLiteRegistration& kernel, TfLiteContext* context, const void* buffer,
                size_t length) {
  const auto* bytes = static_cast<const char*>(buffer);
  const TfLiteOperator* op = kernel.registration_external;
  if (op != nullptr && op->init.is_set()) return op->init(op->user_data, context, bytes, length);
  return kernel.init != nullptr ? kernel.init(context, bytes, length) : nullptr;
}

void call_free(const TfLiteRegistration& kernel, TfLiteContext* context, void* data) {
  if (data == nullptr) return;
  const TfLiteOperator* op = kernel.registration_external;
  if (op != nullptr && op->free.is_set()) op->free(op->user_data, context, data);
  if (kernel.free != nullptr) kernel.free(context, data);
}

TfLiteStatus call_prepare(const TfLiteRegistration& kernel, TfLiteContext* context,
                          TfLiteNode* node) {
  const TfLiteOperator* op = kernel.registration_external;
  if (op != nullptr && op->prepare.is_set())
    return op->prepare(op->user_data, context, opaque(node));
  return kernel.prepare != nullptr ? kernel.prepare(context, node) : kTfLiteOk;
}

TfLiteStatus call_invoke(const TfLiteRegistration& kernel, TfLiteContext* context,
                         TfLiteNode* node) {
  const TfLiteOperator* op = kernel.registration_external;
  if (op != nullptr && op->invoke.is_set()) return op->invoke(op->user_data, context, opaque(node));
  return kernel.invoke != nullptr ? kernel.invoke(context, node) : kTfLiteError;
}

TfLiteStatus call_prepare(TfLiteDelegate& delegate, TfLiteContext* context) {
  if (delegate.Prepare != nullptr) return delegate.Prepare(context, &delegate);
  const TfLiteOpaqueDelegateBuilder* builder = builder_of(delegate);
  if (builder != nullptr && builder->Prepare != nullptr) {
    return builder->Prepare(opaque(context), &delegate, builder->data);
  }
  context->ReportError(context, "it has no Prepare function");
  return kTfLiteError;
}

TfLiteStatus copy_from_buffer_handle(TfLiteTensor& tensor, TfLiteContext* context) {
  TfLiteDelegate* owner = tensor.delegate;
  if (owner == nullptr || tensor.buffer_handle == kTfLiteNullBufferHandle) return kTfLiteError;
  const TfLiteOpaqueDelegateBuilder* builder = builder_of(*owner);
  if (builder != nullptr && builder->CopyFromBufferHandle != nullptr) {
    return builder->CopyFromBufferHandle(opaque(context), owner, builder->data,
                                         tensor.buffer_handle, opaque(&tensor));
  }
  if (owner->CopyFromBufferHandle == nullptr) return kTfLiteError;
  return owner->CopyFromBufferHandle(context, owner, tensor.buffer_handle, &tensor);
}

void free_buffer_handle(TfLiteTensor& tensor, TfLiteContext* context) {
  TfLiteDelegate* owner = tensor.delegate;
  if (owner == nullptr || tensor.buffer_handle == kTfLiteNullBufferHandle) return;
  const TfLiteOpaqueDelegateBuilder* builder = builder_of(*owner);
  if (builder != nullptr && builder->FreeBufferHandle != nullptr) {
    builder->FreeBufferHandle(opaque(context), owner, builder->data, &tensor.buffer_handle);
  } else if (owner->FreeBufferHandle != nullptr) {
    owner->FreeBufferHandle(context, owner, &tensor.buffer_handle);
  }
  tensor.buffer_handle = kTfLiteNullBufferHandle;
}

}  // namespace linnet::tflite
