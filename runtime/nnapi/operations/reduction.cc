// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/operations/operands.h"

namespace linnet {
namespace {

template <OperandTypes kTypes>
void read_reduction(NnapiOperands& operands) {
  operands.output(operands.tensor(kTypes, {.max = 4}));
  operands.tensor(operand::kInt32);
  const bool keep_dims = operands.op() == Op::kMean ? operands.int32() > 0 : operands.boolean();
  operands.set(Reduction{.keep_dims = keep_dims, .scalar_as_vector = true});
}

void read_arg_reduction(NnapiOperands& operands) {
  operands.tensor(operand::kReals | operand::kInt32);
  operands.set(ArgReduction{.axis = operands.int32(0), .scalar_as_vector = true});
  operands.output(operand::kInt32);
}

void read_top_k(NnapiOperands& operands) {
  operands.output(operands.tensor(operand::kReals | operand::kInt32));
  operands.tensor(operand::kScalarInt32);
  operands.output(operand::kInt32);
  operands.set(TopK{.later_first = true});
}

constexpr NnapiDecoder kDecoders[] = {
    {Op::kArgMax, read_arg_reduction},
    {Op::kArgMin, read_arg_reduction},
    {Op::kMean, read_reduction<operand::kReals>},
    {Op::kReduceAll, read_reduction<operand::kBool>},
    {Op::kReduceAny, read_reduction<operand::kBool>},
    {Op::kReduceMax, read_reduction<operand::kReals>},
    {Op::kReduceMin, read_reduction<operand::kReals>},
    {Op::kReduceProd, read_reduction<operand::kFloats>},
    {Op::kReduceSum, read_reduction<operand::kFloats>},
    {Op::kTopKV2, read_top_k},
};

}  // namespace

std::span<const NnapiDecoder> reduction_decoders() { return kDecoders; }

}  // namespace linnet
