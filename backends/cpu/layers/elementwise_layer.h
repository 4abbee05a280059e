// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <vector>

#include "backends/cpu/builder.h"
#include "backends/cpu/kernels/elementwise.h"

namespace linnet::cpu {

struct ElementwiseProgram {
  static constexpr size_t kMostOperands = 64;
  struct Operand {
    enum class Kind { kInput, kOutput, kConstant, kTemporary };
    Kind kind;
    TensorId tensor = kNoTensor;  // An input is broadcast to the program's shape.
    float constant = 0;
  };

  Shape shape;
  std::vector<Instruction> instructions = {};
  std::vector<Operand> operands = {};
};

void add_elementwise(Builder& builder, const ElementwiseProgram& program);

// y = table[x], indexed by x's raw bytes.
void add_table(Builder& builder, TensorId x, TensorId y, const std::vector<uint8_t>& table);
// The same for 16-bit tensors. The table is a tensor, and is indexed by x's bits.
void add_wide_table(Builder& builder, TensorId x, TensorId y, TensorId table);

}  // namespace linnet::cpu
