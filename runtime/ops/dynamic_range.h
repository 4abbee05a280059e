// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/graph/graph.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/op.h"

namespace linnet {

// Whether a dynamic-range convolution or GEMM quantizes its input with a zero point.
inline bool has_asymmetric_inputs(const Node& node) {
  if (node.op == Op::kFullyConnected) return !node.get<FullyConnected>().symmetric_inputs;
  return node.op != Op::kConv2d || !node.get<Convolution>().symmetric_inputs;
}

}  // namespace linnet
