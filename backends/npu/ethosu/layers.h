// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/ethosu/builder.h"

namespace linnet::ethosu {

// Adds the operations of the layer that the builder has begun, or refuses it with the reason.
Status lower_layer(const npu::NpuLayer& layer, Builder& builder);

// Whether a layer accepts strided tensors: those in bricks, or nested in other tensors. If not,
// they must be dense.
struct StridedSupport {
  bool inputs = false;
  bool outputs = false;
};
StridedSupport strided_support_of(const npu::NpuLayer& layer);

// Whether a LUT that follows the layer can be fused into it, through Builder::with_activation.
bool can_apply_table(const npu::NpuLayer& layer);

// These are in movement.cc and resize.cc.
Status lower_movement(const npu::NpuLayer& layer, Builder& builder);
StridedSupport strided_support_of_movement(const npu::NpuLayer& layer);
Status lower_resize(const npu::NpuLayer& layer, Builder& builder);
StridedSupport strided_support_of_resize(const npu::NpuLayer& layer);

// Where the output of a SLICE or STRIDED_SLICE starts, if it skips nothing and keeps all axes.
std::optional<std::array<int32_t, kMaxRank>> box_origin(const npu::NpuLayer& layer);

// A LUT that requantizes x to y, which has the same type. Null if their quantization is equal.
Result<std::shared_ptr<const Table>> requantizing_table(const Tensor& x, const Tensor& y);

}  // namespace linnet::ethosu
