// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/base/status.h"
#include "runtime/graph/limits.h"

namespace linnet {

// Counts the parts of a model against the limits.
struct ModelSize {
  int64_t operations = 0;
  int64_t tensors = 0;

  Status check() const {
    LINNET_CHECK(operations <= kMaxOperations, "the model has more than ", kMaxOperations,
                 " operations");
    LINNET_CHECK(tensors <= kMaxTensors, "the model has more than ", kMaxTensors, " tensors");
    return {};
  }

  Status add(const ModelSize& part) {
    operations += part.operations;
    tensors += part.tensors;
    return check();
  }
};

}  // namespace linnet
