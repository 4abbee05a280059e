// SPDX-License-Identifier: Apache-2.0

#include "runtime/nnapi/operations/operands.h"
#include "runtime/ops/detection_attributes.h"

namespace linnet {
namespace {

// The type of box coordinates, given that of the scores or features: the same float type, or else
// QUANT16_ASYMM.
OperandTypes coordinates_for(OperandTypes values) {
  return (values & operand::kFloats) != 0 ? values : operand::kQuant16Unsigned;
}

// Quantized coordinates are eighths of a pixel.
void require_eighths(NnapiOperands& operands, std::initializer_list<size_t> inputs) {
  for (const size_t index : inputs) {
    const Tensor& tensor = operands.input_tensor(index);
    operands.require_value(is_float(tensor.type) || tensor.quantization == Quantization{0.125F, 0},
                           "quantized coordinates need a scale of 0.125 and a zero point of 0");
  }
}

void read_bbox_transform_operands(NnapiOperands& operands) {
  const OperandTypes type = operands.tensor(operand::kFloats | operand::kQuant16Unsigned, {2, 2});
  operands.tensor(type == operand::kQuant16Unsigned ? operand::kQuant8 : type, {2, 2});
  operands.tensor(operand::kInt32, {1, 1});
  operands.tensor(type, {2, 2});
  operands.output(type);
  require_eighths(operands, {0, 3});
}

// Reads values of the given rank, their boxes, and the image that each box belongs to.
OperandTypes read_boxed_values(NnapiOperands& operands, int rank) {
  const OperandTypes type = operands.tensor(operand::kReals, {rank, rank});
  operands.tensor(coordinates_for(type), {2, 2});
  operands.tensor(operand::kInt32, {1, 1});
  require_eighths(operands, {1});
  return type;
}

void read_detection_outputs(NnapiOperands& operands, OperandTypes type, int index_outputs) {
  operands.output(type);
  operands.output(coordinates_for(type));
  for (int i = 0; i < index_outputs; ++i) operands.output(operand::kInt32);
}

void read_nms_limit_operands(NnapiOperands& operands) {
  const OperandTypes type = read_boxed_values(operands, 2);
  const OperandTypes scalar = operand::real_scalar_for(type);
  const NmsLimit limit{.score_threshold = operands.real(scalar),
                       .max_detections = operands.int32(),
                       .decay = static_cast<NmsLimit::Decay>(operands.int32()),
                       .iou_threshold = operands.real(scalar),
                       .sigma = operands.real(scalar),
                       .decayed_score_threshold = operands.real(scalar)};
  operands.require_value(
      limit.decay >= NmsLimit::Decay::kHard && limit.decay <= NmsLimit::Decay::kGaussian,
      "the NMS kernel is unknown");
  operands.set(limit);
  read_detection_outputs(operands, type, 2);
}

void read_proposals_operands(NnapiOperands& operands) {
  const OperandTypes type = operands.tensor(operand::kReals, {4, 4});
  const OperandTypes scalar = operand::real_scalar_for(type);
  operands.tensor(type, {4, 4});
  operands.tensor((type & operand::kFloats) != 0 ? type : operand::kQuant16Symmetric, {2, 2});
  operands.tensor(coordinates_for(type), {2, 2});
  require_eighths(operands, {2, 3});
  operands.set(Proposals{.height_stride = operands.real(scalar),
                         .width_stride = operands.real(scalar),
                         .max_before_nms = operands.int32(),
                         .max_after_nms = operands.int32(),
                         .iou_threshold = operands.real(scalar),
                         .min_size = operands.real(scalar)});
  operands.layout();
  read_detection_outputs(operands, type, 1);
}

void read_detection_operands(NnapiOperands& operands) {
  const OperandTypes type = operands.tensor(operand::kFloats, {3, 3});
  const OperandTypes scalar = operand::real_scalar_for(type);
  operands.tensor(type, {3, 3});
  operands.tensor(type, {2, 2});
  operands.set(Detection{.scale_y = operands.real(scalar),
                         .scale_x = operands.real(scalar),
                         .scale_height = operands.real(scalar),
                         .scale_width = operands.real(scalar),
                         .regular_nms = operands.boolean(),
                         .max_detections = operands.int32(),
                         .max_classes_per_detection = operands.int32(),
                         .max_detections_per_class = operands.int32(),
                         .score_threshold = operands.real(scalar),
                         .iou_threshold = operands.real(scalar),
                         .background_in_label = operands.boolean()});
  read_detection_outputs(operands, type, 2);
}

void read_heatmap_operands(NnapiOperands& operands) {
  const OperandTypes type = operands.tensor(operand::kReals, {4, 4});
  operands.tensor(coordinates_for(type), {2, 2});
  require_eighths(operands, {1});
  operands.layout();
  read_detection_outputs(operands, type, 0);
}

void read_regions_operands(NnapiOperands& operands) {
  const OperandTypes scalar =
      operand::real_scalar_for(operands.output(read_boxed_values(operands, 4)));
  const bool samples = operands.op() == Op::kRoiAlign;
  operands.set(Regions{.height = operands.int32(),
                       .width = operands.int32(),
                       .height_stride = operands.real(scalar),
                       .width_stride = operands.real(scalar),
                       .height_samples = samples ? operands.int32() : 0,
                       .width_samples = samples ? operands.int32() : 0});
  operands.layout();
}

constexpr NnapiDecoder kDecoders[] = {
    {Op::kAxisAlignedBboxTransform, read_bbox_transform_operands},
    {Op::kBoxWithNmsLimit, read_nms_limit_operands},
    {Op::kDetectionPostprocessing, read_detection_operands},
    {Op::kGenerateProposals, read_proposals_operands},
    {Op::kHeatmapMaxKeypoint, read_heatmap_operands},
    {Op::kRoiAlign, read_regions_operands},
    {Op::kRoiPooling, read_regions_operands},
};

}  // namespace

std::span<const NnapiDecoder> detection_decoders() { return kDecoders; }

}  // namespace linnet
