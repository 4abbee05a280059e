// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/operations/operands.h"

namespace linnet {
namespace {

void read_call_operands(NnapiOperands& operands) {
  const int32_t first = operands.subgraph();
  operands.set(Subgraphs{first, operands.subgraph()});
  constexpr OperandTypes kValues = operand::kTensors | operand::kScalars;
  for (size_t i = operands.op() == Op::kIf ? 3 : 2; i < operands.input_count(); ++i) {
    operands.tensor(kValues);
  }
  operands.require(operands.output_count() > 0, "there is no output");
  for (size_t i = 0; i < operands.output_count(); ++i) operands.output(kValues);
}

void read_if_operands(NnapiOperands& operands) {
  operands.tensor(operand::kBool, {1, 1});
  operands.require(operands.input_tensor(0).shape.is_compatible_with({1}),
                   "the condition must have shape [1]");
  read_call_operands(operands);
}

constexpr NnapiDecoder kDecoders[] = {
    {Op::kIf, read_if_operands},
    {Op::kWhile, read_call_operands},
};

}  // namespace

std::span<const NnapiDecoder> control_decoders() { return kDecoders; }

}  // namespace linnet
