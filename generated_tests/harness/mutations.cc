// SPDX-License-Identifier: Apache-2.0

#include "generated_tests/harness/mutations.h"

#include <android/NeuralNetworks.h>

namespace linnet::conformance {
namespace {

constexpr int32_t kUnknownCode = 9999;

Operation& tested_operation(Graph& graph) { return graph.operations.back(); }
uint32_t& pick(Indices& indices, uint32_t selector) { return indices[selector % indices.size()]; }
Operand& result(Graph& graph, uint32_t selector) {
  return graph.operands[pick(tested_operation(graph).outputs, selector)];
}

uint32_t add(Graph& graph, const Operand& operand) {
  graph.operands.push_back(operand);
  return static_cast<uint32_t>(graph.operands.size() - 1);
}

// No operation takes a UINT32.
uint32_t add_unsigned_scalar(Graph& graph) {
  return add(graph, {.type = ANEURALNETWORKS_UINT32,
                     .role = Role::Constant,
                     .data = std::make_shared<Bytes>(Bytes{1, 0, 0, 0})});
}

// Applies `damage` to the first operand that it accepts, searching cyclically from `selector`.
bool some_operand(Graph& graph, uint32_t selector, bool (*damage)(Operand&)) {
  for (size_t i = 0; i < graph.operands.size(); ++i) {
    if (damage(graph.operands[(selector + i) % graph.operands.size()])) return true;
  }
  return false;
}

bool is_quant8(const Operand& operand) {
  return operand.type == ANEURALNETWORKS_TENSOR_QUANT8_ASYMM ||
         operand.type == ANEURALNETWORKS_TENSOR_QUANT8_ASYMM_SIGNED;
}

bool unknown_operation(Graph& graph, uint32_t) {
  tested_operation(graph).type = kUnknownCode;
  return true;
}

bool unknown_operand_type(Graph& graph, uint32_t selector) {
  graph.operands[selector % graph.operands.size()].type = kUnknownCode;
  return true;
}

bool index_out_of_range(Graph& graph, uint32_t selector) {
  Indices* lists[] = {&tested_operation(graph).inputs, &tested_operation(graph).outputs,
                      &graph.inputs, &graph.outputs};
  pick(*lists[selector % 4], selector / 4) = static_cast<uint32_t>(graph.operands.size());
  return true;
}

bool no_inputs(Graph& graph, uint32_t) {
  tested_operation(graph).inputs.clear();
  return true;
}

bool extra_input(Graph& graph, uint32_t) {
  tested_operation(graph).inputs.push_back(add_unsigned_scalar(graph));
  return true;
}

bool extra_output(Graph& graph, uint32_t) {
  graph.outputs.push_back(add(
      graph,
      {.type = ANEURALNETWORKS_UINT32, .role = Role::Output, .data = std::make_shared<Bytes>(4)}));
  tested_operation(graph).outputs.push_back(graph.outputs.back());
  return true;
}

bool input_of_wrong_type(Graph& graph, uint32_t selector) {
  pick(tested_operation(graph).inputs, selector) = add_unsigned_scalar(graph);
  return true;
}

bool output_of_wrong_type(Graph& graph, uint32_t selector) {
  Operand& output = result(graph, selector);
  if (output.dimensions.empty()) return false;
  size_t elements = 1;
  for (uint32_t size : output.dimensions) elements *= size;
  const bool was_bool = output.type == ANEURALNETWORKS_TENSOR_BOOL8;
  output = {.type = was_bool ? ANEURALNETWORKS_TENSOR_FLOAT32 : ANEURALNETWORKS_TENSOR_BOOL8,
            .role = output.role,
            .dimensions = output.dimensions,
            .data = std::make_shared<Bytes>(elements * (was_bool ? 4 : 1))};
  return true;
}

bool output_of_wrong_shape(Graph& graph, uint32_t selector) {
  Operand& output = result(graph, selector);
  if (output.dimensions.empty() || output.data->empty()) return false;
  pick(output.dimensions, selector) *= 2;
  output.data = std::make_shared<Bytes>(2 * output.data->size());
  return true;
}

bool bad_scale(Graph& graph, uint32_t selector) {
  return some_operand(graph, selector, [](Operand& operand) {
    if (!operand.channel_scales.empty()) {
      operand.channel_scales.back() = 0;
    } else {
      operand.scale = is_quant8(operand) ? 0 : -1;
    }
    return operand.role != Role::Subgraph;
  });
}

bool bad_zero_point(Graph& graph, uint32_t selector) {
  return some_operand(graph, selector, [](Operand& operand) {
    if (!is_quant8(operand)) return false;
    operand.zero_point = operand.type == ANEURALNETWORKS_TENSOR_QUANT8_ASYMM ? 256 : -129;
    return true;
  });
}

bool constant_of_wrong_length(Graph& graph, uint32_t selector) {
  return some_operand(graph, selector, [](Operand& operand) {
    if (operand.role != Role::Constant && operand.role != Role::MemoryConstant) return false;
    operand.data = std::make_shared<Bytes>(operand.data->size() + 1);
    return true;
  });
}

bool required_input_omitted(Graph& graph, uint32_t) {
  uint32_t& index = tested_operation(graph).inputs.front();
  Operand omitted = graph.operands[index];
  omitted.role = Role::OmittedConstant;
  index = add(graph, omitted);
  return true;
}

bool input_never_written(Graph& graph, uint32_t selector) {
  uint32_t& index = pick(tested_operation(graph).inputs, selector);
  Operand orphan = graph.operands[index];
  orphan.role = Role::Temporary;
  index = add(graph, orphan);
  return true;
}

bool output_never_written(Graph& graph, uint32_t selector) {
  uint32_t& index = pick(tested_operation(graph).outputs, selector);
  index = add(graph, Operand(graph.operands[index]));
  return true;
}

bool output_written_twice(Graph& graph, uint32_t) {
  graph.operations.push_back(Operation(tested_operation(graph)));
  return true;
}

bool output_is_also_an_input(Graph& graph, uint32_t selector) {
  graph.inputs.push_back(pick(graph.outputs, selector));
  return true;
}

bool cycle(Graph& graph, uint32_t) {
  tested_operation(graph).inputs.front() = tested_operation(graph).outputs.front();
  return true;
}

constexpr Mutation kMutations[] = {
    {"an unknown operation code", unknown_operation},
    {"an unknown operand type", unknown_operand_type},
    {"an operand index out of range", index_out_of_range},
    {"an operation without inputs", no_inputs},
    {"an input too many", extra_input},
    {"an output too many", extra_output},
    {"an input of the wrong type", input_of_wrong_type},
    {"an output of the wrong type", output_of_wrong_type},
    {"an output of the wrong shape", output_of_wrong_shape},
    {"a scale that is not positive", bad_scale},
    {"a zero point out of range", bad_zero_point},
    {"a constant of the wrong length", constant_of_wrong_length},
    {"a required input omitted", required_input_omitted},
    {"an input that nothing writes", input_never_written},
    {"an output that nothing writes", output_never_written},
    {"an output written twice", output_written_twice},
    {"an output that is also an input", output_is_also_an_input},
    {"a cycle", cycle},
};

}  // namespace

std::span<const Mutation> mutations() { return kMutations; }

}  // namespace linnet::conformance
