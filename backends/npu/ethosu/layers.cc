// SPDX-License-Identifier: Apache-2.0

// Lowers the arithmetic layers: convolutions, pools, means and element-wise operations.
#include "backends/npu/ethosu/layers.h"

#include <bit>
#include <cmath>

#include "runtime/arithmetic/layer_arithmetic.h"
#include "runtime/arithmetic/rescaling.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/axes.h"
#include "runtime/ops/op.h"

namespace linnet::ethosu {
namespace {

using npu::LayerKind;
using npu::NpuLayer;

constexpr int32_t kMaxFilterSpan = 64;
constexpr int32_t kMaxFilterPadding = 31;
constexpr int32_t kMaxPoolSpan = 256;
constexpr int32_t kMaxPaddedAverageSpan = 8;
// Limits the sum of one output channel's absolute weights. The accumulator then fits 32 bits, or 39
// for 16-bit inputs.
constexpr int64_t kMaxWeightSum = int64_t{127} * 65536;
constexpr int64_t kMaxBias = int64_t{1} << 38;

// For operations on the raw quantized values.
View without_zero_point(View view) {
  view.zero_point = 0;
  return view;
}

// The NPU dilates only by 1 or 2. Returns the rest of the dilation, which is done by inserting
// zeros between the taps.
int32_t software_dilation(const WindowAxis& axis) {
  return axis.dilation % 2 == 0 ? axis.dilation / 2 : axis.dilation;
}

Result<KernelAxis> filter_axis(const WindowAxis& axis, int32_t taps) {
  const int64_t span = int64_t{taps - 1} * axis.dilation + 1;
  if (span > kMaxFilterSpan) {
    return unsupported("its kernel spans ", span, " pixels, and the limit is ", kMaxFilterSpan);
  }
  if (axis.pad_before > kMaxFilterPadding || axis.pad_after > kMaxFilterPadding + 1) {
    return unsupported("it pads by more than ", kMaxFilterPadding);
  }
  if (taps == 1) return KernelAxis{.stride = axis.stride};
  return KernelAxis{(taps - 1) * software_dilation(axis) + 1, axis.stride,
                    axis.dilation / software_dilation(axis), axis.pad_before, axis.pad_after};
}

// One output channel's requantization. For 16x8 layers with 64-bit accumulators, TFLite uses a
// 16-bit multiplier and rounds once. The NPU matches that up to a shift of 31. Beyond that it
// rounds twice, and may be one LSB off.
Result<Scale> channel_scale(const NpuLayer& layer, int32_t output) {
  const double factor = layer.multiplier(output);
  LINNET_ASSIGN(const Scale scale, scale_of(factor));
  if (is_8_bit(layer.x().type)) return scale;
  // The factor is too small for TFLite's multipliers, but a 40-bit accumulator can still give a
  // nonzero result.
  if (scale.multiplier == 0) return Scale{static_cast<uint32_t>(std::lround(factor * 0x1p47)), 47};
  if (!has_wide_sums(layer.x(), layer.filter.biases)) return scale;
  if (scale.shift < 16) return unsupported("it rescales by ", factor);
  return Scale{std::min((scale.multiplier + (1 << 15)) >> 16, 0x7fffU), scale.shift - 16};
}

Status check_weights(const NpuLayer& layer) {
  const npu::Filter& filter = layer.filter;
  if (filter.inputs > kMaxExtent) {
    return unsupported("it has ", filter.inputs, " input channels, and the limit is ", kMaxExtent);
  }
  if (layer.x().type == DType::kInt16 && filter.weights->type != DType::kInt8) {
    return unsupported("int16 feature maps need int8 weights");
  }
  const int32_t taps = filter.height * filter.width;
  const bool may_overflow = int64_t{taps} * filter.inputs * 255 > kMaxWeightSum;
  for (int32_t output = 0; output < filter.outputs; ++output) {
    LINNET_TRY(channel_scale(layer, output).status());
    if (filter.bias(output) < -kMaxBias || filter.bias(output) > kMaxBias) {
      return unsupported("its bias could overflow 40 bits");
    }
    int64_t sum = 0;
    for (int32_t tap = 0; may_overflow && tap < taps; ++tap) {
      for (int32_t input = 0; input < filter.inputs; ++input) {
        sum += std::abs(filter.weight(output, tap / filter.width, tap % filter.width, input));
      }
    }
    if (sum > kMaxWeightSum) return unsupported("its sums could overflow the accumulators");
  }
  return {};
}

std::shared_ptr<const Weights> weights_of(const NpuLayer& layer, int32_t dilated_width) {
  const auto read = [&layer, dilated_width](int32_t output, int16_t* weights) {
    const npu::Filter& filter = layer.filter;
    for (int32_t y = 0; y < filter.height; ++y) {
      for (int32_t x = 0; x < filter.width; ++x) {
        const int64_t tap = y * software_dilation(layer.window.y) * dilated_width +
                            x * software_dilation(layer.window.x);
        for (int32_t input = 0; input < filter.inputs; ++input) {
          weights[tap * filter.inputs + input] = filter.weight(output, y, x, input);
        }
      }
    }
  };
  return std::make_shared<Weights>(
      Weights{read, [&layer](int32_t output) { return layer.filter.bias(output); },
              [&layer](int32_t output) { return *channel_scale(layer, output); }});
}

// A depthwise layer with a depth multiplier is a convolution with a group for each input.
bool is_plain_depthwise(const NpuLayer& layer) {
  return layer.kind == LayerKind::kDepthwise && layer.x().shape.back() == layer.filter.outputs;
}

int32_t groups_of(const NpuLayer& layer) {
  return is_plain_depthwise(layer) ? 1 : layer.x().shape.back() / layer.filter.inputs;
}

Status lower_filter(const NpuLayer& layer, Builder& builder) {
  const npu::Filter& filter = layer.filter;
  Operation operation = builder.with_activation(is_plain_depthwise(layer) ? Opcode::kDepthwise
                                                                          : Opcode::kConvolution);
  LINNET_ASSIGN(operation.kernel[kY], filter_axis(layer.window.y, filter.height));
  LINNET_ASSIGN(operation.kernel[kX], filter_axis(layer.window.x, filter.width));
  LINNET_TRY(check_weights(layer));
  operation.weights = weights_of(layer, operation.kernel[kX].taps);
  if (layer.kind == LayerKind::kFullyConnected) {
    // The NPU computes 2x2 pixels at once, so fold the rows into two lines if possible.
    const auto rows = static_cast<int32_t>(layer.y().shape.elements() / filter.outputs);
    const int32_t height = rows % 2 == 0 ? 2 : 1;
    operation.ifm = builder.x().reshaped({1, height, rows / height, filter.inputs}).image(0);
    operation.ofm = builder.y().reshaped({1, height, rows / height, filter.outputs}).image(0);
    return builder.add(operation);
  }
  const int32_t groups = groups_of(layer);
  if (groups == 1) return builder.add_images(operation, builder.y(), builder.x());
  const int32_t outputs = filter.outputs / groups;
  for (int32_t batch = 0; batch < layer.y().shape[0]; ++batch) {
    for (int32_t group = 0; group < groups; ++group) {
      operation.ifm = builder.x().image(batch).part(kC, group * filter.inputs, filter.inputs);
      operation.ofm = builder.y().image(batch).part(kC, group * outputs, outputs);
      operation.first_channel = group * outputs;
      LINNET_TRY(builder.add(operation));
    }
  }
  return {};
}

// Slightly above 1 / count, so that halves round away from zero.
Scale reciprocal_of(int64_t count) {
  const int bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(count - 1)));
  return {static_cast<uint32_t>((((int64_t{1} << 31) + 1) << bits) / count), 31 + bits};
}

