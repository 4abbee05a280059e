// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <span>

#include "runtime/base/model_file.h"
#include "runtime/tflite/import/source.h"
#include "tensorflow/lite/c/common.h"

namespace linnet::tflite {

// The .tflite model behind a host's tensors. All subgraphs and interpreters of one of the host's
// models get the same object. Only kernels may keep it, since it must not outlive that model.
// Thread-safe.
class HostStorage {
 public:
  static std::shared_ptr<HostStorage> of(const TfLiteContext& context);

  // Has only a weight store, for a graph whose model cannot be found.
  HostStorage() = default;
  ~HostStorage();

  // Maps one of the host's constants to a place that is safe to read later. The host's own mapping
  // would give other bytes, or SIGBUS, once the file is overwritten.
  Result<std::span<const std::byte>> locate(std::span<const std::byte> constant) const;

  // The whole model, parsed on first use. It is needed because a TfLiteContext shows only one
  // subgraph, without that subgraph's lists of inputs and outputs.
  Result<const SourceModel*> source();

  // Gives a partial model the shared weight store, and an owner that keeps the results of `locate`
  // and `source` alive.
  void lend_to(SourceModel& excerpt);

 private:
  struct Registry;
  static Registry& registry();
  void identify(const std::byte* address);

  const void* allocation_ = nullptr;
  std::span<const std::byte> bytes_;
  std::shared_ptr<ModelFile> file_;
  std::optional<Digest> digest_;  // Of a model in anonymous memory.
  std::shared_ptr<WeightStore> weights_ = make_weight_store();
  Mutex mutex_;
  std::optional<Result<std::shared_ptr<const SourceModel>>> source_;
};

}  // namespace linnet::tflite
