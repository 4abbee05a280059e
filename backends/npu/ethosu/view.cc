// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/ethosu/view.h"

#include "runtime/base/buffer.h"

namespace linnet::ethosu {
namespace {

std::array<int64_t, kMaxRank> dense_strides(const Shape& shape) {
  std::array<int64_t, kMaxRank> strides = {};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    strides[axis] = shape.product(axis + 1, shape.rank());
  }
  return strides;
}

bool has_strides(const View& view, const std::array<int64_t, kMaxRank>& strides) {
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    if (view.shape[axis] > 1 && view.strides[axis] != strides[axis]) return false;
  }
  return true;
}

}  // namespace

View View::of(int storage, const Tensor& form, Layout layout) {
  const Shape& shape = form.shape;
  View view{
      storage, 0, shape, dense_strides(shape), layout, form.type, form.quantization.zero_point};
  if (layout == Layout::kBricks) {
    const int64_t row = int64_t{shape[2]} * round_up(shape[3], kBrickChannels);
    view.strides = {shape[1] * row, row, kBrickChannels, int64_t{shape[2]} * kBrickChannels};
  }
  return view;
}

int64_t View::storage_bytes() const {
  return static_cast<int64_t>(bytes_for(type, shape.rank() > 0 ? shape[0] * strides[0] : 1));
}

bool View::is_dense() const {
  return layout == Layout::kNhwc && has_strides(*this, dense_strides(shape));
}

bool View::has_same_elements(const View& other) const {
  return storage == other.storage && offset == other.offset && shape == other.shape &&
         has_strides(*this, other.strides);
}

View View::reshaped(const Shape& other) const {
  View result = *this;
  if (other != shape) result.strides = dense_strides(other);
  result.shape = other;
  return result;
}

View View::part(int axis, int32_t first, int32_t count, int32_t step) const {
  View result = *this;
  const bool counts_bricks = layout == Layout::kBricks && axis == 3;
  result.offset += (counts_bricks ? first / kBrickChannels : first) * strides[axis];
  result.shape[axis] = count;
  if (count > 1) result.strides[axis] *= step;
  return result;
}

View View::broadcast_to(const Shape& other) const {
  View result = *this;
  result.shape = other;
  for (int axis = 0; axis < other.rank(); ++axis) {
    const int own = axis - (other.rank() - shape.rank());
    result.strides[axis] = own >= 0 && shape[own] == other[axis] ? strides[own] : 0;
  }
  return result;
}

bool View::is_broadcast() const {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (strides[axis] == 0 && shape[axis] > 1) return true;
  }
  return false;
}

FeatureMap View::image(int32_t batch) const {
  const auto bytes = static_cast<int>(element_size(type));
  FeatureMap map{.storage = storage,
                 .offset = (offset + batch * strides[0]) * bytes,
                 .layout = layout,
                 .element_bytes = bytes,
                 .is_signed = type != DType::kUInt8,
                 .zero_point = zero_point};
  const bool is_bricks = layout == Layout::kBricks;
  // An axis that is broadcast still needs a legal stride.
  const auto set = [&](Dimension dimension, int64_t unused) {
    const int64_t stride = strides[dimension + 1];
    map.size[dimension] = stride != 0 ? shape[dimension + 1] : 1;
    map.strides[dimension] = stride != 0 ? stride * bytes : unused;
  };
  set(kC, int64_t{kBrickChannels} * bytes);
  if (!is_bricks) map.strides[kC] = bytes;
  set(kX, int64_t{is_bricks ? kBrickChannels : map.size[kC]} * bytes);
  set(kY, map.row_reach());
  return map;
}

}  // namespace linnet::ethosu
