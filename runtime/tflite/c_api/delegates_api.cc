// SPDX-License-Identifier: Apache-2.0

// The C functions that make delegates.
#include "runtime/abi/callbacks.h"
#include "runtime/abi/plugin.h"
#include "runtime/base/immortal.h"
#include "runtime/tflite/interpreter/reporter.h"
#include "runtime/tflite/interpreter/xnnpack_request.h"
#include "tensorflow/lite/delegates/external/external_delegate.h"
#include "tensorflow/lite/delegates/nnapi/nnapi_delegate_c_api.h"
#include "tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h"

using namespace linnet;
using namespace linnet::tflite;

namespace {

TfLiteStatus claim_nothing(TfLiteContext* /*context*/, TfLiteDelegate* /*delegate*/) {
  return kTfLiteOk;
}

// The program gets the plugin's own TfLiteDelegate pointer, unwrapped, since the plugin may keep
// state behind that address. So the owning shared_ptrs are kept here. A plugin may return the same
// pointer several times.
struct LoadedPlugins {
  static LoadedPlugins& get() {
    static const Immortal<LoadedPlugins> instance;
    return instance.get();
  }

  Mutex mutex;
  std::multimap<TfLiteDelegate*, std::shared_ptr<TfLiteDelegate>> owners;
};

struct OpaqueDelegate : TfLiteDelegate {
  explicit OpaqueDelegate(const TfLiteOpaqueDelegateBuilder& given)
      : TfLiteDelegate{.opaque_delegate_builder = &builder}, builder(given) {}

  TfLiteOpaqueDelegateBuilder builder;
};

bool finalize(TfLiteXNNPackDelegateWeightsCache* handle) {
  return kTfLiteOk == Reporter().run([&]() -> Status {
    const std::shared_ptr<WeightsCache> cache = WeightsCache::find(handle);
    LINNET_CHECK(cache != nullptr, "there is no such weights cache");
    cache->finalize();
    return {};
  });
}

}  // namespace

TfLiteDelegate TfLiteDelegateCreate() { return {}; }

TfLiteOpaqueDelegate* TfLiteOpaqueDelegateCreate(const TfLiteOpaqueDelegateBuilder* builder) {
  return builder != nullptr ? new (std::nothrow) OpaqueDelegate(*builder) : nullptr;
}

void TfLiteOpaqueDelegateDelete(TfLiteOpaqueDelegate* delegate) {
  delete static_cast<OpaqueDelegate*>(delegate);
}

void* TfLiteOpaqueDelegateGetData(const TfLiteOpaqueDelegate* delegate) {
  if (delegate == nullptr) return nullptr;
  const TfLiteOpaqueDelegateBuilder* builder = builder_of(*delegate);
  return builder != nullptr ? builder->data : delegate->data_;
}

// The caller provides the memory for a returned struct, and a caller built against older TFLite
// headers provides only this much. So TfLiteXNNPackDelegateOptionsDefault is defined with this
// return type in place of the header's.
struct SmallestXnnpackOptions {
  std::byte bytes[XnnpackRequest::kLeastOptionBytes];
};
TFL_CAPI_EXPORT SmallestXnnpackOptions
default_xnnpack_options() __asm__("TfLiteXNNPackDelegateOptionsDefault");
SmallestXnnpackOptions default_xnnpack_options() { return {}; }

TfLiteDelegate* TfLiteXNNPackDelegateCreateWithThreadpool(
    const TfLiteXNNPackDelegateOptions* options, TfLiteContext* context) {
  return Reporter().find<TfLiteDelegate>([&] {
    return XnnpackRequest::create(options,
                                  context != nullptr ? context->recommended_num_threads : 0);
  });
}

TfLiteDelegate* TfLiteXNNPackDelegateCreate(const TfLiteXNNPackDelegateOptions* options) {
  return TfLiteXNNPackDelegateCreateWithThreadpool(options, nullptr);
}

void TfLiteXNNPackDelegateDelete(TfLiteDelegate* delegate) { delete XnnpackRequest::of(delegate); }

const TfLiteXNNPackDelegateOptions* TfLiteXNNPackDelegateGetOptions(TfLiteDelegate* delegate) {
  const XnnpackRequest* request = XnnpackRequest::of(delegate);
  return request != nullptr ? &request->options : nullptr;
}

int TfLiteXNNPackDelegateGetFlags(TfLiteDelegate* delegate) {
  const XnnpackRequest* request = XnnpackRequest::of(delegate);
  return request != nullptr ? static_cast<int>(request->options.flags) : 0;
}

