// SPDX-License-Identifier: Apache-2.0

#include "runtime/arithmetic/layer_arithmetic.h"

#include "runtime/ops/op.h"

namespace linnet {

double requantization_scale(Op op, const Tensor& x, const Tensor& weights, const Tensor& y,
                            size_t channel) {
  const float x_scale = x.quantization.scale;
  const float weight_scale = weights.quantization.scale_of(channel);
  // TFLite's per-tensor kernels round the product of the scales to float32. Its signed convolutions
  // have only per-channel kernels.
  const bool per_tensor =
      weights.quantization.channel_scales.size() <= 1 &&
      (x.type == DType::kUInt8 || op == Op::kFullyConnected || op == Op::kBatchMatmul);
  const double product = per_tensor ? x_scale * weight_scale : double{x_scale} * weight_scale;
  return product / y.quantization.scale;
}

}  // namespace linnet
