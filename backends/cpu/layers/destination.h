#pragma once

#include "backends/cpu/builder.h"
#include "backends/cpu/kernels/finish.h"
#include "runtime/ops/attributes.h"

namespace linnet::cpu {

// Where a layer's results go, with the nodes that it has absorbed.
struct Destination {
  TensorId y;
  Finish finish = {};
  // Floats: a tensor of `residual_channels` to add, and a float32 slope per channel, or none.
  TensorId residual = kNoTensor;
  int32_t residual_channels = 0;
  TensorId slopes = kNoTensor;
  // Integers: y is the int32 sums.
  bool stores_sums = false;
};

// The clamp of an activation, in the stored units of a float32 or 8-bit tensor.
Finish finish_for(const Tensor& y, Activation activation);

// The node's output, clamped by its activation. A float layer also absorbs what follows it:
// HARD_SWISH and, where the layer `is_product`, a residual addition and PRELU too.
Destination fused_destination(Builder& builder, const Node& node, Activation activation,
                              bool is_product);

}  // namespace linnet::cpu