Status lower_pool(const NpuLayer& layer, Builder& builder) {
  const bool is_max = layer.kind == LayerKind::kMaxPool;
  Operation operation = builder.with_activation(Opcode::kPool);
  operation.pool = is_max ? PoolMode::kMax : PoolMode::kAverage;
  const WindowAxis& y = layer.window.y;
  const WindowAxis& x = layer.window.x;
  operation.kernel = {{{layer.kernel_height, y.stride, 1, y.pad_before, y.pad_after},
                       {layer.kernel_width, x.stride, 1, x.pad_before, x.pad_after}}};
  const bool counts_pixels = !is_max && operation.is_padded();
  const int32_t span = counts_pixels ? kMaxPaddedAverageSpan : kMaxPoolSpan;
  for (const KernelAxis& axis : operation.kernel) {
    if (axis.taps > span) {
      return unsupported("its window spans ", axis.taps, " pixels, and the limit is ", span,
                         counts_pixels ? " with padding" : "");
    }
    if (axis.pad_before >= span / 2 || axis.pad_after > span / 2) {
      return unsupported("it pads by more than ", span / 2 - 1);
    }
  }
  if (!is_max) operation.scale = reciprocal_of(operation.taps());
  // TFLite pools the raw quantized values. Equal zero points cancel in a maximum.
  if (is_max && layer.x().quantization.zero_point == layer.y().quantization.zero_point) {
    return builder.add_images(operation, builder.y(), builder.x());
  }
  return builder.add_images(operation, without_zero_point(builder.y()),
                            without_zero_point(builder.x()));
}

