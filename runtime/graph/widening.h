#pragma once

#include "runtime/graph/elements.h"

namespace linnet {

// A resident constant of narrow weights for those who take only whole types: packed integers as
// int8, and float16 as float32 beside `data` of that type. Any other is returned as it is.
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
