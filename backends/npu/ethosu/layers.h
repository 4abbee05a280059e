#pragma once

#include "backends/npu/ethosu/builder.h"

namespace linnet::ethosu {

// Adds the operations of the layer that the builder has begun, or refuses it with the reason.
Status lower_layer(const npu::Layer& layer, Builder& builder);

// Whether a layer takes its tensors in bricks and inside other tensors. If not, they must be dense.
struct Flexibility {
  bool inputs = false;
  bool outputs = false;
};
Flexibility flexibility_of(const npu::Layer& layer);

// Whether a table that follows the layer can be left to Builder::finishing.
bool can_apply_table(const npu::Layer& layer);

// The families that have files of their own.
Status lower_movement(const npu::Layer& layer, Builder& builder);
Flexibility flexibility_of_movement(const npu::Layer& layer);
Status lower_resize(const npu::Layer& layer, Builder& builder);
Flexibility flexibility_of_resize(const npu::Layer& layer);

// Where the output of a SLICE or STRIDED_SLICE starts, if it skips nothing and keeps all axes.
std::optional<std::array<int32_t, kMaxRank>> box_origin(const npu::Layer& layer);

// What takes stored values of x to those of y, which has the same type. Null if they are the same.
Result<std::shared_ptr<const Table>> requantizing_table(const Tensor& x, const Tensor& y);

}  // namespace linnet::ethosu