bool is_mean_of_images(const NpuLayer& layer) {
  const Shape& shape = layer.x().shape;
  return shape.rank() == 4 && axes_of(*layer.graph, *layer.node)->bits == 0b0110 &&
         std::max(shape[1], shape[2]) <= kMaxPoolSpan;
}

// The shape of a mean's input, as [outer][rows][middle][columns][inner].
Result<std::array<int64_t, 5>> mean_axes(const NpuLayer& layer) {
  const Shape& shape = layer.x().shape;
  if (is_mean_of_images(layer)) {
    return std::array<int64_t, 5>{shape[0], shape[1], 1, shape[2], shape[3]};
  }
  LINNET_ASSIGN(const AxisSet axes, axes_of(*layer.graph, *layer.node));
  std::array<int64_t, 5> sizes = {1, 1, 1, 1, 1};
  int slot = 4;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    if (axes.contains(axis) != (slot % 2 == 1)) --slot;
    if (slot < 0) return unsupported("it reduces more than two separate runs of axes");
    sizes[slot] *= shape[axis];
  }
  return sizes;
}

// An average pool over the rows and columns.
Status lower_mean(const NpuLayer& layer, Builder& builder) {
  LINNET_ASSIGN(const auto sizes, mean_axes(layer));
  auto [outer, rows, middle, columns, inner] = sizes;
  const int64_t count = rows * columns;
  if (rows == 1 && columns > kMaxPoolSpan) {
    outer = std::exchange(middle, 1);
    for (rows = kMaxPoolSpan; count % rows != 0;) --rows;
    columns = count / rows;
  }
  if (std::max(rows, columns) > kMaxPoolSpan) {
    return unsupported("its ", count, " elements fit no window of ", kMaxPoolSpan, " by ",
                       kMaxPoolSpan);
  }
  Operation operation = builder.with_activation(Opcode::kPool);
  LINNET_ASSIGN(operation.scale, scale_of(mean_rescaling(layer.x(), layer.y(), count)));
  operation.kernel[kY].taps = static_cast<int32_t>(rows);
  operation.kernel[kX].taps = static_cast<int32_t>(columns);
  const auto as = [](const View& view, int64_t n, int64_t h, int64_t w, int64_t c) {
    return view.reshaped({static_cast<int32_t>(n), static_cast<int32_t>(h), static_cast<int32_t>(w),
                          static_cast<int32_t>(c)});
  };
  if (rows == 1 && !is_mean_of_images(layer)) {
    operation.ifm = as(builder.x(), 1, middle, columns, inner).image(0);
    operation.ofm = as(builder.y(), 1, middle, 1, inner).image(0);
    return builder.add(operation);
  }
  operation.kernel[kX].stride = middle > 1 ? static_cast<int32_t>(columns) : 1;
  return builder.add_images(operation, as(builder.y(), outer, 1, middle, inner),
                            as(builder.x(), outer, rows, middle * columns, inner));
}

