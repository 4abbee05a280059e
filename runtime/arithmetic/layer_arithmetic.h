#pragma once

#include "runtime/graph/graph.h"

// How a convolution or matrix product with quantized weights scales its sums, as TFLite does.

namespace linnet {

// What takes an output channel's integer sum to the units of a quantized y. Multiplier::from makes
// it fixed point.
double layer_multiplier(Op op, const Tensor& x, const Tensor& weights, const Tensor& y,
                        size_t channel);

// Whether TFLite has 64-bit sums, and scales them with multiply_wide. `bias` may be null.
inline bool has_wide_sums(const Tensor& x, const Tensor* bias) {
  return x.type == DType::kInt16 && (bias == nullptr || bias->type == DType::kInt64);
}

}  // namespace linnet
