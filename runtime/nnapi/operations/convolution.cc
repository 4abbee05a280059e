// SPDX-License-Identifier: Apache-2.0

#include <cmath>

#include "runtime/nnapi/operations/operands.h"

namespace linnet {
namespace {

constexpr size_t kWeights = 1;
constexpr size_t kBias = 2;

// Kernels add the bias straight to the accumulator, so its scale must be the input's times the
// weights'. The tolerance is TFLite's, whose models reach NNAPI through its delegate.
void require_bias_scale(NnapiOperands& operands) {
  const auto scale = [&](size_t index) -> double {
    return operands.input_tensor(index).quantization.scale;
  };
  const double difference = std::abs(scale(0) * scale(kWeights) - scale(kBias));
  operands.require_value(difference <= 0.02 * operands.output_tensor(0).quantization.scale,
                         "the bias's scale is not the input's times the weights'");
}

// Reads x, weights, bias and y.
void read_layer_tensors(NnapiOperands& operands) {
  const bool is_convolution = operands.op() != Op::kFullyConnected;
  const OperandTypes type = operands.tensor(operand::kReals, {is_convolution ? 4 : 2, 4});
  const bool quantized = (type & operand::kQuant8) != 0;
  // TFLite's delegate passes on two forms that Android refuses: a per-channel FULLY_CONNECTED, and
  // a float DEPTHWISE_CONV_2D with per-channel weights.
  const bool may_be_per_channel =
      quantized || (type == operand::kFloat32 && operands.op() == Op::kDepthwiseConv2d);
  const int rank = is_convolution ? 4 : 2;
  const OperandTypes weights =
      operands.tensor(type | (may_be_per_channel ? operand::kQuant8PerChannel : 0), {rank, rank});
  operands.tensor(quantized ? operand::kInt32 : type, {1, 1});
  operands.output(type);
  if (weights == operand::kQuant8PerChannel) {
    const int32_t axis = operands.op() == Op::kDepthwiseConv2d ? 3 : 0;
    operands.require(operands.input_tensor(kWeights).quantization.channel_axis == axis,
                     "the filter's scales do not run along its output channels");
  } else if (quantized) {
    require_bias_scale(operands);
  }
}

void read_convolution_operands(NnapiOperands& operands) {
  read_layer_tensors(operands);
  const bool has_factor = operands.op() != Op::kConv2d;
  // With implicit padding, the operand after the activation is the layout flag, or absent.
  const bool explicit_padding = operands.input_type(has_factor ? 8 : 7) == operand::kScalarInt32;
  Convolution attributes{.window = read_window(operands, explicit_padding)};
  attributes.declared_factor = has_factor ? operands.int32() : 1;
  operands.require_value(attributes.declared_factor > 0,
                         "the depth multiplier or group count is not positive");
  attributes.activation = operands.activation();
  const bool grouped = operands.op() == Op::kGroupedConv2d;
  if (grouped || operands.has_more()) operands.layout();
  if (!grouped && operands.has_more()) {
    attributes.window.x.dilation = operands.int32();
    attributes.window.y.dilation = operands.int32();
  }
  operands.set(attributes);
}

void read_transpose_conv_operands(NnapiOperands& operands) {
  read_layer_tensors(operands);
  const bool explicit_padding = operands.input_count() == 11;
  if (!explicit_padding) operands.tensor(operand::kInt32, {1, 1});
  Convolution attributes{.window = read_window(operands, explicit_padding)};
  attributes.activation = operands.activation();
  attributes.output_shape_is_nchw = operands.layout();
  operands.set(attributes);
}

void read_fully_connected_operands(NnapiOperands& operands) {
  read_layer_tensors(operands);
  operands.set(FullyConnected{.activation = operands.activation()});
}

void read_batch_matmul_operands(NnapiOperands& operands) {
  const OperandTypes type =
      operands.tensor(operand::kFloats | operand::kInt32 | operand::kQuant8Signed, {2, 4});
  operands.tensor(type, {2, 4});
  operands.output(type);
  const Shape& a = operands.input_tensor(0).shape;
  const Shape& b = operands.input_tensor(1).shape;
  operands.require_value(!a.has_rank() || !b.has_rank() || a.rank() == b.rank(),
                         "the inputs differ in rank");
  operands.set(BatchMatmul{.transpose_a = operands.boolean(), .transpose_b = operands.boolean()});
}

constexpr NnapiDecoder kDecoders[] = {
    {Op::kBatchMatmul, read_batch_matmul_operands},
    {Op::kConv2d, read_convolution_operands},
    {Op::kDepthwiseConv2d, read_convolution_operands},
    {Op::kFullyConnected, read_fully_connected_operands},
    {Op::kGroupedConv2d, read_convolution_operands},
    {Op::kTransposeConv2d, read_transpose_conv_operands},
};

}  // namespace

std::span<const NnapiDecoder> convolution_decoders() { return kDecoders; }

}  // namespace linnet