// Sets the scales of an add or subtract. As in TFLite, both operands are rescaled to twice the
// larger input scale, with 20 more bits of precision, or 15 for int16.
Status scale_sum(const Tensor& ifm, const Tensor& ifm2, const Tensor& y, Operation& operation) {
  const double larger = std::max(ifm.quantization.scale, ifm2.quantization.scale);
  const double smaller = std::min(ifm.quantization.scale, ifm2.quantization.scale);
  const double resolution = is_8_bit(y.type) ? 0x1p20 : 0x1p15;
  LINNET_ASSIGN(operation.scale, scale_of(2 * larger / (resolution * y.quantization.scale)));
  if (larger == smaller && !is_8_bit(y.type)) {
    operation.scale_a = operation.scale_b = {1U << 14, 0};
    return {};
  }
  // The faster 16-bit operand scaling gives the same results where the first rounding is exact.
  if (larger == smaller && operation.scale.multiplier % 4096 == 0 && operation.scale.shift >= 4) {
    operation.scale_a = operation.scale_b = {1U << 15, 0};
    operation.scale.shift -= 4;
    return {};
  }
  const bool scales_ifm = ifm.quantization.scale < ifm2.quantization.scale;
  operation.operand_scaling = scales_ifm != operation.swaps_operands ? OperandScaling::kOperandA
                                                                     : OperandScaling::kOperandB;
  LINNET_ASSIGN(operation.scale_a, scale_of(smaller * resolution / (2 * larger)));
  operation.scale_b = {0, 0};
  return {};
}

bool compares(const NpuLayer& layer) {
  return layer.kind == LayerKind::kMinimum || layer.kind == LayerKind::kMaximum;
}

Result<Operation> binary_operation(const NpuLayer& layer, Builder& builder, bool swaps) {
  Operation operation = builder.with_activation(Opcode::kElementwise);
  operation.swaps_operands = swaps;
  if (compares(layer)) {
    operation.elementwise =
        layer.kind == LayerKind::kMinimum ? ElementwiseMode::kMinimum : ElementwiseMode::kMaximum;
  } else if (layer.kind == LayerKind::kMultiply) {
    operation.elementwise = ElementwiseMode::kMultiply;
    LINNET_ASSIGN(operation.scale, scale_of(mul_rescaling(layer.x(0), layer.x(1), layer.y())));
  } else {
    operation.elementwise =
        layer.kind == LayerKind::kAdd ? ElementwiseMode::kAdd : ElementwiseMode::kSubtract;
    LINNET_TRY(scale_sum(layer.x(swaps ? 1 : 0), layer.x(swaps ? 0 : 1), layer.y(), operation));
  }
  return operation;
}

// An input, broadcast to the output's shape. MINIMUM and MAXIMUM cannot rescale, so their inputs
// are first requantized to the output's scale and zero point.
Result<View> operand_of(const NpuLayer& layer, Builder& builder, size_t index) {
  View view = builder.x(index);
  if (compares(layer) && !same_encoding(layer.x(index), layer.y())) {
    const View scaled = builder.temporary({layer.y().type, view.shape, layer.y().quantization});
    LINNET_ASSIGN(const auto table, requantizing_table(layer.x(index), layer.y()));
    LINNET_TRY(builder.copy(view, scaled, table));
    view = scaled;
  }
  return view.broadcast_to(layer.y().shape);
}

