// SPDX-License-Identifier: Apache-2.0

#include "backends/delegate/draft.h"
#include "runtime/base/buffer.h"

namespace linnet::delegate {
namespace {

struct Extent {
  int32_t height;
  int32_t width;
};

bool pads_as(TfLitePadding padding, const WindowAxis& axis, int64_t taps, int64_t in, int64_t out) {
  const int64_t span = (taps - 1) * axis.dilation + 1;
  if (padding == kTfLitePaddingValid) {
    return axis.pad_before == 0 && in >= span && out == (in - span) / axis.stride + 1;
  }
  return out == divide_up(in, axis.stride) &&
         axis.pad_before == std::max<int64_t>((out - 1) * axis.stride + span - in, 0) / 2;
}

// Unknown if the padding is neither VALID nor SAME.
TfLitePadding padding_of(const Window& window, Extent taps, const Shape& in, const Shape& out) {
  for (const TfLitePadding padding : {kTfLitePaddingValid, kTfLitePaddingSame}) {
    if (pads_as(padding, window.y, taps.height, in[1], out[1]) &&
        pads_as(padding, window.x, taps.width, in[2], out[2])) {
      return padding;
    }
  }
  return kTfLitePaddingUnknown;
}

Status unknown_padding() { return unsupported("TFLite has only SAME and VALID padding for it"); }

Extent filter_of(const Draft& draft) { return {draft.input(1).shape[1], draft.input(1).shape[2]}; }

// Padding that is neither SAME nor VALID becomes a PAD before a VALID convolution.
Result<TfLitePadding> convolution_padding(Draft& draft, const Window& window) {
  Shape shape = draft.input().shape;
  const TfLitePadding padding = padding_of(window, filter_of(draft), shape, draft.output().shape);
  if (padding != kTfLitePaddingUnknown) return padding;
  const int32_t amounts[] = {
      0, 0, window.y.pad_before, window.y.pad_after, window.x.pad_before, window.x.pad_after, 0, 0};
  shape[1] += window.y.pad_before + window.y.pad_after;
  shape[2] += window.x.pad_before + window.x.pad_after;
  if (shape.elements() > kMaxElements) return unsupported("its padded input is too large");
  const TensorId image = draft.node.inputs[0];
  draft.op.inputs[0] = draft.add_like(image, shape);
  draft.before.push_back({kTfLiteBuiltinPad,
                          {image, draft.add_ints(amounts, {4, 2})},
                          {draft.op.inputs[0]},
                          "the PAD in front of it"});
  return kTfLitePaddingValid;
}

Status check_weights(const Draft& draft) {
  const DType data = draft.input().type;
  const Tensor& weights = draft.input(1);
  if (weights.type != (data == DType::kInt16 ? DType::kInt8 : data) ||
      (data == DType::kUInt8 && weights.quantization.is_per_channel())) {
    return unsupported("delegates are not shown ", data, " data with ", weights.type, " weights",
                       weights.quantization.is_per_channel() ? " per channel" : "");
  }
  return {};
}

// Delegates expect constant weights, and a bias whose scales are the input's times the weights'.
Status weights_and_bias(Draft& draft) {
  LINNET_TRY(check_weights(draft));
  const bool has_bias = draft.node.has_input(2);
  if (!draft.input(1).is_constant() || (has_bias && !draft.input(2).is_constant())) {
    return unsupported("its weights or bias arrive at execution");
  }
  const DType data = draft.input().type;
  const DType sum = is_float(data) ? data : data == DType::kInt16 ? DType::kInt64 : DType::kInt32;
  const TensorId bias = has_bias ? draft.graph.add(draft.input(2))
                                 : draft.add_zeros(sum, {draft.output().shape.back()});
  Quantization quantization = draft.input(1).quantization;
  quantization.multiply_scales(draft.input().quantization.scale);
  quantization.zero_point = quantization.channel_axis = 0;
  draft.graph.tensors[bias].quantization = std::move(quantization);
  draft.op.inputs = {draft.node.inputs[0], draft.node.inputs[1], bias};
  return {};
}

int version_for(const Window& window) {
  return std::max(window.y.dilation, window.x.dilation) > 1 ? 2 : 1;
}

}  // namespace

Status convolution(Draft& draft) {
  LINNET_TRY(weights_and_bias(draft));
  const Convolution& conv = draft.node.get<Convolution>();
  const Window& window = conv.window;
  LINNET_ASSIGN(const TfLitePadding padding, convolution_padding(draft, window));
  const bool has_groups = draft.input(1).shape[3] != draft.input().shape[3];
  return draft.set(TfLiteConvParams{padding, window.x.stride, window.y.stride,
                                    fused(conv.activation), window.x.dilation, window.y.dilation},
                   has_groups ? 6 : version_for(window));
}

Status depthwise_convolution(Draft& draft) {
  LINNET_TRY(weights_and_bias(draft));
  const Convolution& conv = draft.node.get<Convolution>();
  const Window& window = conv.window;
  LINNET_ASSIGN(const TfLitePadding padding, convolution_padding(draft, window));
  const int multiplier = draft.output().shape[3] / draft.input().shape[3];
  return draft.set(
      TfLiteDepthwiseConvParams{padding, window.x.stride, window.y.stride, multiplier,
                                fused(conv.activation), window.x.dilation, window.y.dilation},
      version_for(window));
}

Status transposed_convolution(Draft& draft) {
  LINNET_TRY(weights_and_bias(draft));
  const Convolution& conv = draft.node.get<Convolution>();
  const Shape shape = draft.output().shape;
  const TfLitePadding padding =
      padding_of(conv.window, filter_of(draft), shape, draft.input().shape);
  if (padding == kTfLitePaddingUnknown) return unknown_padding();
  std::vector<int>& inputs = draft.op.inputs;
  inputs = {draft.add_list(shape), inputs[1], inputs[0], inputs[2]};
  return draft.set(TfLiteTransposeConvParams{padding, conv.window.x.stride, conv.window.y.stride,
                                             fused(conv.activation)},
                   conv.activation == Activation::kNone ? 3 : 4);
}

Status fully_connected(Draft& draft) {
  LINNET_TRY(weights_and_bias(draft));
  const FullyConnected& layer = draft.node.get<FullyConnected>();
  return draft.set(TfLiteFullyConnectedParams{.activation = fused(layer.activation),
                                              .keep_num_dims = layer.keep_dims},
                   draft.input(1).quantization.is_per_channel() ? 12
                   : layer.keep_dims                            ? 5
                                                                : 1);
}

Status batch_matmul(Draft& draft) {
  if (draft.input(1).type != draft.input().type) LINNET_TRY(check_weights(draft));
  const BatchMatmul& matmul = draft.node.get<BatchMatmul>();
  return draft.set(TfLiteBatchMatMulParams{matmul.transpose_a, matmul.transpose_b});
}

Status pool(Draft& draft) {
  const Pool& pool = draft.node.get<Pool>();
  const TfLitePadding padding =
      padding_of(pool.window, {pool.height, pool.width}, draft.input().shape, draft.output().shape);
  if (padding == kTfLitePaddingUnknown) return unknown_padding();
  return draft.set(TfLitePoolParams{padding, pool.window.x.stride, pool.window.y.stride, pool.width,
                                    pool.height, fused(pool.activation)});
}

}  // namespace linnet::delegate
