// SPDX-License-Identifier: Apache-2.0

// Convolutions, matrix multiplications, pooling, resizing and normalization.
#include "runtime/tflite/import/operators.h"

namespace linnet::tflite {
namespace {

Status expect_data_weights_and_bias(Operation& op) {
  LINNET_TRY(op.expect(2, 3));
  op.mend_hybrid_weights(op.inputs[0]);
  return {};
}

template <typename Params>
Result<Convolution> convolution_of(const Params& params) {
  LINNET_ASSIGN(const Window window,
                window_of(params.padding, params.stride_height, params.stride_width,
                          params.dilation_height_factor, params.dilation_width_factor));
  LINNET_ASSIGN(const Activation activation, activation_of(params.activation));
  return Convolution{window, activation};
}

// Whether dynamic-range inputs may be quantized symmetrically. XNNPACK always quantizes them
// asymmetrically, so LiteRT obeys the file only for weight formats that XNNPACK lacks. We match
// LiteRT's results.
bool obeys_symmetric_option(const Operation& op) {
  const SourceTensor& weights = op.declared_input(1);
  if (weights.blocks) return !weights.blocks->block_shape.empty();
  const bool is_per_tensor = weights.scales.size() == 1;
  if (op.op == Op::kConv2d) return weights.type == kTfLiteInt4 && is_per_tensor;
  const int32_t depth = weights.shape.empty() ? 0 : weights.shape.back();
  return (weights.type == kTfLiteInt4 && depth % 2 != 0) ||
         (weights.type == kTfLiteInt2 && (depth % 4 != 0 || is_per_tensor));
}

// For a dynamic-range convolution with a short reduction, quantizing the activations costs more
// time than integer arithmetic saves, and loses accuracy.
bool is_better_in_float(const Operation& op) {
  constexpr int64_t kFewTerms = 48;
  const Tensor& weights = op.tensor(op.inputs[1]);
  return op.tensor(op.inputs[0]).type == DType::kFloat32 && weights.is_quantized() &&
         element_bits(weights.type) == 8 &&
         (op.op == Op::kDepthwiseConv2d ||
          (weights.shape.is_static() && weights.shape.rank() == 4 &&
           weights.shape.product(1, 4) <= kFewTerms));
}

// The depth multiplier is left to the shapes, as in TFLite: converters have written wrong ones.
template <typename Params>
Status convolution(Operation& op) {
  LINNET_TRY(expect_data_weights_and_bias(op));
  LINNET_ASSIGN(Convolution attributes, convolution_of(op.params<Params>()));
  attributes.symmetric_inputs = op.op == Op::kConv2d && obeys_symmetric_option(op);
  if (is_better_in_float(op))
    op.inputs[1] = op.compute(DType::kFloat32, Op::kDequantize, {op.inputs[1]});
  return op.emit(attributes);
}

// TFLite's order is output shape, filter, data, bias.
Status reorder_transposed_inputs(Operation& op) {
  LINNET_TRY(op.expect(3, 4));
  op.inputs = {op.inputs[2], op.inputs[1], op.inputs[3], op.inputs[0]};
  return {};
}

Status transposed_convolution(Operation& op) {
  LINNET_TRY(reorder_transposed_inputs(op));
  const auto& params = op.params<TfLiteTransposeConvParams>();
  LINNET_ASSIGN(const Window window,
                window_of(params.padding, params.stride_height, params.stride_width));
  LINNET_ASSIGN(const Activation activation,
                activation_of(op.source.has_params_of(4) ? params.activation : kTfLiteActNone));
  return op.emit(Convolution{window, activation});
}

Status convolution_3d(Operation& op) {
  if (op.op == Op::kTransposeConv3d) LINNET_TRY(reorder_transposed_inputs(op));
  const auto& params = op.params<TfLiteConv3DParams>();
  LINNET_ASSIGN(const Convolution plane, convolution_of(params));
  return op.emit(Convolution3d{
      plane.window, {params.stride_depth, params.dilation_depth_factor}, plane.activation});
}

// For quantized inputs with blockwise weights: an integer accumulator needs one scale for a whole
// row of weights, so this dequantizes, computes in float, and quantizes the result.
Status emit_in_float(Operation& op, const Attributes& attributes) {
  for (const size_t i : {0, 2}) {
    TensorId& id = op.inputs[i];
    if (id != kNoTensor) id = op.compute(DType::kFloat32, Op::kDequantize, {id});
  }
  return op.emit(Op::kQuantize, {op.compute(op.op, op.inputs, attributes)}, op.outputs);
}

Status fully_connected(Operation& op) {
  const auto& params = op.params<TfLiteFullyConnectedParams>();
  if (params.weights_format != kTfLiteFullyConnectedWeightsFormatDefault)
    return unsupported("shuffled weights are not supported");
  // quant_spec prescribes other encodings for the weights and activations than their tensors
  // declare.
  if (op.source.has_late_params && params.quant_spec_size != 0)
    return unsupported("its option quant_spec is not supported");
  LINNET_TRY(expect_data_weights_and_bias(op));
  LINNET_ASSIGN(const Activation activation, activation_of(params.activation));
  const FullyConnected attributes{activation, params.keep_num_dims,
                                  !params.asymmetric_quantize_inputs && obeys_symmetric_option(op)};
  const bool mixes_scales = op.declared_input(1).blocks && op.tensor(op.inputs[0]).is_quantized();
  op.inputs.push_back(op.block_scales);
  return mixes_scales ? emit_in_float(op, attributes) : op.emit(attributes);
}

Status batch_matmul(Operation& op) {
  const auto& params = op.params<TfLiteBatchMatMulParams>();
  return op.emit(BatchMatmul{params.adj_x, params.adj_y});
}

Status pool(Operation& op) {
  LINNET_ASSIGN(const Pool attributes, pool_of(op.params<TfLitePoolParams>()));
  return op.emit(attributes);
}

Status resize(Operation& op) {
  LINNET_TRY(op.expect(2, 2));
  const auto& params = op.params<TfLiteResizeBilinearParams>();
  return op.emit(Resize{.align_corners = params.align_corners,
                        .half_pixel_centers = params.half_pixel_centers});
}

Status softmax(Operation& op) { return op.emit(Softmax{op.params<TfLiteSoftmaxParams>().beta}); }

Status l2_normalization(Operation& op) {
  if (op.params<TfLiteL2NormParams>().activation != kTfLiteActNone)
    return unsupported("it has a fused activation");
  return op.emit(Axis{-1});
}

Status local_response(Operation& op) {
  const auto& params = op.params<TfLiteLocalResponseNormParams>();
  return op.emit(LocalResponse{params.radius, params.bias, params.alpha, params.beta});
}

constexpr OperatorRow kRows[] = {
    {kTfLiteBuiltinAveragePool2d, Op::kAveragePool2d, pool},
    {kTfLiteBuiltinBatchMatmul, Op::kBatchMatmul, batch_matmul},
    {kTfLiteBuiltinConv2d, Op::kConv2d, convolution<TfLiteConvParams>},
    {kTfLiteBuiltinConv3d, Op::kConv3d, convolution_3d},
    {kTfLiteBuiltinConv3dTranspose, Op::kTransposeConv3d, convolution_3d},
    {kTfLiteBuiltinDepthwiseConv2d, Op::kDepthwiseConv2d, convolution<TfLiteDepthwiseConvParams>},
    {kTfLiteBuiltinFullyConnected, Op::kFullyConnected, fully_connected},
    {kTfLiteBuiltinL2Normalization, Op::kL2Normalization, l2_normalization},
    {kTfLiteBuiltinL2Pool2d, Op::kL2Pool2d, pool},
    {kTfLiteBuiltinLocalResponseNormalization, Op::kLocalResponseNormalization, local_response},
    {kTfLiteBuiltinLogSoftmax, Op::kLogSoftmax},
    {kTfLiteBuiltinMaxPool2d, Op::kMaxPool2d, pool},
    {kTfLiteBuiltinNonMaxSuppressionV4, Op::kNonMaxSuppression},
    {kTfLiteBuiltinNonMaxSuppressionV5, Op::kNonMaxSuppression},
    {kTfLiteBuiltinResizeBilinear, Op::kResizeBilinear, resize},
    {kTfLiteBuiltinResizeNearestNeighbor, Op::kResizeNearestNeighbor, resize},
    {kTfLiteBuiltinSoftmax, Op::kSoftmax, softmax},
    {kTfLiteBuiltinTransposeConv, Op::kTransposeConv2d, transposed_convolution},
};

}  // namespace

std::span<const OperatorRow> layer_operators() { return kRows; }

}  // namespace linnet::tflite
