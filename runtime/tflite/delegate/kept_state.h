// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <memory>

#include "runtime/exec/variables.h"
#include "tensorflow/lite/c/common.h"

namespace linnet::tflite {

// The resource variables of one of the host's subgraphs. They must outlive the delegate kernel: if
// another delegate needs static shapes, the host recreates all kernels on each resize.
struct KeptState {
  Variables variables;
  // CALL_ONCE is done.
  bool has_run = false;
};

// The state that is attached to `anchor`, created on first use. It is attached as that resource
// tensor's buffer handle, so the host frees it with the subgraph.
std::shared_ptr<KeptState> state_on(TfLiteTensor& anchor);
bool holds_state(const TfLiteTensor& anchor);

}  // namespace linnet::tflite
