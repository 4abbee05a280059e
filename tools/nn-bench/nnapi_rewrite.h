// SPDX-License-Identifier: Apache-2.0

// What the rules that write a node with NNAPI's operands have in common.
#pragma once

#include "runtime/ops/attributes.h"
#include "tools/nn-bench/nnapi_writer.h"

namespace linnet::bench {

using Operands = std::vector<TensorId>;

// A rule's argument: one resolved node, with shorthands for writing its NNAPI operands.
struct Rewrite {
  NnapiWriter& writer;
  const Node& node;

  const Tensor& input(size_t index) const { return writer.source().input_of(node, index); }
  const Tensor& output(size_t index = 0) const { return writer.source().output_of(node, index); }
  TensorId operand(size_t index) const { return writer.operand(node.inputs[index]); }
  TensorId result(size_t index = 0) const { return writer.operand(node.outputs[index]); }
  TensorId code(Activation activation) const {
    return writer.int32(static_cast<int32_t>(activation));
  }
  TensorId axis(int32_t axis, int rank) const {
    return writer.int32(axis < 0 ? axis + rank : axis);
  }

  // The node's inputs, followed by `scalars`.
  Operands inputs_and(const Operands& scalars) const {
    Operands operands;
    for (const TensorId id : node.inputs) {
      if (id != kNoTensor) operands.push_back(writer.operand(id));
    }
    operands.insert(operands.end(), scalars.begin(), scalars.end());
    return operands;
  }

  Status write(Op op, const Operands& inputs) const {
    Operands outputs;
    for (const TensorId id : node.outputs) outputs.push_back(writer.operand(id));
    return writer.write(op, inputs, outputs);
  }
  Status write_with(const Operands& scalars) const { return write(node.op, inputs_and(scalars)); }

  // Appends explicit paddings and strides, followed by `more`.
  void append(Operands& operands, const Window& window, const Operands& more) const {
    for (const int32_t value : {window.x.pad_before, window.x.pad_after, window.y.pad_before,
                                window.y.pad_after, window.x.stride, window.y.stride}) {
      operands.push_back(writer.int32(value));
    }
    operands.insert(operands.end(), more.begin(), more.end());
  }
};

// In nnapi_indexing.cc.
Status along_axis(const Rewrite& op);
Status concatenation(const Rewrite& op);
Status gather(const Rewrite& op);
Status gather_nd(const Rewrite& op);
Status pack(const Rewrite& op);
Status parts(const Rewrite& op);
Status strided_slice(const Rewrite& op);

// In nnapi_recurrent.cc.
Status recurrent(const Rewrite& op);

}  // namespace linnet::bench
