// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/device/delegated_operation.h"
#include "runtime/tflite/interpreter/subgraph.h"

namespace linnet::tflite {

// A node that an external kernel runs: the program's own operator, or a delegate's kernel. Such
// kernels cache their tensors' addresses, so inputs that the graph computes are copied into the
// TfLiteTensors.
class KernelOperation final : public DelegatedOperation {
 public:
  KernelOperation(Subgraph& subgraph, GraphContext::Node& node);

  // Its operands in the graph. Constants, state and scratch tensors stay in the context.
  std::span<const int> inputs() const { return inputs_; }
  std::span<const int> outputs() const { return outputs_; }
  void invalidate() { is_prepared_ = false; }

  std::string name() const override { return name_; }
  Result<std::vector<Shape>> prepare(std::span<const Shape> input_shapes) override;
  Status run(std::span<const Value* const> inputs, std::span<Value* const> outputs) override;

 private:
  Status set_input_shape(size_t index, const Shape& shape);
  // Calls the kernel's `prepare`, if an input's shape has changed.
  Status refresh();
  Status copy_in(int id, const Value& value);
  Status hand_out(size_t index, Value& value);

  Subgraph& subgraph_;
  GraphContext::Node& node_;
  std::string name_;
  std::vector<int> inputs_;
  std::vector<int> outputs_;
  std::vector<Shape> input_shapes_;  // As last prepared, or else as claimed.
  std::vector<std::vector<int32_t>> string_outputs_;
  bool is_prepared_ = false;
};

}  // namespace linnet::tflite
