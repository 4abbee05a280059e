// SPDX-License-Identifier: Apache-2.0

// How each of the graph's operations is written with NNAPI's positional operands.
#include <cmath>

#include "runtime/graph/elements.h"
#include "runtime/graph/widening.h"
#include "runtime/ops/detection_attributes.h"
#include "runtime/ops/table.h"
#include "tools/nn-bench/nnapi_rewrite.h"

namespace linnet::bench {
namespace {

// The input, weights and bias of a layer. NNAPI requires a bias, whose scale is the input's times
// the weights'.
Result<Operands> layer_operands(const Rewrite& op, TensorId x, const Shape& weights_shape) {
  const Tensor& input = op.input(0);
  const Tensor& weights = op.input(1);
  LINNET_CHECK(input.is_quantized() || is_float(weights.type),
               "NNAPI has no dynamic-range weights");
  Operands operands = {x};
  if (weights.is_constant()) {
    Tensor filter = widened(weights, input.type);
    filter.shape = weights_shape;
    operands.push_back(op.writer.tensor(std::move(filter)));
  } else {
    operands.push_back(op.operand(1));
  }
  if (op.node.has_input(2) && !op.input(2).is_constant()) {
    operands.push_back(op.operand(2));
    return operands;
  }
  const int32_t channels = op.output().shape.back();
  Tensor bias = op.node.has_input(2)
                    ? widened(op.input(2), input.type)
                    : constant_tensor(input.is_quantized() ? DType::kInt32 : input.type, {channels},
                                      std::vector<int64_t>(channels).data());
  bias.shape = {channels};
  bias.quantization = {.scale = input.quantization.scale * weights.quantization.scale};
  operands.push_back(op.writer.tensor(std::move(bias)));
  return operands;
}

Status convolution(const Rewrite& op) {
  NnapiWriter& writer = op.writer;
  const auto& attributes = op.node.get<Convolution>();
  const Window& window = attributes.window;
  LINNET_ASSIGN(Operands operands, layer_operands(op, op.operand(0), op.input(1).shape));
  const int32_t channels = op.input(0).shape.back();
  const int32_t filter_depth = op.input(1).shape.back();
  Op kind = op.node.op;
  Operands more;
  if (kind == Op::kDepthwiseConv2d) {
    more.push_back(writer.int32(filter_depth / channels));
  } else if (filter_depth != channels) {
    kind = Op::kGroupedConv2d;
    more.push_back(writer.int32(channels / filter_depth));
  }
  more.insert(more.end(), {op.code(attributes.activation), writer.boolean(false)});
  if (window.x.dilation != 1 || window.y.dilation != 1) {
    LINNET_CHECK(kind != Op::kGroupedConv2d, "NNAPI cannot dilate a grouped convolution");
    more.insert(more.end(), {writer.int32(window.x.dilation), writer.int32(window.y.dilation)});
  }
  op.append(operands, window, more);
  return op.write(kind, operands);
}

// Android's FULLY_CONNECTED takes no per-channel weights, so such a layer becomes a 1x1 CONV_2D.
Status fully_connected(const Rewrite& op) {
  const Shape& weights = op.input(1).shape;
  const auto rows = static_cast<int32_t>(op.input(0).shape.elements() / std::max(weights[1], 1));
  const bool convolves = op.input(1).quantization.is_per_channel();
  TensorId x = op.operand(0);
  if (const int rank = op.input(0).shape.rank(); convolves || rank < 2 || rank > 4) {
    x = op.writer.like(x, convolves ? Shape{1, rows, 1, weights[1]} : Shape{rows, weights[1]});
    LINNET_TRY(op.writer.reshape(op.operand(0), x));
  }
  LINNET_ASSIGN(Operands operands,
                layer_operands(op, x, convolves ? Shape{weights[0], 1, 1, weights[1]} : weights));
  const TensorId activation = op.code(op.node.get<FullyConnected>().activation);
  if (convolves) {
    op.append(operands, {}, {activation});
    return op.write(Op::kConv2d, operands);
  }
  operands.push_back(activation);
  return op.write(Op::kFullyConnected, operands);
}

Status batch_matmul(const Rewrite& op) {
  const auto& flags = op.node.get<BatchMatmul>();
  return op.write_with(
      {op.writer.boolean(flags.transpose_a), op.writer.boolean(flags.transpose_b)});
}

Status pool(const Rewrite& op) {
  const auto& pool = op.node.get<Pool>();
  Operands operands = {op.operand(0)};
  op.append(operands, pool.window,
            {op.writer.int32(pool.width), op.writer.int32(pool.height), op.code(pool.activation)});
  return op.write(op.node.op, operands);
}

Status resize(const Rewrite& op) {
  NnapiWriter& writer = op.writer;
  const auto& resize = op.node.get<Resize>();
  const Shape& shape = op.output().shape;
  return op.write(op.node.op, {op.operand(0), writer.int32(shape[2]), writer.int32(shape[1]),
                               writer.boolean(false), writer.boolean(resize.align_corners),
                               writer.boolean(resize.half_pixel_centers)});
}

Status plain(const Rewrite& op) { return op.write_with({}); }

Status reshape(const Rewrite& op) { return op.writer.reshape(op.operand(0), op.result()); }

Status arithmetic(const Rewrite& op) {
  return op.write_with({op.code(op.node.get<FusedActivation>().activation)});
}

Status division(const Rewrite& op) {
  LINNET_CHECK(is_float(op.output().type), "NNAPI divides only floats as TFLite does");
  return op.write_with({op.code(op.node.get<Division>().activation)});
}

// NNAPI's DIV of integers rounds down.
Status floor_division(const Rewrite& op) {
  const Operands operands = op.inputs_and({op.code(Activation::kNone)});
  if (!is_float(op.output().type)) return op.write(Op::kDiv, operands);
  const TensorId quotient = op.writer.like(op.result(), op.output().shape);
  LINNET_TRY(op.writer.write(Op::kDiv, operands, {quotient}));
  return op.write(Op::kFloor, {quotient});
}

Status square(const Rewrite& op) {
  TensorId x = op.operand(0);
  const TensorId none = op.code(Activation::kNone);
  if (op.node.op == Op::kSquaredDifference) {
    LINNET_CHECK(!op.output().is_quantized(), "NNAPI has no quantized form of it");
    x = op.writer.like(x, op.output().shape);
    LINNET_TRY(op.writer.write(Op::kSub, op.inputs_and({none}), {x}));
  }
  return op.write(Op::kMul, {x, x, none});
}

Status leaky_relu(const Rewrite& op) {
  const float slope = op.node.get<Alpha>().alpha;
  Tensor alpha{.type = op.input(0).type, .shape = {1}};
  if (op.input(0).is_quantized()) {
    LINNET_CHECK(slope > 0, "its slope is not positive");
    alpha.quantization.scale = slope;
  }
  const std::shared_ptr<void> data = allocate_constant(alpha.bytes());
  store_real(alpha, data.get(), 0, slope);
  alpha.data = data;
  return op.write(Op::kPrelu, op.inputs_and({op.writer.tensor(std::move(alpha))}));
}

Status elu(const Rewrite& op) {
  return op.write_with({op.writer.real(op.node.get<Alpha>().alpha)});
}

// NNAPI quantizes only floats.
Status quantization(const Rewrite& op) {
  if (!op.input(0).is_quantized()) return plain(op);
  const TensorId real = op.writer.tensor({.shape = op.input(0).shape, .name = op.input(0).name});
  LINNET_TRY(op.writer.write(Op::kDequantize, {op.operand(0)}, {real}));
  return op.write(Op::kQuantize, {real});
}

Status cast(const Rewrite& op) {
  LINNET_CHECK(!is_8_bit(op.output().type), "NNAPI saturates where TFLite keeps the low bits");
  // Every uint8 tensor in NNAPI needs a scale, which CAST ignores.
  if (op.input(0).type == DType::kUInt8 && !op.input(0).is_quantized()) {
    op.writer.retype(op.node.inputs[0], DType::kUInt8, {.scale = 1});
  }
  return plain(op);
}

Status softmax(const Rewrite& op) {
  const auto& softmax = op.node.get<Softmax>();
  return op.write_with({op.writer.real(softmax.beta), op.writer.int32(softmax.axis)});
}

Status local_response(const Rewrite& op) {
  const auto& response = op.node.get<LocalResponse>();
  return op.write_with({op.writer.int32(response.radius), op.writer.real(response.bias),
                        op.writer.real(response.alpha), op.writer.real(response.beta)});
}

Status by_blocks(const Rewrite& op) {
  return op.write_with({op.writer.int32(op.node.get<BlockSize>().size)});
}

Status reduction(const Rewrite& op) {
  const bool keeps = op.node.get<Reduction>().keep_dims;
  return op.write_with(
      {op.node.op == Op::kMean ? op.writer.int32(keeps ? 1 : 0) : op.writer.boolean(keeps)});
}

// NNAPI's indices are int32, whatever the file's are.
Status arg_reduction(const Rewrite& op) {
  op.writer.retype(op.node.outputs[0], DType::kInt32);
  return op.write_with({op.writer.int32(op.node.get<ArgReduction>().axis)});
}

Status pad_with_value(const Rewrite& op) {
  const Tensor& value = op.input(2);
  LINNET_CHECK(value.is_constant(), "its value is no constant");
  const double stored = load_real({.type = value.type}, value.data.get(), 0);
  return op.write(Op::kPadV2, {op.operand(0), op.operand(1),
                               is_8_bit(value.type) ? op.writer.int32(static_cast<int32_t>(stored))
                                                    : op.writer.real(static_cast<float>(stored))});
}

Status mirror_pad(const Rewrite& op) {
  return op.write_with({op.writer.int32(op.node.get<MirrorPad>().symmetric ? 1 : 0)});
}

// TFLite keeps a box whose score or IoU equals its threshold, and NNAPI drops it. So each threshold
// moves by one ULP.
Status detection(const Rewrite& op) {
  NnapiWriter& writer = op.writer;
  const auto& limits = op.node.get<Detection>();
  LINNET_CHECK(limits.max_classes_per_detection == 1, "NNAPI counts a box's classes otherwise");
  LINNET_CHECK(limits.score_threshold > 0, "NNAPI drops scores of 0");
  LINNET_CHECK(op.input(0).shape.back() > limits.tflite_class_count,
               "NNAPI needs a background class");
  Operands operands;
  for (size_t i = 0; i < op.node.inputs.size(); ++i) {
    const bool is_quantized = op.input(i).is_quantized();
    operands.push_back(is_quantized ? writer.tensor({.shape = op.input(i).shape}) : op.operand(i));
    if (is_quantized) LINNET_TRY(writer.write(Op::kDequantize, {op.operand(i)}, {operands[i]}));
  }
  operands.insert(
      operands.end(),
      {writer.real(limits.scale_y), writer.real(limits.scale_x), writer.real(limits.scale_height),
       writer.real(limits.scale_width), writer.boolean(limits.regular_nms),
       writer.int32(limits.max_detections), writer.int32(1),
       writer.int32(limits.max_detections_per_class),
       writer.real(std::nextafter(limits.score_threshold, 0.0F)),
       writer.real(std::nextafter(limits.iou_threshold, INFINITY)), writer.boolean(false)});
  const TensorId classes = writer.tensor({DType::kInt32, op.output(2).shape});
  const TensorId count = writer.tensor({DType::kInt32, op.output(3).shape});
  LINNET_TRY(writer.write(op.node.op, operands, {op.result(0), op.result(1), classes, count}));
  LINNET_TRY(writer.write(Op::kCast, {classes}, {op.result(2)}));
  return writer.write(Op::kCast, {count}, {op.result(3)});
}

using Rule = Status (*)(const Rewrite&);

// The function that writes an operation in NNAPI's form, or null if there is none.
Rule rule_for(Op op) {
  using enum Op;
  static const std::pair<Rule, std::vector<Op>> rules[] = {
      {convolution, {kConv2d, kDepthwiseConv2d, kTransposeConv2d}},
      {fully_connected, {kFullyConnected}},
      {batch_matmul, {kBatchMatmul}},
      {pool, {kAveragePool2d, kL2Pool2d, kMaxPool2d}},
      {resize, {kResizeBilinear, kResizeNearestNeighbor}},
      {reshape, {kExpandDims, kReshape, kSqueeze}},
      {arithmetic, {kAdd, kMul, kSub}},
      {division, {kDiv}},
      {square, {kSquare, kSquaredDifference}},
      {leaky_relu, {kLeakyRelu}},
      {elu, {kElu}},
      {quantization, {kQuantize}},
      {cast, {kCast}},
      {softmax, {kLogSoftmax, kSoftmax}},
      {local_response, {kLocalResponseNormalization}},
      {along_axis, {kL2Normalization}},
      {concatenation, {kConcatenation}},
      {gather_nd, {kGatherNd}},
      {floor_division, {kFloorDiv}},
      {by_blocks, {kDepthToSpace, kSpaceToDepth}},
      {reduction, {kMean, kReduceAll, kReduceAny, kReduceMax, kReduceMin, kReduceProd, kReduceSum}},
      {arg_reduction, {kArgMax, kArgMin}},
      {pack, {kPack}},
      {parts, {kSplit, kUnpack}},
      {strided_slice, {kStridedSlice}},
      {gather, {kGather}},
      {pad_with_value, {kPadV2}},
      {mirror_pad, {kMirrorPad}},
      {recurrent,
       {kBidirectionalSequenceLstm, kBidirectionalSequenceRnn, kLstm, kRnn, kSvdf,
        kUnidirectionalSequenceLstm, kUnidirectionalSequenceRnn}},
      {detection, {kDetectionPostprocessing}},
      {plain,
       {kAbs, kDequantize, kExp, kFloor, kHardSwish, kLog, kLogistic, kNeg, kRelu, kRelu1, kRelu6,
        kRsqrt, kSin, kSqrt, kTanh}},
      {plain,
       {kEqual, kGreater, kGreaterEqual, kLess, kLessEqual, kLogicalAnd, kLogicalNot, kLogicalOr,
        kMaximum, kMinimum, kNotEqual, kPow, kPrelu, kSelect}},
      {plain, {kEmbeddingLookup, kPad, kReverse, kSlice, kSpaceToBatchNd, kTile, kTranspose}},
  };
  for (const auto& [rule, ops] : rules) {
    if (std::find(ops.begin(), ops.end(), op) != ops.end()) return rule;
  }
  return nullptr;
}

}  // namespace

Status check_expressible(Op op) {
  if (rule_for(op) != nullptr) return {};
  return unsupported(!is_in_nnapi(op) ? "NNAPI has no such operation"
                                      : "nn-bench does not write NNAPI's form");
}

Status NnapiWriter::write(const Node& node) {
  LINNET_TRY(check_expressible(node.op));
  return rule_for(node.op)({*this, node});
}

}  // namespace linnet::bench
