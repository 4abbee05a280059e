#pragma once

#include "backends/npu/ethosu/view.h"
#include "backends/npu/layer.h"
#include "runtime/arithmetic/quantization.h"

namespace linnet::ethosu {

// Collects the operations of layers.
class Builder {
 public:
  // `view_of` says where each tensor is. No operation will take longer than `longest_ns`.
  Builder(Lowered& lowered, std::function<View(TensorId)> view_of, double longest_ns,
          size_t most_operations = SIZE_MAX)
      : lowered_(lowered),
        view_of_(std::move(view_of)),
        longest_ns_(longest_ns),
        most_operations_(most_operations) {}

  // Starts a layer. Operations from `finishing` also apply the table.
  void begin(const npu::Layer& layer, std::shared_ptr<const Table> table = nullptr);

  View view(TensorId id) const { return view_of_(id); }
  View x(size_t index = 0) const { return view(layer_->node->inputs[index]); }
  View y(size_t index = 0) const { return view(layer_->node->outputs[index]); }
  View temporary(const Tensor& form);
  // A constant with the shape and type of the view.
  View filled(const View& form, int32_t value);

  // An operation with the layer's activation.
  Operation finishing(Opcode opcode) const;

  // Adds the operation, in as many parts as the NPU needs.
  Status add(const Operation& operation);
  // Adds it for each batch of views that have four axes.
  Status add_images(Operation operation, const View& y, const View& a, const View* b = nullptr);
  // Applies an operation without a kernel to views of one shape. Only `b` is broadcast cheaply.
  Status map(Operation operation, const View& y, const View& a, const View* b = nullptr);
  // Moves elements unchanged, unless they are there already, or through a table.
  Status copy(const View& from, const View& to, std::shared_ptr<const Table> table = nullptr);
  // As copy, where `from` is broadcast.
  Status spread(const View& from, const View& to);

 private:
  View add_storage(Storage storage, const Tensor& form);
  Status add_in_parts(const Operation& operation, Dimension dimension, int32_t size);

  Lowered& lowered_;
  std::function<View(TensorId)> view_of_;
  double longest_ns_;
  size_t most_operations_;
  const npu::Layer* layer_ = nullptr;
  std::shared_ptr<const Table> table_;
};

// These refuse a factor too large for the NPU.
Result<Scale> scale_of(double factor);
Result<Scale> scale_of(Multiplier multiplier);

constexpr Scale kUnitScale{1U << 30, 30};

}  // namespace linnet::ethosu
