// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/operations/operands.h"

namespace linnet {
namespace {

// Reads x and y. These operations do not requantize, so both need the same scale and zero point.
OperandTypes read_image(NnapiOperands& operands, OperandTypes allowed = operand::kReals) {
  const OperandTypes type = operands.tensor(allowed, {4, 4});
  operands.output(type);
  operands.require_value(same_encoding(operands.input_tensor(0), operands.output_tensor(0)),
                         "the output's scale and zero point are not the input's");
  return type;
}

void read_pool_operands(NnapiOperands& operands) {
  read_image(operands, operands.op() == Op::kL2Pool2d ? operand::kFloats : operand::kReals);
  Pool pool{.window = read_window(operands, operands.input_count() >= 10)};
  pool.width = operands.int32();
  pool.height = operands.int32();
  pool.activation = operands.activation();
  if (operands.has_more()) operands.layout();
  operands.set(pool);
}

void read_resize_operands(NnapiOperands& operands) {
  const OperandTypes scalar = operand::real_scalar_for(read_image(operands));
  Resize resize;
  if (operands.input_type(1) == operand::kScalarInt32) {
    resize.width = operands.int32();
    resize.height = operands.int32();
  } else {
    resize.width_scale = operands.real(scalar);
    resize.height_scale = operands.real(scalar);
  }
  if (operands.op() == Op::kResizeNearestNeighbor || operands.has_more()) operands.layout();
  resize.align_corners = operands.has_more() && operands.boolean();
  resize.half_pixel_centers = operands.has_more() && operands.boolean();
  operands.set(resize);
}

void read_depth_and_space_operands(NnapiOperands& operands) {
  read_image(operands);
  operands.set(BlockSize{operands.int32()});
  if (operands.has_more()) operands.layout();
}

void read_batch_and_space_operands(NnapiOperands& operands) {
  read_image(operands);
  operands.tensor(operand::kInt32, {1, 1});
  if (operands.op() == Op::kSpaceToBatchNd) operands.tensor(operand::kInt32, {2, 2});
  if (operands.has_more()) operands.layout();
}

constexpr NnapiDecoder kDecoders[] = {
    {Op::kAveragePool2d, read_pool_operands},
    {Op::kBatchToSpaceNd, read_batch_and_space_operands},
    {Op::kDepthToSpace, read_depth_and_space_operands},
    {Op::kL2Pool2d, read_pool_operands},
    {Op::kMaxPool2d, read_pool_operands},
    {Op::kResizeBilinear, read_resize_operands},
    {Op::kResizeNearestNeighbor, read_resize_operands},
    {Op::kSpaceToBatchNd, read_batch_and_space_operands},
    {Op::kSpaceToDepth, read_depth_and_space_operands},
};

}  // namespace

std::span<const NnapiDecoder> image_decoders() { return kDecoders; }

}  // namespace linnet
