// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/operations/operands.h"

namespace linnet {
namespace {

void read_gather(NnapiOperands& operands) {
  operands.output(operands.tensor(operand::kReals | operand::kInt32));
  operands.set(Gather{.axis = operands.int32(0)});
  operands.tensor(operand::kInt32);
}

void read_fill(NnapiOperands& operands) {
  operands.tensor(operand::kInt32);
  const OperandTypes type = operands.output(operand::kFloats | operand::kInt32);
  operands.tensor(type == operand::kInt32 ? operand::kScalarInt32 : operand::real_scalar_for(type));
}

void read_rank(NnapiOperands& operands) {
  operands.tensor(operand::kTensors);
  operands.output(operand::kScalarInt32);
}

constexpr NnapiDecoder kDecoders[] = {
    {Op::kFill, read_fill},
    {Op::kGather, read_gather},
    {Op::kRank, read_rank},
};

}  // namespace

std::span<const NnapiDecoder> indexing_decoders() { return kDecoders; }

}  // namespace linnet
