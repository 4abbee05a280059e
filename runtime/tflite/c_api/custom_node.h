#pragma once

#include <cstdarg>
#include <vector>

#include "runtime/abi/context.h"
#include "runtime/graph/graph.h"
#include "runtime/tflite/c_api/reporter.h"
#include "runtime/tflite/import/source.h"
#include "runtime/tflite/import/string_pool.h"

namespace linnet::tflite {

// One use of an operator that the program has registered. Its callbacks get a context of their own,
// whose tensors are this node's operands and those that the callbacks add.
class CustomNode final : public ExternalOperation, private Context {
 public:
  // The subgraph and the pool must outlive the node.
  CustomNode(const TfLiteRegistration& registration, const SourceSubgraph& subgraph,
             const SourceOperator& op, const Reporter& reporter, int threads, StringPool& strings);
  CustomNode(const CustomNode&) = delete;
  CustomNode& operator=(const CustomNode&) = delete;
  ~CustomNode() override;

  // Of constructing it. The node must not be used after one.
  const Status& failure() const { return failure_; }

  std::string name() const override;
  Result<std::vector<Shape>> prepare(std::span<const Shape> input_shapes) override;
  Status run(std::span<const Value* const> inputs, std::span<Value* const> outputs) override;

  // Zeroes the operands that the file marks as variables, which the node keeps itself.
  void reset_variables();

 private:
  void report(const char* format, va_list args) override;
  TfLiteIntArray* adopt(const SourceSubgraph& subgraph, std::span<const int32_t> operands);
  void set_input_shape(size_t index, const Shape& shape);
  // Calls `prepare` and places the tensors, if an input's shape has changed.
  Status refresh();

  TfLiteRegistration registration_;
  const SourceOperator& op_;
  Reporter reporter_;
  StringPool& strings_;
  std::vector<std::vector<int32_t>> string_outputs_;
  Status failure_;
  OwnedNode node_;
  bool is_prepared_ = false;
};

}  // namespace linnet::tflite
