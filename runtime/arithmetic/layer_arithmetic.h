// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/graph/graph.h"

// How a convolution or GEMM with quantized weights requantizes its accumulators, as TFLite does.

namespace linnet {

// An output channel's requantization scale, x_scale * weight_scale / y_scale. Multiplier::from
// converts it to fixed point.
double requantization_scale(Op op, const Tensor& x, const Tensor& weights, const Tensor& y,
                            size_t channel);

// Whether TFLite uses 64-bit accumulators, and requantizes them with multiply_wide. `bias` may be
// null.
inline bool has_wide_sums(const Tensor& x, const Tensor* bias) {
  return x.type == DType::kInt16 && (bias == nullptr || bias->type == DType::kInt64);
}

}  // namespace linnet
