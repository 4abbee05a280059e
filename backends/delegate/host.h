// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/delegate/operators.h"
#include "runtime/abi/graph_context.h"
#include "runtime/device/device.h"

namespace linnet::delegate {

// Plays TFLite's interpreter for one graph and one delegate. It has no kernels of its own, so the
// delegate must claim every operator. A failure of the delegate's own has Code::kFailed.
class Host final : private tflite::ContextGroup, private tflite::GraphContext {
 public:
  Host(TfLiteGraph graph, int threads, bool relaxed);
  ~Host() override;

  // Call one of these, once. `ask` only checks that the delegate claims every operator, and creates
  // no kernel.
  Status ask(TfLiteDelegate& delegate);
  Status prepare(TfLiteDelegate& delegate);

  Status run(const RunContext& context);
  std::string kernel_name() { return node(plan().back()).kernel_name(); }

 private:
  Result<GraphContext*> context_at(int subgraph) override;
  Status fetch(int id, const Value& output);

  TfLiteGraph graph_;
};

}  // namespace linnet::delegate
