// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/operations/operands.h"

namespace linnet {
namespace {

// Reads x and y, and returns the type of the real scalars that go with them.
OperandTypes read_normalized(NnapiOperands& operands, OperandTypes allowed, Ranks ranks = {1, 4}) {
  return operand::real_scalar_for(operands.output(operands.tensor(allowed, ranks)));
}

int32_t read_optional_axis(NnapiOperands& operands) {
  return operands.has_more() ? operands.int32(-1) : -1;
}

void read_softmax_operands(NnapiOperands& operands) {
  const float beta = operands.real(read_normalized(operands, operand::kReals));
  operands.require_value(beta > 0, "beta is not positive");
  const Tensor& y = operands.output_tensor(0);
  operands.require_value(is_float(y.type) || (y.quantization.scale == 1.0F / 256 &&
                                              y.quantization.zero_point == range_of(y.type).min),
                         "the output needs a scale of 1/256 and the lowest zero point");
  operands.set(Softmax{beta, read_optional_axis(operands)});
}

void read_log_softmax_operands(NnapiOperands& operands) {
  const OperandTypes scalar = read_normalized(operands, operand::kFloats, {1, kMaxRank});
  operands.set(Softmax{.beta = operands.real(scalar), .axis = operands.int32(-1)});
}

void read_l2_operands(NnapiOperands& operands) {
  read_normalized(operands, operand::kReals);
  operands.set(Axis{read_optional_axis(operands)});
}

void read_local_response_operands(NnapiOperands& operands) {
  const OperandTypes scalar = read_normalized(operands, operand::kFloats);
  operands.set(LocalResponse{.radius = operands.int32(),
                             .bias = operands.real(scalar),
                             .alpha = operands.real(scalar),
                             .beta = operands.real(scalar),
                             .axis = read_optional_axis(operands)});
}

void read_instance_operands(NnapiOperands& operands) {
  const OperandTypes scalar = read_normalized(operands, operand::kFloats, {4, 4});
  operands.set(InstanceNormalization{.gamma = operands.real(scalar),
                                     .beta = operands.real(scalar),
                                     .epsilon = operands.real(scalar)});
  operands.layout();
}

constexpr NnapiDecoder kDecoders[] = {
    {Op::kInstanceNormalization, read_instance_operands},
    {Op::kL2Normalization, read_l2_operands},
    {Op::kLocalResponseNormalization, read_local_response_operands},
    {Op::kLogSoftmax, read_log_softmax_operands},
    {Op::kSoftmax, read_softmax_operands},
};

}  // namespace

std::span<const NnapiDecoder> normalization_decoders() { return kDecoders; }

}  // namespace linnet