Status lower_binary(const NpuLayer& layer, Builder& builder) {
  LINNET_ASSIGN(View first, operand_of(layer, builder, 0));
  LINNET_ASSIGN(View second, operand_of(layer, builder, 1));
  // Only IFM2 can be broadcast.
  const bool swaps = layer.x(0).shape.elements() < layer.x(1).shape.elements();
  if (swaps) std::swap(first, second);
  if (first.is_broadcast()) {
    const View whole =
        builder.temporary({first.type, first.shape, {.zero_point = first.zero_point}});
    LINNET_TRY(builder.broadcast(first, whole));
    first = whole;
  }
  LINNET_ASSIGN(Operation operation, binary_operation(layer, builder, swaps));
  if (const Tensor& small = layer.x(swaps ? 0 : 1);
      small.is_constant() && small.shape.elements() == 1 && !compares(layer)) {
    operation.scalar = static_cast<int32_t>(load_integer(small.type, small.data.get(), 0));
  }
  return builder.map(operation, builder.y(), first, &second);
}

// A 1x1 average pool, which can requantize, clamp and apply a LUT.
Status lower_unary(const NpuLayer& layer, Builder& builder) {
  if (layer.node->op == Op::kQuantize) {
    Operation operation = builder.with_activation(Opcode::kPool);
    LINNET_ASSIGN(operation.scale, scale_of(conversion_rescaling(layer.x(), layer.y())));
    return builder.map(operation, builder.y(), builder.x());
  }
  if (!is_8_bit(layer.x().type)) return unsupported("its table takes 8 bits");
  LINNET_ASSIGN(const Table table, npu::table_of(layer));
  return builder.copy(builder.x(), builder.y(), std::make_shared<Table>(table));
}

}  // namespace

StridedSupport strided_support_of(const NpuLayer& layer) {
  const auto both = [](bool is_supported) { return StridedSupport{is_supported, is_supported}; };
  // Bricks have four axes, and cannot be broadcast to more.
  if (is_binary(layer.kind)) return both(layer.y().shape.rank() <= 4);
  switch (layer.kind) {
    case LayerKind::kConvolution:
    case LayerKind::kDepthwise:
      return both(groups_of(layer) == 1);
    case LayerKind::kFullyConnected:
      return both(false);
    case LayerKind::kMean:
      return {is_mean_of_images(layer), is_mean_of_images(layer) && layer.y().shape.rank() == 4};
    case LayerKind::kMaxPool:
    case LayerKind::kAveragePool:
    case LayerKind::kRequantize:
    case LayerKind::kTable:
      return both(true);
    case LayerKind::kResizeNearest:
    case LayerKind::kResizeBilinear:
      return strided_support_of_resize(layer);
    default:
      return strided_support_of_movement(layer);
  }
}

bool can_apply_table(const NpuLayer& layer) {
  return layer.has_filter() || layer.kind == LayerKind::kAdd ||
         layer.kind == LayerKind::kSubtract || layer.kind == LayerKind::kMultiply;
}

Status lower_layer(const NpuLayer& layer, Builder& builder) {
  if (layer.node->op != Op::kQuantize) {
    for (size_t i = 0; i < layer.input_count; ++i) {
      if (layer.x(i).type == layer.y().type) continue;
      return unsupported("it mixes ", layer.x(i).type, " and ", layer.y().type);
    }
  }
  switch (layer.kind) {
    case LayerKind::kConvolution:
    case LayerKind::kDepthwise:
    case LayerKind::kFullyConnected:
      return lower_filter(layer, builder);
    case LayerKind::kMaxPool:
    case LayerKind::kAveragePool:
      return lower_pool(layer, builder);
    case LayerKind::kMean:
      return lower_mean(layer, builder);
    case LayerKind::kAdd:
    case LayerKind::kSubtract:
    case LayerKind::kMultiply:
    case LayerKind::kMinimum:
    case LayerKind::kMaximum:
      return lower_binary(layer, builder);
    case LayerKind::kRequantize:
    case LayerKind::kTable:
      return lower_unary(layer, builder);
    case LayerKind::kResizeNearest:
    case LayerKind::kResizeBilinear:
      return lower_resize(layer, builder);
    default:
      return lower_movement(layer, builder);
  }
}

}  // namespace linnet::ethosu