void* TfLiteXNNPackDelegateGetThreadPool(TfLiteDelegate* /*delegate*/) { return nullptr; }

TfLiteXNNPackDelegateWeightsCache* TfLiteXNNPackDelegateWeightsCacheCreate() {
  return Reporter().find<TfLiteXNNPackDelegateWeightsCache>(WeightsCache::create);
}

TfLiteXNNPackDelegateWeightsCache* TfLiteXNNPackDelegateWeightsCacheCreateWithSize(
    size_t /*size*/) {
  return TfLiteXNNPackDelegateWeightsCacheCreate();
}

bool TfLiteXNNPackDelegateWeightsCacheFinalizeSoft(TfLiteXNNPackDelegateWeightsCache* cache) {
  return finalize(cache);
}

bool TfLiteXNNPackDelegateWeightsCacheFinalizeHard(TfLiteXNNPackDelegateWeightsCache* cache) {
  return finalize(cache);
}

void TfLiteXNNPackDelegateWeightsCacheDelete(TfLiteXNNPackDelegateWeightsCache* cache) {
  Reporter().run([&] {
    WeightsCache::destroy(cache);
    return Status();
  });
}

bool TfLiteXNNPackDelegateCanUseInMemoryWeightCacheProvider() { return true; }

const char* TfLiteXNNPackDelegateInMemoryFilePath() { return ":memory"; }

TfLiteNnapiDelegateOptions TfLiteNnapiDelegateOptionsDefault() {
  return {
      .execution_preference = -1, .disallow_nnapi_cpu = 1, .max_number_delegated_partitions = 3};
}

TfLiteDelegate* TfLiteNnapiDelegateCreate(const TfLiteNnapiDelegateOptions* options) {
  if (is_missing(options)) return nullptr;
  return Reporter().find<TfLiteDelegate>([&]() -> Result<TfLiteDelegate*> {
    std::vector<DelegateOption> settings;
    std::string devices;
    if (options->accelerator_name != nullptr) {
      LINNET_TRY(find_device(options->accelerator_name).status());
      // The CPU devices take the rest, as TFLite's own kernels would.
      devices = cat(options->accelerator_name, ",linnet-cpu,nnapi-reference");
      settings.push_back({"devices", devices.c_str()});
    }
    if (options->cache_dir != nullptr) settings.push_back({"cache_dir", options->cache_dir});
    return new OwnDelegate(settings, claim_nothing);
  });
}

void TfLiteNnapiDelegateDelete(TfLiteDelegate* delegate) {
  delete static_cast<OwnDelegate*>(delegate);
}

TfLiteExternalDelegateOptions TfLiteExternalDelegateOptionsDefault(const char* lib_path) {
  return {lib_path, 0, {}, {}, TfLiteExternalDelegateOptionsInsert};
}

TfLiteStatus TfLiteExternalDelegateOptionsInsert(TfLiteExternalDelegateOptions* options,
                                                 const char* key, const char* value) {
  if (is_missing(options) || is_missing(key) || is_missing(value)) return kTfLiteError;
  return Reporter().run([&]() -> Status {
    LINNET_CHECK(options->count >= 0 && options->count < kExternalDelegateMaxOptions,
                 "an external delegate takes at most ", kExternalDelegateMaxOptions, " options");
    options->keys[options->count] = key;
    options->values[options->count++] = value;
    return {};
  });
}

TfLiteDelegate* TfLiteExternalDelegateCreate(const TfLiteExternalDelegateOptions* options) {
  if (is_missing(options)) return nullptr;
  return Reporter().find<TfLiteDelegate>([&]() -> Result<TfLiteDelegate*> {
    LINNET_CHECK(options->count >= 0 && options->count <= kExternalDelegateMaxOptions,
                 "the external delegate has ", options->count, " options");
    const auto count = static_cast<size_t>(options->count);
    LINNET_ASSIGN(auto delegate, load_plugin(options->lib_path, std::span(options->keys, count),
                                             std::span(options->values, count)));
    const std::lock_guard lock(LoadedPlugins::get().mutex);
    return LoadedPlugins::get().owners.emplace(delegate.get(), delegate)->first;
  });
}

void TfLiteExternalDelegateDelete(TfLiteDelegate* delegate) {
  Reporter().run([&] {
    LoadedPlugins& plugins = LoadedPlugins::get();
    decltype(plugins.owners)::node_type outlives_the_lock;
    const std::lock_guard lock(plugins.mutex);
    outlives_the_lock = plugins.owners.extract(delegate);
    return Status();
  });
}
