// SPDX-License-Identifier: Apache-2.0

// The two entry points of liblinnet_delegate.so, and the callbacks that the host reaches from them.
#include "runtime/abi/arrays.h"
#include "runtime/base/float_mode.h"
#include "runtime/base/log.h"
#include "runtime/tflite/abi/own_delegate.h"
#include "runtime/tflite/delegate/claims.h"
#include "runtime/tflite/delegate/kernel.h"
#include "tensorflow/lite/builtin_ops.h"

namespace linnet::tflite {
namespace {

// The host calls each kernel's `init` from within our `Prepare`, and passes it nothing of ours.
thread_local const HostGraph* graph_being_claimed = nullptr;

template <typename Function>
TfLiteStatus run_for_host(TfLiteContext* context, const Function& function) {
  const DefaultFloatMode mode;
  const Status status = without_exceptions(function);
  if (status.ok()) [[likely]]
    return kTfLiteOk;
  context->ReportError(context, "Linnet: %s", status.message().c_str());
  return kTfLiteError;
}

void* create_kernel(TfLiteContext* context, const char* buffer, size_t /*length*/) {
  Kernel* kernel = nullptr;
  run_for_host(context, [&]() -> Status {
    LINNET_CHECK(graph_being_claimed != nullptr, "the host creates a kernel outside our Prepare");
    kernel =
        new Kernel(*graph_being_claimed, *reinterpret_cast<const TfLiteDelegateParams*>(buffer));
    return {};
  });
  return kernel;
}

template <Status (Kernel::*kMethod)(TfLiteContext&)>
TfLiteStatus call_kernel(TfLiteContext* context, TfLiteNode* node) {
  auto* kernel = static_cast<Kernel*>(node->user_data);
  if (kernel == nullptr) return kTfLiteError;
  return run_for_host(context, [&] { return (kernel->*kMethod)(*context); });
}

Status claim_nodes(TfLiteContext& context, TfLiteDelegate& delegate) {
  LINNET_ASSIGN(const CompileOptions options, options_for(context, delegate));
  LINNET_ASSIGN(const HostGraph host, HostGraph::read(context));
  const Malloced<TfLiteIntArray> nodes = make_array(choose_nodes(host, options));
  const TfLiteRegistration registration{
      .init = create_kernel,
      .free = [](TfLiteContext*, void* kernel) { delete static_cast<Kernel*>(kernel); },
      .prepare = call_kernel<&Kernel::prepare>,
      .invoke = call_kernel<&Kernel::invoke>,
      .builtin_code = kTfLiteBuiltinDelegate,
      .custom_name = "Linnet",
      .version = 1};
  graph_being_claimed = &host;
  const TfLiteStatus status =
      context.ReplaceNodeSubsetsWithDelegateKernels(&context, registration, nodes.get(), &delegate);
  graph_being_claimed = nullptr;
  LINNET_CHECK(status == kTfLiteOk, "the host does not hand over the claimed nodes");
  return {};
}

TfLiteStatus prepare_delegate(TfLiteContext* context, TfLiteDelegate* delegate) {
  return run_for_host(context, [&] { return claim_nodes(*context, *delegate); });
}

Result<TfLiteDelegate*> create_delegate(const char* const* keys, const char* const* values,
                                        size_t count) {
  std::vector<DelegateOption> options;
  for (size_t i = 0; i < count; ++i) {
    LINNET_CHECK(keys != nullptr && values != nullptr && keys[i] != nullptr && values[i] != nullptr,
                 "delegate option ", i, " is NULL");
    options.push_back({keys[i], values[i]});
  }
  auto delegate = std::make_unique<OwnDelegate>(options, prepare_delegate);
  // A mistyped option or setting fails here, where the program is looking for it.
  LINNET_TRY(options_for({.recommended_num_threads = -1}, *delegate).status());
  return delegate.release();
}

}  // namespace
}  // namespace linnet::tflite

extern "C" {

TFL_CAPI_EXPORT TfLiteDelegate* tflite_plugin_create_delegate(const char* const* keys,
                                                              const char* const* values,
                                                              size_t count,
                                                              void (*report_error)(const char*)) {
  using namespace linnet;
  const DefaultFloatMode mode;
  const Result<TfLiteDelegate*> delegate =
      without_exceptions([&] { return tflite::create_delegate(keys, values, count); });
  if (delegate.ok()) return *delegate;
  const std::string& message = delegate.status().message();
  if (report_error != nullptr) {
    report_error(message.c_str());
  } else {
    log(LogLevel::kError, message);
  }
  return nullptr;
}

TFL_CAPI_EXPORT void tflite_plugin_destroy_delegate(TfLiteDelegate* delegate) {
  delete static_cast<linnet::tflite::OwnDelegate*>(delegate);
}

}  // extern "C"
