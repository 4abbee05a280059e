// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <vector>

#include "runtime/base/status.h"
#include "runtime/tflite/delegate/host_storage.h"
#include "runtime/tflite/import/source.h"
#include "tensorflow/lite/c/common.h"

namespace linnet::tflite {

// Whether the host is Linnet's own C library.
bool is_hosted_by_linnet(const TfLiteContext& context);

// The host's nodes. Usable only while the host is applying a delegate.
class HostGraph {
 public:
  // One node, with the host's tensor indices. It is a copy, since the host reallocates its nodes
  // when it adds a delegate kernel.
  struct Operator : SourceOperator {
    int index;
    // A DEQUANTIZE or DENSIFY of constant weights. Any partition can repeat it at no cost per run.
    bool unpacks_constant;
    // False for a custom operator that nobody has registered with the host.
    bool has_host_kernel;
  };

  static Result<HostGraph> read(TfLiteContext& context);

  TfLiteContext& context() const { return *context_; }
  const std::shared_ptr<HostStorage>& storage() const { return storage_; }
  // The tensor to which KeptState is attached: the output of the first VAR_HANDLE, or null.
  TfLiteTensor* anchor() const;
  // In execution order.
  const std::vector<Operator>& operators() const { return operators_; }
  // Null if there is none.
  const Operator* operator_at(int node_index) const;
  const Operator* producer(int tensor) const;

 private:
  TfLiteContext* context_ = nullptr;
  std::shared_ptr<HostStorage> storage_;
  std::vector<Operator> operators_;
  // Positions in `operators_` or -1, per node and per tensor.
  std::vector<int> by_index_;
  std::vector<int> producers_;
};

}  // namespace linnet::tflite
