// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/graph/elements.h"

namespace linnet {

// Widens constant weights for devices that lack narrow types: int4 and int2 to int8, and float16 to
// float32 if `data`, the type of the layer's input, is float32. Other weights are returned as they
// are. The constant must be resident (see constants.h).
inline Tensor widened(const Tensor& weights, DType data) {
  const bool widens_halves = weights.type == DType::kFloat16 && data == DType::kFloat32;
  if (!widens_halves && !is_packed(weights.type)) return weights;
  Tensor wide = weights;
  wide.type = widens_halves ? DType::kFloat32 : DType::kInt8;
  const std::shared_ptr<void> values = allocate_constant(wide.bytes());
  const Tensor from{weights.type};
  const Tensor to{wide.type};
  for (int64_t i = 0, count = wide.shape.elements(); i < count; ++i) {
    store_real(to, values.get(), i, load_real(from, weights.data.get(), i));
  }
  wide.data = values;
  return wide;
}

}  // namespace linnet
