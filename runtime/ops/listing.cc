// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/listing.h"

#include "runtime/graph/elements.h"
#include "runtime/ops/op.h"

namespace linnet {
namespace {

std::string operand_text(const Graph& graph, TensorId id) {
  if (id == kNoTensor) return " -";
  const Tensor& tensor = graph.tensors[id];
  if (!tensor.is_constant()) return cat(" %", id, ":", tensor);
  const bool is_index_list = (tensor.type == DType::kInt32 || tensor.type == DType::kInt64) &&
                             tensor.shape.elements() <= kMaxRank;
  if (!is_index_list) return cat(" const:", tensor);
  std::string values;
  for (const int64_t value : integer_values(tensor))
    values += cat(values.empty() ? "" : ",", value);
  return cat(" {", values, "}");
}

std::string operands_text(const Graph& graph, const std::vector<TensorId>& ids) {
  std::string text;
  for (const TensorId id : ids) text += operand_text(graph, id);
  return text;
}

}  // namespace

std::vector<std::string> list_graph(const Graph& graph) {
  std::vector<std::string> lines = {"inputs" + operands_text(graph, graph.inputs)};
  for (const Node& node : graph.nodes) {
    lines.push_back(cat(node.origin, " ", node.op, operands_text(graph, node.inputs), " ->",
                        operands_text(graph, node.outputs)));
  }
  lines.push_back("outputs" + operands_text(graph, graph.outputs));
  return lines;
}

}  // namespace linnet
