// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>
#include <vector>

#include "runtime/base/buffer.h"
#include "runtime/exec/session.h"
#include "runtime/tflite/delegate/host_model.h"
#include "runtime/tflite/delegate/kept_state.h"

namespace linnet::tflite {

// The devices and thread count, from the environment, the host and the delegate's options.
Result<CompileOptions> options_for(const TfLiteContext& context, const TfLiteDelegate& delegate);

// A delegate kernel: one partition of claimed nodes, which the host sees as a single node. It reads
// and writes the host's tensors in place.
class Kernel {
 public:
  Kernel(const HostGraph& host, const TfLiteDelegateParams& params);
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  ~Kernel() { unpark(); }

  // Compiles for the inputs' present shapes, and sizes the outputs.
  Status prepare(TfLiteContext& context);
  Status invoke(TfLiteContext& context);

 private:
  Status compile(const TfLiteContext& context, std::span<const Shape> input_shapes);
  Status read_inputs(const TfLiteContext& context);
  Status hand_over(TfLiteContext& context, const Value& result, TfLiteTensor& output);
  void park_empty_outputs();
  void unpark();

  TfLiteContext& host_;
  const TfLiteDelegate& delegate_;
  std::shared_ptr<HostStorage> storage_;
  // The registration's `init` cannot report a failure, so `prepare` returns this.
  Status translated_;
  std::shared_ptr<HostModel> part_;
  std::shared_ptr<KeptState> state_;
  int host_threads_ = 0;
  std::unique_ptr<Session> session_;
  std::vector<Value> inputs_;
  std::vector<Value> outputs_;
  Buffer spare_;
  std::vector<void*> parked_;  // For each output, the host's memory for it while it is empty.
};

}  // namespace linnet::tflite
