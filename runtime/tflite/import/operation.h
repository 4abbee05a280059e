// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <initializer_list>

#include "runtime/ops/attributes.h"
#include "runtime/ops/op.h"
#include "runtime/tflite/import/builder.h"

namespace linnet::tflite {

// One TFLite operator during translation, with the helpers by which an import rule emits its nodes.
struct Operation {
  Scope& scope;
  const SourceOperator& source;
  Op op;  // From the operator's row.
  int origin;
  std::vector<TensorId> inputs = {};
  // New tensors for the rule to write. A rule may instead replace one by a tensor that has the
  // value.
  std::vector<TensorId> outputs = {};
  TensorId block_scales = kNoTensor;  // Of the second input.
  Status failure = {};                // The first error in `compute`; it fails the operator.

  // The operator's options, or all zeros if there are none.
  template <typename Params>
  const Params& params() const {
    static constexpr Params kZero{};
    return source.params ? *static_cast<const Params*>(source.params) : kZero;
  }

  // Checks the counts, and that the first `required` inputs are present. Pads `inputs` to `most`.
  Status expect(size_t required, size_t most, size_t output_count = 1);

  // The reference is invalid once another tensor is added.
  const Tensor& tensor(TensorId id) const { return scope.graph().tensors[id]; }
  const SourceTensor& declared_input(size_t index) const {
    return scope.source().tensors[source.inputs[index]];
  }
  const SourceTensor& declared_output(size_t index) const {
    return scope.source().tensors[source.outputs[index]];
  }

  TensorId add(Tensor tensor) const { return scope.graph().add(std::move(tensor)); }
  TensorId ints(std::span<const int32_t> values) const { return add(int32_vector(values)); }
  TensorId ints(std::initializer_list<int32_t> values) const { return ints(std::span(values)); }
  TensorId real(float value) const { return add(constant_tensor(DType::kFloat32, {}, &value)); }
  TensorId integer(int32_t value) const { return add(constant_tensor(DType::kInt32, {}, &value)); }
  TensorId temporary(DType type) const { return add({.type = type}); }
  TensorId temporary_like(TensorId id) const {
    return add({.type = tensor(id).type, .quantization = tensor(id).quantization});
  }

  // Adds a node, once its types have been checked.
  Status emit(Node node) const;
  Status emit(Op kind, std::vector<TensorId> from, std::vector<TensorId> to,
              const Attributes& attributes = {}) const {
    return emit(Node{kind, std::move(from), std::move(to), attributes});
  }
  // Emits the row's operation on the operator's own inputs and outputs.
  Status emit(const Attributes& attributes = {}) const {
    return emit(op, inputs, outputs, attributes);
  }
  Status emit_external(std::shared_ptr<ExternalOperation> external) const;

  // For rules that emit several nodes. Each adds a node and returns its output, which has `type`,
  // or else the first input's type and quantization. Errors go to `failure`.
  TensorId compute(DType type, Op kind, std::vector<TensorId> from,
                   const Attributes& attributes = {});
  TensorId compute(Op kind, std::vector<TensorId> from, const Attributes& attributes = {});
  TensorId cast(TensorId id, DType type) {
    return tensor(id).type == type ? id : compute(type, Op::kCast, {id});
  }
  TensorId shape_of(TensorId id) { return compute(DType::kInt32, Op::kShape, {id}); }
  // A vector without its first element.
  TensorId without_first(TensorId id) { return compute(Op::kSlice, {id, ints({1}), ints({-1})}); }
  void record_failure(const Status& status) {
    if (failure.ok()) failure = status;
  }
  // Casts `result` into the operator's only output, which undoes any widening of the first input's
  // type.
  Status set_output(TensorId result) const;

  // For an attribute that TFLite gives as a tensor of one integer, which need not be a constant.
  using ScalarDecoder = std::function<Attributes(int32_t)>;
  Result<Node> node_with_scalar(std::vector<TensorId> from, TensorId scalar,
                                ScalarDecoder decode) const;
  Status emit_with_scalar(std::vector<TensorId> from, TensorId scalar, ScalarDecoder decode) const {
    LINNET_ASSIGN(Node node, node_with_scalar(std::move(from), scalar, std::move(decode)));
    return emit(std::move(node));
  }

  // Early dynamic-range files declare their signed weights as uint8. If `data` is float, this
  // replaces such inputs by int8 ones.
  void mend_hybrid_weights(TensorId data);
};

// Converts a fused activation. `emit` splits a fused tanh into a node of its own.
Result<Activation> activation_of(TfLiteFusedActivation activation);

// The padding must be SAME or VALID.
Result<Window> window_of(TfLitePadding padding, int stride_y, int stride_x, int dilation_y = 1,
                         int dilation_x = 1);

Result<Pool> pool_of(const TfLitePoolParams& params);

}  // namespace linnet::tflite
