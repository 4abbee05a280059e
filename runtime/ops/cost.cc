// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/cost.h"

#include "runtime/graph/topology.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/table.h"

namespace linnet {
namespace {

// Each weight matrix among the inputs `first` to `last` multiplies every row of x once.
int64_t recurrent_macs(const Graph& graph, const Node& node, size_t first, size_t last) {
  const Shape& x = graph.input_of(node, 0).shape;
  int64_t weights = 0;
  for (size_t i = first; i <= last; ++i) {
    if (node.has_input(i) && graph.input_of(node, i).shape.rank() == 2) {
      weights += graph.input_of(node, i).shape.elements();
    }
  }
  return x.product(0, x.rank() - 1) * std::min(weights, kMaxElements);
}

int64_t resolved_macs(const Graph& graph, const Node& node) {
  const Shape& x = graph.input_of(node, 0).shape;
  const Shape& y = graph.output_of(node).shape;
  const auto weights = [&] { return graph.input_of(node, 1).shape.elements(); };
  switch (node.op) {
    case Op::kConv2d:
    case Op::kConv3d:
    case Op::kDepthwiseConv2d:
    case Op::kFullyConnected:
    case Op::kGroupedConv2d:
      return y.product(0, y.rank() - 1) * weights();
    case Op::kTransposeConv2d:
    case Op::kTransposeConv3d:
      return x.product(0, x.rank() - 1) * weights();
    case Op::kBatchMatmul:
      return y.elements() *
             x[std::max(x.rank() - (node.get<BatchMatmul>().transpose_a ? 2 : 1), 0)];
    case Op::kLstm:
    case Op::kQuantizedLstm:
    case Op::kUnidirectionalSequenceLstm:
      return recurrent_macs(graph, node, 1, 16);
    case Op::kBidirectionalSequenceLstm:
      return recurrent_macs(graph, node, 1, 34);
    case Op::kRnn:
    case Op::kUnidirectionalSequenceRnn:
    case Op::kSvdf:
      return recurrent_macs(graph, node, 1, 2);
    default:
      return 0;
  }
}

}  // namespace

bool is_resolved(const Graph& graph, const Node& node) {
  bool resolved = node.is_decoded();
  const auto check = [&](TensorId id) {
    resolved = resolved && graph.tensors[id].shape.is_static();
  };
  for_each_read(node, check);
  std::for_each(node.outputs.begin(), node.outputs.end(), check);
  // A caller may declare all shapes, and still pass an operand that decides them only at execution.
  for_each_shape_input(node, [&](TensorId id) { resolved &= graph.tensors[id].is_constant(); });
  return resolved;
}

int64_t count_macs(const Graph& graph, const Node& node) {
  if (!node.has_input(0) || node.outputs.empty() || !is_resolved(graph, node)) return 0;
  // Far more than can be run, yet small enough that the sum over a graph, with the nodes that
  // passes add, cannot overflow.
  constexpr int64_t kMost = INT64_MAX / 2 / kMaxOperations;
  return std::min(resolved_macs(graph, node), kMost);
}

int64_t count_bytes(const Graph& graph, const Node& node) {
  int64_t bytes = 0;
  const auto add = [&](TensorId id) {
    const Tensor& tensor = graph.tensors[id];
    if (tensor.shape.is_static()) bytes += static_cast<int64_t>(tensor.bytes());
  };
  for_each_read(node, add);
  std::for_each(node.outputs.begin(), node.outputs.end(), add);
  return bytes;
}

}  // namespace linnet
