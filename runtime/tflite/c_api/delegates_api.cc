// The C functions that make delegates.
#include <algorithm>

#include "runtime/abi/plugin.h"
#include "runtime/device/device.h"
#include "runtime/tflite/abi/own_delegate.h"
#include "runtime/tflite/c_api/reporter.h"
#include "tensorflow/lite/delegates/external/external_delegate.h"
#include "tensorflow/lite/delegates/nnapi/nnapi_delegate_c_api.h"
#include "tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h"

using namespace linnet;
using namespace linnet::tflite;

namespace {

TfLiteStatus claim_nothing(TfLiteContext* /*context*/, TfLiteDelegate* /*delegate*/) {
  return kTfLiteOk;
}

// Stands for a plugin's delegate, and keeps it alive.
class ExternalDelegate : public TfLiteDelegate {
 public:
  explicit ExternalDelegate(std::shared_ptr<TfLiteDelegate> original)
      : TfLiteDelegate{.data_ = original->data_, .flags = original->flags},
        original_(std::move(original)) {
    if (original_->Prepare == nullptr) return;
    // A plugin may keep its state behind its own structure, so it must get that address.
    Prepare = [](TfLiteContext* context, TfLiteDelegate* self) {
      TfLiteDelegate* plugin = static_cast<ExternalDelegate*>(self)->original_.get();
      return plugin->Prepare(context, plugin);
    };
  }

 private:
  std::shared_ptr<TfLiteDelegate> original_;
};

}  // namespace

TfLiteDelegate TfLiteDelegateCreate() { return {}; }

// The caller provides the result's memory, and one that was built on older headers provides only
// this much. So the function is defined with this type in place of the header's.
struct SmallestXnnpackOptions {
  std::byte bytes[24];
};
TFL_CAPI_EXPORT SmallestXnnpackOptions
default_xnnpack_options() __asm__("TfLiteXNNPackDelegateOptionsDefault");
SmallestXnnpackOptions default_xnnpack_options() { return {}; }

TfLiteDelegate* TfLiteXNNPackDelegateCreate(const TfLiteXNNPackDelegateOptions* options) {
  return Reporter().find<TfLiteDelegate>([&] {
    const int threads = options != nullptr ? std::min(options->num_threads, kMaxThreads) : 0;
    const std::string text = std::to_string(threads);
    const DelegateOption option{"threads", text.c_str()};
    return new OwnDelegate(std::span(&option, threads > 0 ? 1 : 0), claim_nothing);
  });
}

void TfLiteXNNPackDelegateDelete(TfLiteDelegate* delegate) {
  delete static_cast<OwnDelegate*>(delegate);
}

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
      // TFLite's own kernels would run the rest.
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
    return new ExternalDelegate(std::move(delegate));
  });
}

void TfLiteExternalDelegateDelete(TfLiteDelegate* delegate) {
  delete static_cast<ExternalDelegate*>(delegate);
}
