// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/nnapi/operations/operands.h"
#include "runtime/ops/op.h"
#include "tools/nn-bench/nnapi_model.h"

namespace linnet::bench {

// Adds one graph to an NnapiModel, and validates each operation with the library's own decoders.
class NnapiWriter {
 public:
  NnapiWriter(const Graph& source, NnapiModel& model);

  int index() const { return index_; }
  const Graph& source() const { return source_; }

  // The operand that stands for a tensor of the source.
  TensorId operand(TensorId source_id);
  void alias(TensorId source_id, TensorId other_id) { operand_of_[source_id] = operand(other_id); }
  // Gives a source tensor's operand another type. It has no effect once the operand has been used.
  void retype(TensorId source_id, DType type, Quantization quantization = {});
  // These add a new operand. NNAPI has no tensors of rank 0, so a scalar tensor gets shape [1].
  TensorId tensor(Tensor tensor);
  TensorId integers(std::span<const int32_t> values) { return tensor(int32_vector(values)); }
  TensorId int32(int32_t value);
  TensorId real(float value);
  TensorId boolean(bool value);
  TensorId omitted();
  TensorId reference(int graph);
  // A new operand of the same encoding, with no value.
  TensorId like(TensorId operand, const Shape& shape);

  // Adds an operation. If NNAPI infers another shape for an output than its operand declares, a
  // RESHAPE follows.
  Status write(Op op, const std::vector<TensorId>& inputs, const std::vector<TensorId>& outputs);
  Status reshape(TensorId from, TensorId to);

  // Sets the origin of the operations that are written next.
  void set_origin(int32_t origin) { origin_ = origin; }
  // Writes one of the source's nodes. The rules are in nnapi_operations.cc.
  Status write(const Node& node);
  Status finish();

 private:
  TensorId add(int32_t code, Tensor tensor);
  void append(const Node& node, const std::vector<TensorId>& inputs);
  Result<std::vector<NnapiOperand>> operands_of(std::span<const TensorId> ids) const;

  const Graph& source_;
  NnapiModel& model_;
  const int index_;
  std::vector<TensorId> operand_of_;
  Graph graph_;
  NnapiCalls calls_;
  int32_t origin_ = -1;
};

// Refuses an operation that cannot be written, whatever its operands.
Status check_expressible(Op op);

}  // namespace linnet::bench
