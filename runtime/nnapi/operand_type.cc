// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/operand_type.h"

#include <cmath>

#include "runtime/nnapi/operations/operands.h"

namespace linnet::nnapi {
namespace {

enum class Scaling { kNone, kOptional, kSymmetric, kAsymmetric };

struct CodeTraits {
  DType type;
  Scaling scaling = Scaling::kNone;
};

// Indexed by OperandCode.
constexpr CodeTraits kCodeTraits[] = {
    {DType::kFloat32},
    {DType::kInt32},
    {DType::kUInt32},
    {DType::kFloat32},
    {DType::kInt32, Scaling::kOptional},
    {DType::kUInt8, Scaling::kAsymmetric},
    {DType::kBool},
    {DType::kInt16, Scaling::kSymmetric},
    {DType::kFloat16},
    {DType::kBool},
    {DType::kFloat16},
    {DType::kInt8},
    {DType::kUInt16, Scaling::kAsymmetric},
    {DType::kInt8, Scaling::kSymmetric},
    {DType::kInt8, Scaling::kAsymmetric},
    {DType::kUInt32},
};
static_assert(std::size(kCodeTraits) == ANEURALNETWORKS_MODEL + 1);

Status check_quantization(const ANeuralNetworksOperandType& type, const CodeTraits& traits) {
  const char* name = operand_code_name(type.type);
  const bool may_be_zero = traits.scaling == Scaling::kNone || traits.scaling == Scaling::kOptional;
  const bool scale_fits = type.scale == 0 ? may_be_zero
                                          : traits.scaling != Scaling::kNone && type.scale > 0 &&
                                                std::isfinite(type.scale);
  LINNET_CHECK(scale_fits, name, " cannot have scale ", type.scale);
  const IntegerRange range =
      traits.scaling == Scaling::kAsymmetric ? range_of(traits.type) : IntegerRange{0, 0};
  LINNET_CHECK(type.zeroPoint >= range.min && type.zeroPoint <= range.max, name,
               " cannot have zero point ", type.zeroPoint);
  return {};
}

}  // namespace

Result<Shape> parse_shape(uint32_t rank, const uint32_t* dimensions) {
  if (rank == 0) return Shape::unranked();
  LINNET_CHECK(dimensions != nullptr, "the rank is ", rank, ", but the dimensions are NULL");
  LINNET_CHECK(rank <= kMaxRank, "rank ", rank, " is above the limit of ", kMaxRank);
  int64_t sizes[kMaxRank];
  std::copy_n(dimensions, rank, sizes);
  LINNET_ASSIGN(Shape shape, Shape::checked({sizes, rank}));
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 0) shape[axis] = Shape::kUnknown;
  }
  return shape;
}

Result<OperandType> parse_operand_type(const ANeuralNetworksOperandType& type) {
  LINNET_CHECK(type.type >= 0 && type.type < std::ssize(kCodeTraits), "operand type ", type.type,
               " is unknown");
  const CodeTraits& traits = kCodeTraits[type.type];
  LINNET_TRY(check_quantization(type, traits));
  Tensor tensor{.type = traits.type, .shape = {}, .quantization = {type.scale, type.zeroPoint}};
  if ((operand::kTensors >> type.type & 1) != 0) {
    LINNET_ASSIGN(tensor.shape, parse_shape(type.dimensionCount, type.dimensions));
    LINNET_TRY(validate(tensor));
  } else {
    LINNET_CHECK(type.dimensionCount == 0, operand_code_name(type.type),
                 " is a scalar, but is given rank ", type.dimensionCount);
  }
  return OperandType{type.type, std::move(tensor)};
}

Result<Shape> merge_shapes(const Shape& a, const Shape& b) {
  LINNET_CHECK(a.is_compatible_with(b), "the shapes ", a, " and ", b, " conflict");
  Shape merged = a.has_rank() ? a : b;
  for (int axis = 0; axis < b.rank(); ++axis) merged[axis] = std::max(merged[axis], b[axis]);
  return merged;
}

Status check_compatible(const OperandType& a, const OperandType& b) {
  LINNET_CHECK(a.code == b.code, "the types ", operand_code_name(a.code), " and ",
               operand_code_name(b.code), " conflict");
  LINNET_CHECK(same_encoding(a.tensor, b.tensor), "the quantization of ", a.tensor, " and of ",
               b.tensor, " conflict");
  return merge_shapes(a.tensor.shape, b.tensor.shape).status();
}

Result<size_t> checked_bytes(DType type, const Shape& shape) {
  const Tensor tensor{.type = type, .shape = shape};
  LINNET_TRY(validate(tensor));
  return tensor.bytes();
}

}  // namespace linnet::nnapi
