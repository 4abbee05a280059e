// SPDX-License-Identifier: Apache-2.0

#include "backends/tests/plain_interpreter.h"

#include "runtime/device/device.h"
#include "runtime/ops/shape_rule.h"

namespace linnet {
namespace {

using Values = PlainInterpreter::Values;

bool holds(const Tensor& condition) { return *condition.values<uint8_t>() != 0; }

Result<Values> run_kernel(const Graph& graph, Node node, const Values& operands) {
  Graph single;
  for (size_t i = 0; i < operands.size(); ++i) {
    if (node.has_input(i)) node.inputs[i] = single.add(operands[i]);
  }
  for (TensorId& id : node.outputs) id = single.add(graph.tensors[id]);
  LINNET_TRY(infer_shapes(single, node));
  Values results;
  for (const TensorId id : node.outputs) results.push_back(single.tensors[id]);
  // Kernels must not be called with only empty outputs.
  if (std::all_of(results.begin(), results.end(), [](const Tensor& y) { return y.bytes() == 0; })) {
    for (Tensor& result : results) result.data = allocate_constant(0);
    return results;
  }
  single.outputs = node.outputs;
  single.nodes = {std::move(node)};
  return evaluate(reference_device(), single, {}, {});
}

}  // namespace

Result<Values> PlainInterpreter::run(int graph, const Values& inputs) {
  const Graph& source = model_.graphs[graph];
  Values known = source.tensors;
  const auto values_of = [&](const std::vector<TensorId>& ids) {
    Values values;
    for (const TensorId id : ids) values.push_back(id != kNoTensor ? known[id] : Tensor());
    return values;
  };
  for (size_t i = 0; i < inputs.size(); ++i) known[source.inputs[i]] = inputs[i];
  for (const Node& node : source.nodes) {
    LINNET_ASSIGN(const Values results, run_node(source, node, values_of(node.inputs)));
    for (size_t i = 0; i < node.outputs.size(); ++i) known[node.outputs[i]] = results[i];
  }
  return values_of(source.outputs);
}

Result<Values> PlainInterpreter::run_node(const Graph& graph, const Node& node, Values operands) {
  switch (node.op) {
    case Op::kIf: {
      const Subgraphs& branches = node.get<Subgraphs>();
      return run(holds(operands[0]) ? branches.first : branches.second,
                 {operands.begin() + 1, operands.end()});
    }
    case Op::kWhile:
      return run_loop(node.get<Subgraphs>(), std::move(operands));
    case Op::kComposite:
      return run(node.get<Composite>().decomposition, operands);
    case Op::kCallOnce: {
      const int callee = node.get<Subgraphs>().first;
      if (was_called_[callee]) return Values();
      was_called_[callee] = true;
      return run(callee, {});
    }
    case Op::kReadVariable:
      return read_variable(node.get<Reference>().index);
    case Op::kAssignVariable:
      variables_[node.get<Reference>().index] = operands[0];
      return Values();
    default:
      return run_kernel(graph, node, operands);
  }
}

Result<Values> PlainInterpreter::run_loop(const Subgraphs& graphs, Values operands) {
  while (true) {
    LINNET_ASSIGN(const Values verdict, run(graphs.first, operands));
    if (!holds(verdict[0])) return operands;
    LINNET_ASSIGN(const Values carried, run(graphs.second, operands));
    std::copy(carried.begin(), carried.end(), operands.begin());
  }
}

Result<Values> PlainInterpreter::read_variable(int index) const {
  Tensor value = variables_[index];
  LINNET_CHECK(value.shape.is_static(), "variable ", index, " has no value");
  if (!value.is_constant()) {
    const std::shared_ptr<void> zeros = allocate_constant(value.bytes());
    for (int64_t i = 0; i < value.shape.elements(); ++i) store_real(value, zeros.get(), i, 0);
    value.data = zeros;
  }
  return Values{value};
}

}  // namespace linnet
