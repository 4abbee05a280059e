#pragma once

#include <memory>

#include "runtime/exec/variables.h"
#include "tensorflow/lite/c/common.h"

namespace linnet::tflite {

// The resource variables of one of the host's subgraphs. They must outlive their kernel: beside a
// delegate that needs static shapes, the host makes all kernels anew for each resize.
struct KeptState {
  Variables variables;
  // CALL_ONCE is done.
  bool has_run = false;
};

// The state hangs on a resource tensor as its buffer handle, so the host frees it with the
// subgraph. This makes it on first use.
std::shared_ptr<KeptState> state_on(TfLiteTensor& anchor);
bool holds_state(const TfLiteTensor& anchor);

}  // namespace linnet::tflite
