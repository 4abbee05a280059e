// SPDX-License-Identifier: Apache-2.0

// The C functions for an interpreter's options.
#include "runtime/tflite/c_api/handles.h"

using namespace linnet;
using namespace linnet::tflite;

namespace {

// Most setters return void, so a failure is stored and makes TfLiteInterpreterCreate fail.
template <typename Change>
void change(TfLiteInterpreterOptions* options, const Change& apply,
            const char* caller = __builtin_FUNCTION()) {
  if (is_missing(options, caller)) return;
  if (Status status = without_exceptions(apply); !status.ok()) options->failure = std::move(status);
}

void add_registration(TfLiteInterpreterOptions* options, int32_t code, const char* name,
                      const TfLiteRegistration* registration, int32_t min_version,
                      int32_t max_version, const char* caller = __builtin_FUNCTION()) {
  const auto add = [&]() -> Status {
    LINNET_CHECK(registration != nullptr && name != nullptr, caller, " was given NULL");
    options->registry.add(code, name, kernel_of(*registration), min_version, max_version);
    return {};
  };
  change(options, add, caller);
}

template <typename Found, typename Code>
auto resolver_of(const Found* (*find_builtin)(void*, Code, int),
                 const Found* (*find_custom)(void*, const char*, int), void* user_data) {
  return [=](const SourceOperator& op) -> std::optional<TfLiteRegistration> {
    const Found* found = nullptr;
    if (op.code != kTfLiteBuiltinCustom && find_builtin != nullptr) {
      found = find_builtin(user_data, static_cast<Code>(op.code), op.version);
    } else if (!op.custom_name.empty() && find_custom != nullptr) {
      found = find_custom(user_data, op.custom_name.data(), op.version);
    }
    if (found == nullptr) return std::nullopt;
    if constexpr (std::is_same_v<Found, TfLiteOperator>) {
      return TfLiteRegistration{.registration_external = const_cast<TfLiteOperator*>(found)};
    } else {
      return kernel_of(*found);
    }
  };
}

template <typename Resolver>
void set_resolver(TfLiteInterpreterOptions* options, const Resolver& resolver,
                  const char* caller = __builtin_FUNCTION()) {
  const auto set = [&] {
    options->registry.set_resolver(resolver);
    return Status();
  };
  change(options, set, caller);
}

}  // namespace

TfLiteInterpreterOptions* TfLiteInterpreterOptionsCreate() {
  return new (std::nothrow) TfLiteInterpreterOptions;
}

TfLiteInterpreterOptions* TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions* from) {
  if (is_missing(from)) return nullptr;
  return from->reporter.find<TfLiteInterpreterOptions>(
      [&] { return new TfLiteInterpreterOptions(*from); });
}

void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions* options) { delete options; }

void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions* options, int32_t num_threads) {
  if (!is_missing(options)) options->threads = num_threads;
}

void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions* options,
                                              decltype(Reporter::callback) reporter,
                                              void* user_data) {
  if (!is_missing(options)) options->reporter = {reporter, user_data};
}

TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions* options,
                                                        bool enable) {
  if (is_missing(options)) return kTfLiteError;
  options->can_cancel = enable;
  return kTfLiteOk;
}

void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions* options,
                                         TfLiteOpaqueDelegate* delegate) {
  change(options, [&] {
    options->delegates.push_back(delegate);
    return Status();
  });
}

void TfLiteInterpreterOptionsAddOperator(TfLiteInterpreterOptions* options, TfLiteOperator* op) {
  change(options, [&]() -> Status {
    LINNET_CHECK(op != nullptr, "TfLiteInterpreterOptionsAddOperator was given NULL");
    options->registry.add(op->code, op->custom_name, {.registration_external = op}, op->version,
                          op->version);
    return {};
  });
}

void TfLiteInterpreterOptionsAddBuiltinOp(TfLiteInterpreterOptions* options,
                                          TfLiteBuiltinOperator op,
                                          const TfLiteRegistration* registration,
                                          int32_t min_version, int32_t max_version) {
  add_registration(options, op, "", registration, min_version, max_version);
}

