// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/ethosu/view.h"
#include "backends/npu/layer.h"
#include "runtime/arithmetic/quantization.h"

namespace linnet::ethosu {

// Collects the NPU operations into which layers are lowered, and splits any that exceed a limit of
// size, stride or time.
class Builder {
 public:
  // `view_of` says where each tensor is. No operation will take longer than `longest_ns`.
  Builder(Lowered& lowered, std::function<View(TensorId)> view_of, double longest_ns,
          size_t most_operations = SIZE_MAX)
      : lowered_(lowered),
        view_of_(std::move(view_of)),
        longest_ns_(longest_ns),
        most_operations_(most_operations) {}

  // Starts a layer. `table`, if any, is a LUT to fuse into the layer's output.
  void begin(const npu::NpuLayer& layer, std::shared_ptr<const Table> table = nullptr);

  View view(TensorId id) const { return view_of_(id); }
  View x(size_t index = 0) const { return view(layer_->node->inputs[index]); }
  View y(size_t index = 0) const { return view(layer_->node->outputs[index]); }
  View temporary(const Tensor& form);
  // A constant filled with `value`, with the shape and type of `form`.
  View filled(const View& form, int32_t value);

  // A new operation with the layer's fused clamp and LUT.
  Operation with_activation(Opcode opcode) const;

  // Adds the operation, in as many parts as the NPU needs.
  Status add(const Operation& operation);
  // Adds the operation once for each batch of four-dimensional views.
  Status add_images(Operation operation, const View& y, const View& a, const View* b = nullptr);
  // Applies a per-element operation to views of the same shape, of any rank. Only `b` is broadcast
  // cheaply.
  Status map(Operation operation, const View& y, const View& a, const View* b = nullptr);
  // Copies elements, through `table` if there is one. A plain copy onto itself adds nothing.
  Status copy(const View& from, const View& to, std::shared_ptr<const Table> table = nullptr);
  // Copies a broadcast view, as its maximum with the type's lowest value: only IFM2 can be
  // broadcast.
  Status broadcast(const View& from, const View& to);

 private:
  View add_storage(Storage storage, const Tensor& form);
  Status add_in_parts(const Operation& operation, Dimension dimension, int32_t size);

  Lowered& lowered_;
  std::function<View(TensorId)> view_of_;
  double longest_ns_;
  size_t most_operations_;
  const npu::NpuLayer* layer_ = nullptr;
  std::shared_ptr<const Table> table_;
};

// Converts to the NPU's multiplier and shift. Refuses a factor that is too large.
Result<Scale> scale_of(double factor);
Result<Scale> scale_of(Multiplier multiplier);

constexpr Scale kUnitScale{1U << 30, 30};

}  // namespace linnet::ethosu
