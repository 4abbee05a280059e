// SPDX-License-Identifier: Apache-2.0

// The stand-in for the XNNPACK delegate. It carries only a thread count and a weights cache.
#pragma once

#include <map>

#include "runtime/base/mutex.h"
#include "runtime/plan/program.h"
#include "runtime/tflite/abi/own_delegate.h"
#include "tensorflow/lite/delegates/xnnpack/xnnpack_delegate.h"

namespace linnet::tflite {

// XNNPACK's weights cache. Packed weights live as long as a compiled program uses them, so this
// keeps one program alive for each model.
class WeightsCache {
 public:
  // Live caches are registered, so that `find` can tell a handle from other bytes in the options.
  static TfLiteXNNPackDelegateWeightsCache* create();
  static void destroy(TfLiteXNNPackDelegateWeightsCache* handle);
  static std::shared_ptr<WeightsCache> find(const void* handle);

  void hold(std::shared_ptr<const Program> program);
  void finalize();

 private:
  Mutex mutex_;
  std::map<const WeightStore*, std::shared_ptr<const Program>> programs_;
  bool is_final_ = false;
};

class XnnpackRequest : public OwnDelegate {
 public:
  // A program built on older headers has only this many bytes of options.
  static constexpr size_t kLeastOptionBytes = 24;

  // The options may be null. Without a thread count of their own they take `default_threads`.
  static XnnpackRequest* create(const TfLiteXNNPackDelegateOptions* options, int default_threads);
  // Null for any other delegate.
  static const XnnpackRequest* of(const TfLiteDelegate* delegate);

  TfLiteXNNPackDelegateOptions options{};
  std::shared_ptr<WeightsCache> cache;

 private:
  using OwnDelegate::OwnDelegate;
};

}  // namespace linnet::tflite
