// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/builder.h"
#include "backends/cpu/kernels/gemm.h"
#include "runtime/ops/attributes.h"

namespace linnet::cpu {

// A layer's output tensor, and the following nodes that are fused into its epilogue.
struct FusedOutput {
  TensorId y;
  EpilogueParams epilogue = {};
  // Floats: a tensor of `residual_channels` to add, and a float32 slope per channel, or none.
  TensorId residual = kNoTensor;
  int32_t residual_channels = 0;
  TensorId slopes = kNoTensor;
  // Integers: y is the int32 sums.
  bool stores_sums = false;
  // Floats, after all of the above: y = activation(y) * factor + addend. The factor is a tensor
  // like y, or a float32 per channel, or none.
  SmoothActivation activation = SmoothActivation::kNone;
  TensorId factor = kNoTensor;
  TensorId column_factors = kNoTensor;
  TensorId addend = kNoTensor;

  bool has_late_epilogue() const {
    return activation != SmoothActivation::kNone || factor != kNoTensor ||
           column_factors != kNoTensor;
  }
};

// The clamp of an activation, in the stored units of a float or quantized tensor.
EpilogueParams epilogue_params_for(const Tensor& y, Activation activation);

// Converters write SiLU as x * LOGISTIC(x). If the node is such a LOGISTIC on float32, returns the
// index of the MUL. Otherwise returns kNoNode.
int silu_product_of(const Builder& builder, const Node& node);

// What a float layer's epilogue supports. Each level includes the one before.
enum class EpilogueLevel {
  kClamp,
  kHardSwish,
  kResidual,  // And PRELU.
  kSilu,
  kLate,  // See LateEpilogue.
};

// The node's output, clamped by its activation. A float layer also absorbs what follows it.
FusedOutput fuse_epilogue(Builder& builder, const Node& node, Activation activation,
                          EpilogueLevel level);

}  // namespace linnet::cpu
