#pragma once

#include "backends/npu/ethosu/operation.h"
#include "backends/npu/layer.h"
#include "runtime/arithmetic/quantization.h"

namespace linnet::ethosu {

// Elements of a storage, with any number of axes.
struct View {
  int storage = -1;
  int64_t offset = 0;
  Shape shape = {};
  std::array<int64_t, kMaxRank> strides = {};
  DType type = DType::kUInt8;
  int32_t zero_point = 0;

  static View dense(int storage, const Tensor& form);
  // Of a dense view.
  View reshaped(const Shape& other) const;
  View part(int axis, int32_t first, int32_t count, int32_t step = 1) const;
  View broadcast_to(const Shape& other) const;
  bool is_broadcast() const;
  // One batch of an NHWC view.
  FeatureMap image(int32_t batch) const;
};

// Where a tensor lies.
struct Home {
  int storage = -1;
  Layout layout = Layout::kNhwc;
};

// Collects the operations of layers.
class Builder {
 public:
  // `home_of` says where each tensor is. No operation will take longer than `longest_ns`.
  Builder(Lowered& lowered, std::function<Home(TensorId)> home_of, double longest_ns)
      : lowered_(lowered), home_of_(std::move(home_of)), longest_ns_(longest_ns) {}

  // Starts a layer. Operations from `finishing` also apply the table.
  void begin(const npu::Layer& layer, std::shared_ptr<const Table> table = nullptr);

  // Of a tensor that is not in bricks.
  View view(TensorId id) const;
  View x(size_t index = 0) const { return view(layer_->node->inputs[index]); }
  View y(size_t index = 0) const { return view(layer_->node->outputs[index]); }
  FeatureMap image(TensorId id, int32_t batch) const;
  View temporary(const Tensor& form);
  // A constant with the shape and type of the view.
  View filled(const View& form, int32_t value);

  // An operation with the layer's activation.
  Operation finishing(Opcode opcode) const;

  // Adds the operation, in as many parts as the NPU needs.
  Status add(const Operation& operation);
  // Applies an operation without a kernel to views of one shape. Only `b` is broadcast cheaply.
  Status map(Operation operation, const View& y, const View& a, const View* b = nullptr);
  // Moves bytes unchanged, or through a table.
  Status copy(const View& from, const View& to, std::shared_ptr<const Table> table = nullptr);
  // As copy, where `from` is broadcast.
  Status spread(const View& from, const View& to);

 private:
  View add_storage(const Storage& storage, const Tensor& form);
  Status add_in_parts(const Operation& operation, Dimension dimension, int32_t size);

  Lowered& lowered_;
  std::function<Home(TensorId)> home_of_;
  double longest_ns_;
  const npu::Layer* layer_ = nullptr;
  std::shared_ptr<const Table> table_;
  size_t first_operation_ = 0;
};

// These refuse a factor too large for the NPU.
Result<Scale> scale_of(double factor);
Result<Scale> scale_of(Multiplier multiplier);

constexpr Scale kUnitScale{1U << 30, 30};

}  // namespace linnet::ethosu
