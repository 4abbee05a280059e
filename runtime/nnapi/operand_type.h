// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/graph/tensor.h"
#include "runtime/nnapi/call.h"

namespace linnet::nnapi {

// An OperandCode, with the element type, shape and quantization that go with it.
struct OperandType {
  int32_t code;
  Tensor tensor;
};

Result<OperandType> parse_operand_type(const ANeuralNetworksOperandType& type);

// A rank or dimension of 0 is unknown.
Result<Shape> parse_shape(uint32_t rank, const uint32_t* dimensions);

// Combines the known dimensions of two shapes. Refuses shapes that conflict.
Result<Shape> merge_shapes(const Shape& a, const Shape& b);

// Refuses types that differ in anything but unknown dimensions.
Status check_compatible(const OperandType& a, const OperandType& b);

// The bytes of a tensor of this static shape. Refuses what is beyond the limits.
Result<size_t> checked_bytes(DType type, const Shape& shape);

}  // namespace linnet::nnapi
