// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/operations/operands.h"
#include "runtime/ops/recurrent_attributes.h"

namespace linnet {
namespace {

void read_multinomial_operands(NnapiOperands& operands) {
  operands.tensor(operand::kFloats);
  operands.set(Multinomial{operands.int32()});
  operands.tensor(operand::kInt32);
  operands.output(operand::kInt32);
}

constexpr NnapiDecoder kDecoders[] = {
    {Op::kRandomMultinomial, read_multinomial_operands},
};

}  // namespace

std::span<const NnapiDecoder> signal_decoders() { return kDecoders; }

}  // namespace linnet
