// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/block_scales.h"
#include "runtime/ops/shape_rule.h"
#include "runtime/ops/window.h"

namespace linnet {
namespace {

constexpr size_t kWeights = 1;
constexpr size_t kBias = 2;
constexpr size_t kOutputShape = 3;
constexpr size_t kBlockScales = 3;

// Checks that the types of x, weights and y form a supported combination: float, dynamic range or
// quantized.
Status check_arithmetic(const ShapeRule& rule) {
  const Tensor& x = rule.input(0);
  const Tensor& weights = rule.input(kWeights);
  const Tensor& y = rule.output();
  const bool is_gemm = rule.op() == Op::kFullyConnected || rule.op() == Op::kBatchMatmul;
  const bool has_quantized_weights =
      weights.is_quantized() && (is_8_bit(weights.type) || is_packed(weights.type) ||
                                 (is_gemm && x.type == DType::kInt16 && weights.type == x.type));
  bool exists = false;
  if (is_float(x.type)) {
    exists = y.type == x.type && (is_float(weights.type) || has_quantized_weights);
  } else if (y.type == DType::kInt32) {
    exists = rule.op() == Op::kBatchMatmul && weights.type == x.type;  // The sums, unscaled.
  } else {
    exists = x.type != DType::kInt32 && has_one_scale(x) && has_quantized_weights &&
             has_one_scale(y) && (y.type == x.type || y.type == DType::kInt16);
  }
  if (exists) return {};
  return unsupported("there is no arithmetic from ", x, " and weights ", weights, " to ", y);
}

// `channel_axis` is the axis of the weights that counts the output's channels.
Status check_weights_and_bias(const ShapeRule& rule, int channel_axis) {
  LINNET_TRY(check_arithmetic(rule));
  const Quantization& quantization = rule.input(kWeights).quantization;
  LINNET_CHECK(!quantization.is_per_channel() || quantization.channel_axis == channel_axis,
               "the weights have scales along axis ", quantization.channel_axis, ", not ",
               channel_axis);
  if (!rule.has_input(kBias)) return {};
  const Tensor& bias = rule.input(kBias);
  const TypeSet allowed = is_float(rule.input(0).type) ? types::kFloats : types::kIndices;
  if ((type_bit(bias.type) & allowed) == 0) return unsupported("the bias cannot be ", bias.type);
  const int32_t channels = rule.shape(kWeights)[channel_axis];
  LINNET_CHECK(bias.shape.elements() == channels, "the bias has shape ", bias.shape,
               ", but there are ", channels, " output channels");
  return {};
}

Status check_convolution(const ShapeRule& rule, int rank, int channel_axis) {
  LINNET_TRY(expect_image(rule.shape(0), rank));
  LINNET_TRY(rule.expect_rank(kWeights, rank));
  LINNET_CHECK(rule.shape(kWeights).elements() > 0, "the filter is empty");
  return check_weights_and_bias(rule, channel_axis);
}

Status expect_input_channels(const ShapeRule& rule, bool fits) {
  LINNET_CHECK(fits, "a filter of shape ", rule.shape(kWeights), " does not fit an input of ",
               rule.shape(0).back(), " channels");
  return {};
}

// Sets a 2-D convolution's output shape and explicit padding. `factor` is the group count or depth
// multiplier that the shapes imply.
Status slide_filter(ShapeRule& rule, int32_t channels, int32_t factor) {
  auto attributes = rule.get<Convolution>();
  const Shape& filter = rule.shape(kWeights);
  LINNET_TRY(expect_input_channels(
      rule, attributes.declared_factor == 0 || attributes.declared_factor == factor));
  LINNET_ASSIGN(const Shape y,
                resolve_window(rule.shape(0), filter[1], filter[2], channels, attributes.window));
  rule.set(attributes);
  return rule.set_output(0, y);
}

Status conv_2d_shape(ShapeRule& rule) {
  LINNET_TRY(check_convolution(rule, 4, 0));
  const Shape& filter = rule.shape(kWeights);
  const int32_t channels = rule.shape(0)[3];
  const int32_t groups = channels / filter[3];
  LINNET_TRY(expect_input_channels(rule, channels % filter[3] == 0 && filter[0] % groups == 0));
  return slide_filter(rule, filter[0], groups);
}

Status depthwise_shape(ShapeRule& rule) {
  LINNET_TRY(check_convolution(rule, 4, 3));
  const Shape& filter = rule.shape(kWeights);
  const int32_t channels = rule.shape(0)[3];
  LINNET_TRY(expect_input_channels(rule, filter[0] == 1 && filter[3] % channels == 0));
  return slide_filter(rule, filter[3], filter[3] / channels);
}

// The dimensions that a transposed convolution asks for, or zeros. Only the spatial ones count.
Result<std::vector<int64_t>> requested_shape(const ShapeRule& rule) {
  const int rank = rule.shape(0).rank();
  if (!rule.has_input(kOutputShape)) return std::vector<int64_t>(rank);
  LINNET_TRY(rule.expect_shape(kOutputShape, {rank}));
  return rule.integers(kOutputShape);
}

Status transpose_conv_2d_shape(ShapeRule& rule) {
  LINNET_TRY(check_convolution(rule, 4, 0));
  auto attributes = rule.get<Convolution>();
  Window& window = attributes.window;
  const Shape& filter = rule.shape(kWeights);
  Shape y = rule.shape(0);
  LINNET_TRY(expect_input_channels(rule, filter[3] == y[3]));
  LINNET_ASSIGN(const std::vector<int64_t> requested, requested_shape(rule));
  const int64_t* size = &requested[attributes.output_shape_is_nchw ? 2 : 1];
  const Padding padding = std::exchange(window.padding, Padding::kExplicit);
  LINNET_ASSIGN(y[1], resolve_transposed_window_axis(padding, y[1], filter[1], size[0], window.y));
  LINNET_ASSIGN(y[2], resolve_transposed_window_axis(padding, y[2], filter[2], size[1], window.x));
  y[3] = filter[0];
  rule.set(attributes);
  return rule.set_output(0, y);
}

Status conv_3d_shape(ShapeRule& rule) {
  const bool transposed = rule.op() == Op::kTransposeConv3d;
  const int channel_axis = transposed ? 3 : 4;
  LINNET_TRY(check_convolution(rule, 5, channel_axis));
  auto attributes = rule.get<Convolution3d>();
  const Shape& filter = rule.shape(kWeights);
  Shape y = rule.shape(0);
  LINNET_TRY(expect_input_channels(rule, filter[transposed ? 4 : 3] == y[4]));
  LINNET_ASSIGN(const std::vector<int64_t> requested, requested_shape(rule));
  const Padding padding = std::exchange(attributes.window.padding, Padding::kExplicit);
  WindowAxis* const axes[] = {&attributes.z, &attributes.window.y, &attributes.window.x};
  for (int i = 0; i < 3; ++i) {
    int32_t& size = y[i + 1];
    LINNET_ASSIGN(size, transposed ? resolve_transposed_window_axis(padding, size, filter[i],
                                                                    requested[i + 1], *axes[i])
                                   : resolve_window_axis(padding, size, filter[i], *axes[i]));
  }
  y[4] = filter[channel_axis];
  rule.set(attributes);
  return rule.set_output(0, y);
}

Status fully_connected_shape(ShapeRule& rule) {
  LINNET_TRY(rule.expect_rank(kWeights, 2));
  LINNET_TRY(check_weights_and_bias(rule, 0));
  if (rule.has_input(kBlockScales)) {
    LINNET_CHECK(rule.input(0).type == DType::kFloat32, "block scales need a float32 input");
    LINNET_TRY(check_block_scales(rule.input(kWeights), rule.input(kBlockScales)));
  }
  const Shape& x = rule.shape(0);
  const Shape& weights = rule.shape(kWeights);
  const bool keep_dims = rule.get<FullyConnected>().keep_dims;
  LINNET_CHECK(weights.elements() > 0, "the weights are empty");
  LINNET_CHECK(keep_dims ? x.rank() > 0 && x.back() == weights[1] : x.elements() % weights[1] == 0,
               "weights of shape ", weights, " do not fit an input of shape ", x);
  Shape y = keep_dims ? x : Shape{static_cast<int32_t>(x.elements() / weights[1]), 0};
  y[y.rank() - 1] = weights[0];
  return rule.set_output(0, y);
}

Status batch_matmul_shape(ShapeRule& rule) {
  const auto& attributes = rule.get<BatchMatmul>();
  const Shape& a = rule.shape(0);
  const Shape& b = rule.shape(1);
  LINNET_CHECK(a.rank() >= 2 && b.rank() >= 2, "shapes ", a, " and ", b, " are not both matrices");
  const int row_axis = a.rank() - (attributes.transpose_a ? 1 : 2);
  const int column_axis = b.rank() - (attributes.transpose_b ? 2 : 1);
  LINNET_TRY(check_weights_and_bias(rule, column_axis));
  LINNET_CHECK(a[a.rank() - (attributes.transpose_a ? 2 : 1)] ==
                   b[b.rank() - (attributes.transpose_b ? 1 : 2)],
               "matrices of shapes ", a, " and ", b, " cannot be multiplied");
  LINNET_ASSIGN(Shape y, broadcast(Shape(a.begin(), a.end() - 2), Shape(b.begin(), b.end() - 2)));
  y.push_back(a[row_axis]);
  y.push_back(b[column_axis]);
  return rule.set_output(0, y);
}

constexpr OpRow kRows[] = {
    {.op = Op::kConv2d,
     .name = "CONV_2D",
     .signature = "T W N? -> T",
     .types = types::kLayerValues,
     .attributes = attribute_type<Convolution>(),
     .shape_rule = conv_2d_shape},
    {.op = Op::kDepthwiseConv2d,
     .name = "DEPTHWISE_CONV_2D",
     .signature = "T N N? -> T",
     .types = types::kLayerValues,
     .attributes = attribute_type<Convolution>(),
     .shape_rule = depthwise_shape},
    {.op = Op::kGroupedConv2d,
     .name = "GROUPED_CONV_2D",
     .signature = "T N N? -> T",
     .types = types::kLayerValues,
     .attributes = attribute_type<Convolution>(),
     .shape_rule = conv_2d_shape},
    {.op = Op::kTransposeConv2d,
     .name = "TRANSPOSE_CONV_2D",
     .signature = "T N N? I? -> T",
     .types = types::kLayerValues,
     .attributes = attribute_type<Convolution>(),
     .shape_rule = transpose_conv_2d_shape,
     .shape_inputs = inputs_at(kOutputShape)},
    {.op = Op::kConv3d,
     .name = "CONV_3D",
     .signature = "T N N? -> T",
     .types = types::kLayerValues,
     .attributes = attribute_type<Convolution3d>(),
     .shape_rule = conv_3d_shape},
    {.op = Op::kTransposeConv3d,
     .name = "TRANSPOSE_CONV_3D",
     .signature = "T N N? I -> T",
     .types = types::kLayerValues,
     .attributes = attribute_type<Convolution3d>(),
     .shape_rule = conv_3d_shape,
     .shape_inputs = inputs_at(kOutputShape)},
    {.op = Op::kFullyConnected,
     .name = "FULLY_CONNECTED",
     .signature = "T W N? F? -> N",
     .types = types::kLayerValues,
     .attributes = attribute_type<FullyConnected>(),
     .shape_rule = fully_connected_shape},
    {.op = Op::kBatchMatmul,
     .name = "BATCH_MATMUL",
     .signature = "T W -> N",
     .types = types::kLayerValues | type_bit(DType::kInt32),
     .attributes = attribute_type<BatchMatmul>(),
     .shape_rule = batch_matmul_shape},
};

}  // namespace

std::span<const OpRow> convolution_rows() { return kRows; }

}  // namespace linnet