void TfLiteInterpreterOptionsAddCustomOp(TfLiteInterpreterOptions* options, const char* name,
                                         const TfLiteRegistration* registration,
                                         int32_t min_version, int32_t max_version) {
  add_registration(options, kTfLiteBuiltinCustom, name, registration, min_version, max_version);
}

void TfLiteInterpreterOptionsSetUseNNAPI(TfLiteInterpreterOptions* /*options*/, bool /*enable*/) {}

void TfLiteInterpreterOptionsSetOpResolver(
    TfLiteInterpreterOptions* options,
    const TfLiteRegistration* (*find_builtin)(void*, TfLiteBuiltinOperator, int),
    const TfLiteRegistration* (*find_custom)(void*, const char*, int), void* user_data) {
  set_resolver(options, resolver_of(find_builtin, find_custom, user_data));
}

void TfLiteInterpreterOptionsSetOpResolverV1(
    TfLiteInterpreterOptions* options,
    const TfLiteRegistration_V1* (*find_builtin)(void*, TfLiteBuiltinOperator, int),
    const TfLiteRegistration_V1* (*find_custom)(void*, const char*, int), void* user_data) {
  set_resolver(options, resolver_of(find_builtin, find_custom, user_data));
}

void TfLiteInterpreterOptionsSetOpResolverV2(
    TfLiteInterpreterOptions* options,
    const TfLiteRegistration_V2* (*find_builtin)(void*, TfLiteBuiltinOperator, int),
    const TfLiteRegistration_V2* (*find_custom)(void*, const char*, int), void* user_data) {
  set_resolver(options, resolver_of(find_builtin, find_custom, user_data));
}

void TfLiteInterpreterOptionsSetOpResolverV3(
    TfLiteInterpreterOptions* options,
    const TfLiteRegistration_V3* (*find_builtin)(void*, TfLiteBuiltinOperator, int),
    const TfLiteRegistration_V3* (*find_custom)(void*, const char*, int), void* user_data) {
  set_resolver(options, resolver_of(find_builtin, find_custom, user_data));
}

void TfLiteInterpreterOptionsSetOpResolverExternal(
    TfLiteInterpreterOptions* options, const TfLiteOperator* (*find_builtin)(void*, int, int),
    const TfLiteOperator* (*find_custom)(void*, const char*, int), void* user_data) {
  set_resolver(options, resolver_of(find_builtin, find_custom, user_data));
}

void TfLiteInterpreterOptionsSetOpResolverExternalWithFallback(
    TfLiteInterpreterOptions* options,
    const TfLiteOperator* (*find_builtin_operator)(void*, int, int),
    const TfLiteOperator* (*find_custom_operator)(void*, const char*, int),
    const TfLiteRegistration* (*find_builtin)(void*, TfLiteBuiltinOperator, int),
    const TfLiteRegistration* (*find_custom)(void*, const char*, int), void* user_data) {
  const auto first = resolver_of(find_builtin_operator, find_custom_operator, user_data);
  const auto second = resolver_of(find_builtin, find_custom, user_data);
  set_resolver(options, [=](const SourceOperator& op) {
    const std::optional<TfLiteRegistration> found = first(op);
    return found ? found : second(op);
  });
}

void TfLiteInterpreterOptionsSetEnableDelegateFallback(TfLiteInterpreterOptions* options,
                                                       bool enable) {
  if (!is_missing(options)) options->falls_back = enable;
}

void TfLiteInterpreterOptionsSetTelemetryProfiler(TfLiteInterpreterOptions* options,
                                                  TfLiteTelemetryProfilerStruct* profiler) {
  if (!is_missing(options)) options->profiler = profiler;
}

void TfLiteLinnetInterpreterOptionsSetPreserveAllTensors(TfLiteInterpreterOptions* options,
                                                         bool preserve) {
  if (!is_missing(options)) options->preserves_all_tensors = preserve;
}
