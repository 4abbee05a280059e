// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/interpreter/xnnpack_request.h"

#include "runtime/base/immortal.h"

namespace linnet::tflite {
namespace {

struct LiveCaches {
  static LiveCaches& get() {
    static const Immortal<LiveCaches> instance;
    return instance.get();
  }

  Mutex mutex;
  std::map<const void*, std::shared_ptr<WeightsCache>> by_handle;
};

// Claims nothing. This function's address identifies an XnnpackRequest.
TfLiteStatus prepare_xnnpack(TfLiteContext* context, TfLiteDelegate* /*delegate*/) {
  return context != nullptr ? kTfLiteOk : kTfLiteError;
}

}  // namespace

TfLiteXNNPackDelegateWeightsCache* WeightsCache::create() {
  const auto cache = std::make_shared<WeightsCache>();
  const std::lock_guard lock(LiveCaches::get().mutex);
  LiveCaches::get().by_handle[cache.get()] = cache;
  return reinterpret_cast<TfLiteXNNPackDelegateWeightsCache*>(cache.get());
}

void WeightsCache::destroy(TfLiteXNNPackDelegateWeightsCache* handle) {
  const std::shared_ptr<WeightsCache> outlives_the_lock = find(handle);
  const std::lock_guard lock(LiveCaches::get().mutex);
  LiveCaches::get().by_handle.erase(handle);
}

std::shared_ptr<WeightsCache> WeightsCache::find(const void* handle) {
  LiveCaches& live = LiveCaches::get();
  const std::lock_guard lock(live.mutex);
  const auto found = live.by_handle.find(handle);
  return found != live.by_handle.end() ? found->second : nullptr;
}

void WeightsCache::hold(std::shared_ptr<const Program> program) {
  const WeightStore* weights = program->model().weights.get();
  const std::lock_guard lock(mutex_);
  if (!is_final_) programs_.try_emplace(weights, std::move(program));
}

void WeightsCache::finalize() {
  const std::lock_guard lock(mutex_);
  is_final_ = true;
}

XnnpackRequest* XnnpackRequest::create(const TfLiteXNNPackDelegateOptions* given,
                                       int default_threads) {
  TfLiteXNNPackDelegateOptions options{};
  if (given != nullptr) std::memcpy(&options, given, kLeastOptionBytes);
  const int threads = options.num_threads > 0 ? options.num_threads : default_threads;
  const std::string text = std::to_string(std::min(threads, kMaxThreads));
  const DelegateOption option{"threads", text.c_str()};
  std::unique_ptr<XnnpackRequest> request(
      new XnnpackRequest(std::span(&option, threads > 0 ? 1 : 0), prepare_xnnpack));
  request->options = options;
  // The cache is the second word of the options in some releases, and the third in others.
  const void* words[kLeastOptionBytes / sizeof(void*)];
  std::memcpy(words, &options, sizeof words);
  for (const void* word : words) {
    if (word != nullptr && request->cache == nullptr) request->cache = WeightsCache::find(word);
  }
  return request.release();
}

const XnnpackRequest* XnnpackRequest::of(const TfLiteDelegate* delegate) {
  const bool is_request = delegate != nullptr && delegate->Prepare == prepare_xnnpack;
  return is_request ? static_cast<const XnnpackRequest*>(delegate) : nullptr;
}

}  // namespace linnet::tflite
