// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/ethosu/operation.h"

namespace linnet::ethosu {

// A strided view of a storage, of any rank. The offset and strides count elements.
struct View {
  int storage = -1;
  int64_t offset = 0;
  Shape shape = {};
  // The brick layout has four strides, of which the last is from one brick to the next.
  std::array<int64_t, kMaxRank> strides = {};
  Layout layout = Layout::kNhwc;
  DType type = DType::kUInt8;
  int32_t zero_point = 0;

  // A view of a whole storage.
  static View of(int storage, const Tensor& form, Layout layout = Layout::kNhwc);
  // The storage's size. Valid only for a view from of().
  int64_t storage_bytes() const;

  bool is_dense() const;
  bool has_same_elements(const View& other) const;
  // Only a dense view can take another shape.
  View reshaped(const Shape& other) const;
  // A slice along an axis. The brick layout can be cut only at brick boundaries, and its last two
  // axes need a `step` of 1.
  View part(int axis, int32_t first, int32_t count, int32_t step = 1) const;
  View broadcast_to(const Shape& other) const;
  bool is_broadcast() const;
  // One batch of a view of four axes. An axis that is broadcast gets the size 1.
  FeatureMap image(int32_t batch) const;
};

}  // namespace linnet::ethosu
