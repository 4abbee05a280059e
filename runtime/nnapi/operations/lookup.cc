// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/operations/operands.h"
#include "runtime/ops/recurrent_attributes.h"

namespace linnet {
namespace {

// Reads the table, and the output that its rows are copied to.
void read_table(NnapiOperands& operands, size_t index, OperandTypes allowed) {
  operands.output(operands.tensor(allowed));
  operands.require_value(same_encoding(operands.input_tensor(index), operands.output_tensor(0)),
                         "the output must be quantized as the table is");
}

void read_embedding_operands(NnapiOperands& operands) {
  operands.tensor(operand::kInt32);
  read_table(operands, 1, operand::kReals | operand::kInt32);
}

void read_hashtable_operands(NnapiOperands& operands) {
  operands.tensor(operand::kInt32);
  operands.tensor(operand::kInt32);
  read_table(operands, 2, operand::kFloat32 | operand::kInt32 | operand::kQuant8Unsigned);
  operands.output(operand::kQuant8Unsigned);
}

void read_lsh_operands(NnapiOperands& operands) {
  using Kind = LshProjection::Kind;
  const OperandTypes real = operands.tensor(operand::kFloats);
  operands.tensor(operand::kFloats | operand::kInt32 | operand::kQuant8Unsigned);
  operands.tensor(real);
  const auto kind = static_cast<Kind>(operands.int32());
  operands.require_value(kind >= Kind::kSparseDeprecated && kind <= Kind::kSparse,
                         "the projection type must be 1, 2 or 3");
  operands.set(LshProjection{kind});
  operands.output(operand::kInt32);
}

constexpr NnapiDecoder kDecoders[] = {
    {Op::kEmbeddingLookup, read_embedding_operands},
    {Op::kHashtableLookup, read_hashtable_operands},
    {Op::kLshProjection, read_lsh_operands},
};

}  // namespace

std::span<const NnapiDecoder> lookup_decoders() { return kDecoders; }

}  // namespace linnet
