// The layers that compute.
#include "backends/npu/ethosu/layers.h"

#include <bit>

#include "runtime/arithmetic/rescaling.h"
#include "runtime/graph/elements.h"
#include "runtime/ops/axes.h"
#include "runtime/ops/op.h"

namespace linnet::ethosu {
namespace {

using npu::Layer;
using npu::LayerKind;

constexpr int32_t kMaxFilterSpan = 64;
constexpr int32_t kMaxFilterPadding = 31;
constexpr int32_t kMaxPoolSpan = 256;
constexpr int32_t kMaxPaddedAverageSpan = 8;
// Of one output's weights, without their signs. The sum then fits 32 bits.
constexpr int64_t kMaxWeightSum = int64_t{127} * 65536;

// Sets the feature maps for each batch, and adds the operation.
Status add_per_batch(Operation operation, const Layer& layer, Builder& builder,
                     bool uses_zero_points = true) {
  for (int32_t batch = 0; batch < layer.y().shape[0]; ++batch) {
    operation.ifm = builder.image(layer.node->inputs[0], batch);
    if (operation.reads_ifm2()) operation.ifm2 = builder.image(layer.node->inputs[1], batch);
    operation.ofm = builder.image(layer.node->outputs[0], batch);
    if (!uses_zero_points) operation.ifm.zero_point = operation.ofm.zero_point = 0;
    LINNET_TRY(builder.add(operation));
  }
  return {};
}

// The NPU dilates by 1 or 2. For the rest, the taps are spread out with zeros.
int32_t spread_of(const WindowAxis& axis) {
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
  return KernelAxis{(taps - 1) * spread_of(axis) + 1, axis.stride, axis.dilation / spread_of(axis),
                    axis.pad_before, axis.pad_after};
}

Status check_weights(const Layer& layer) {
  const npu::Filter& filter = layer.filter;
  if (filter.inputs > kMaxExtent) {
    return unsupported("it has ", filter.inputs, " input channels, and the limit is ", kMaxExtent);
  }
  const int32_t taps = filter.height * filter.width;
  const bool may_overflow = int64_t{taps} * filter.inputs * 255 > kMaxWeightSum;
  for (int32_t output = 0; output < filter.outputs; ++output) {
    LINNET_TRY(scale_of(layer.multiplier(output)).status());
    int64_t sum = 0;
    for (int32_t tap = 0; may_overflow && tap < taps; ++tap) {
      for (int32_t input = 0; input < filter.inputs; ++input) {
        sum += std::abs(filter.weight(output, tap / filter.width, tap % filter.width, input));
      }
    }
    if (sum > kMaxWeightSum) return unsupported("its sums could overflow 32 bits");
  }
  return {};
}

std::shared_ptr<const Weights> weights_of(const Layer& layer, int32_t spread_width) {
  const auto read = [&layer, spread_width](int32_t output, int16_t* weights) {
    const npu::Filter& filter = layer.filter;
    for (int32_t y = 0; y < filter.height; ++y) {
      for (int32_t x = 0; x < filter.width; ++x) {
        const int64_t tap =
            y * spread_of(layer.window.y) * spread_width + x * spread_of(layer.window.x);
        for (int32_t input = 0; input < filter.inputs; ++input) {
          weights[tap * filter.inputs + input] = filter.weight(output, y, x, input);
        }
      }
    }
  };
  return std::make_shared<Weights>(
      Weights{read, [&layer](int32_t output) { return layer.filter.bias(output); },
              [&layer](int32_t output) { return *scale_of(layer.multiplier(output)); }});
}

// A depthwise layer with a depth multiplier is a convolution with a group for each input.
bool is_plain_depthwise(const Layer& layer) {
  return layer.kind == LayerKind::kDepthwise && layer.x().shape.back() == layer.filter.outputs;
}

int32_t groups_of(const Layer& layer) {
  return is_plain_depthwise(layer) ? 1 : layer.x().shape.back() / layer.filter.inputs;
}

Status lower_filter(const Layer& layer, Builder& builder) {
  const npu::Filter& filter = layer.filter;
  Operation operation =
      builder.finishing(is_plain_depthwise(layer) ? Opcode::kDepthwise : Opcode::kConvolution);
  LINNET_ASSIGN(operation.kernel[kY], filter_axis(layer.window.y, filter.height));
  LINNET_ASSIGN(operation.kernel[kX], filter_axis(layer.window.x, filter.width));
  LINNET_TRY(check_weights(layer));
  operation.weights = weights_of(layer, operation.kernel[kX].taps);
  if (layer.kind == LayerKind::kFullyConnected) {
    // The NPU works on 2x2 pixels.
    const auto rows = static_cast<int32_t>(layer.y().shape.elements() / filter.outputs);
    const int32_t height = rows % 2 == 0 ? 2 : 1;
    operation.ifm = builder.x().reshaped({1, height, rows / height, filter.inputs}).image(0);
    operation.ofm = builder.y().reshaped({1, height, rows / height, filter.outputs}).image(0);
    return builder.add(operation);
  }
  const int32_t groups = groups_of(layer);
  if (groups == 1) return add_per_batch(operation, layer, builder);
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

// A hair above 1 / count, so that halves round away from zero.
Scale reciprocal_of(int64_t count) {
  const int bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(count - 1)));
  return {static_cast<uint32_t>((((int64_t{1} << 31) + 1) << bits) / count), 31 + bits};
}

Status lower_pool(const Layer& layer, Builder& builder) {
  const bool is_max = layer.kind == LayerKind::kMaxPool;
  Operation operation = builder.finishing(Opcode::kPool);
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
  // TFLite pools the stored values. Equal zero points cancel in a maximum.
  const bool cancel = layer.x().quantization.zero_point == layer.y().quantization.zero_point;
  return add_per_batch(operation, layer, builder, is_max && cancel);
}

// An average pool over the rows and columns of [outer][rows][middle][columns][inner].
Status lower_mean(const Layer& layer, Builder& builder) {
  LINNET_ASSIGN(const AxisSet axes, axes_of(*layer.graph, *layer.node));
  const Shape& shape = layer.x().shape;
  std::array<int64_t, 5> sizes = {1, 1, 1, 1, 1};
  int slot = 4;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    if (axes.contains(axis) != (slot % 2 == 1)) --slot;
    if (slot < 0) return unsupported("it reduces more than two separate runs of axes");
    sizes[slot] *= shape[axis];
  }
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
  Operation operation = builder.finishing(Opcode::kPool);
  LINNET_ASSIGN(operation.scale, scale_of(mean_rescaling(layer.x(), layer.y(), count)));
  operation.kernel[kY].taps = static_cast<int32_t>(rows);
  operation.kernel[kX].taps = static_cast<int32_t>(columns);
  const auto as = [](const View& view, int64_t n, int64_t h, int64_t w, int64_t c) {
    return view.reshaped({static_cast<int32_t>(n), static_cast<int32_t>(h), static_cast<int32_t>(w),
                          static_cast<int32_t>(c)});
  };
  if (rows == 1) {
    operation.ifm = as(builder.x(), 1, middle, columns, inner).image(0);
    operation.ofm = as(builder.y(), 1, middle, 1, inner).image(0);
    return builder.add(operation);
  }
  const View x = as(builder.x(), outer, rows, middle * columns, inner);
  const View y = as(builder.y(), outer, 1, middle, inner);
  operation.kernel[kX].stride = static_cast<int32_t>(columns);
  for (int32_t batch = 0; batch < outer; ++batch) {
    operation.ifm = x.image(batch);
    operation.ofm = y.image(batch);
    LINNET_TRY(builder.add(operation));
  }
  return {};
}

// As TFLite, it brings both operands to a 2^20th of twice the larger scale.
Status scale_sum(const Tensor& ifm, const Tensor& ifm2, const Tensor& y, Operation& operation) {
  const double larger = std::max(ifm.quantization.scale, ifm2.quantization.scale);
  const double smaller = std::min(ifm.quantization.scale, ifm2.quantization.scale);
  LINNET_ASSIGN(operation.scale, scale_of(2 * larger / (0x1p20 * y.quantization.scale)));
  // The faster 16-bit scaling gives the same results where the first rounding has nothing to do.
  if (larger == smaller && operation.scale.multiplier % 4096 == 0 && operation.scale.shift >= 4) {
    operation.scale_a = operation.scale_b = {1U << 15, 0};
    operation.scale.shift -= 4;
    return {};
  }
  const bool scales_ifm = ifm.quantization.scale < ifm2.quantization.scale;
  operation.operand_scaling = scales_ifm != operation.swaps_operands ? OperandScaling::kOperandA
                                                                     : OperandScaling::kOperandB;
  LINNET_ASSIGN(operation.scale_a, scale_of(smaller * 0x1p20 / (2 * larger)));
  operation.scale_b = {0, 0};
  return {};
}

bool compares(const Layer& layer) {
  return layer.kind == LayerKind::kMinimum || layer.kind == LayerKind::kMaximum;
}

Result<Operation> binary_operation(const Layer& layer, Builder& builder, bool swaps) {
  Operation operation = builder.finishing(Opcode::kElementwise);
  operation.swaps_operands = swaps;
  if (compares(layer)) {
    operation.elementwise =
        layer.kind == LayerKind::kMinimum ? ElementwiseMode::kMinimum : ElementwiseMode::kMaximum;
  } else if (layer.kind == LayerKind::kMultiply) {
    operation.elementwise = ElementwiseMode::kMultiply;
    LINNET_ASSIGN(operation.scale, scale_of(product_rescaling(layer.x(0), layer.x(1), layer.y())));
  } else {
    operation.elementwise =
        layer.kind == LayerKind::kAdd ? ElementwiseMode::kAdd : ElementwiseMode::kSubtract;
    LINNET_TRY(scale_sum(layer.x(swaps ? 1 : 0), layer.x(swaps ? 0 : 1), layer.y(), operation));
  }
  return operation;
}

// An input with the output's shape. MINIMUM and MAXIMUM cannot scale, so theirs get its encoding.
Result<View> operand_of(const Layer& layer, Builder& builder, size_t index) {
  View view = builder.x(index);
  if (compares(layer) && !same_encoding(layer.x(index), layer.y())) {
    const View scaled = builder.temporary({layer.y().type, view.shape, layer.y().quantization});
    LINNET_TRY(builder.copy(view, scaled, requantizing_table(layer.x(index), layer.y())));
    view = scaled;
  }
  return view.broadcast_to(layer.y().shape);
}

Status lower_binary(const Layer& layer, Builder& builder) {
  if (works_on_images(layer)) {
    LINNET_ASSIGN(const Operation operation, binary_operation(layer, builder, false));
    return add_per_batch(operation, layer, builder);
  }
  LINNET_ASSIGN(View first, operand_of(layer, builder, 0));
  LINNET_ASSIGN(View second, operand_of(layer, builder, 1));
  // Only IFM2 can be broadcast.
  const bool swaps = layer.x(0).shape.elements() < layer.x(1).shape.elements();
  if (swaps) std::swap(first, second);
  if (first.is_broadcast()) {
    const View whole =
        builder.temporary({first.type, first.shape, {.zero_point = first.zero_point}});
    LINNET_TRY(builder.spread(first, whole));
    first = whole;
  }
  LINNET_ASSIGN(Operation operation, binary_operation(layer, builder, swaps));
  if (const Tensor& small = layer.x(swaps ? 0 : 1);
      small.is_constant() && small.shape.elements() == 1 && !compares(layer)) {
    operation.scalar = static_cast<int32_t>(load_integer(small.type, small.data.get(), 0));
  }
  return builder.map(operation, builder.y(), first, &second);
}

// An average pool over one pixel, which can scale, clamp and look up.
Status lower_unary(const Layer& layer, Builder& builder) {
  Operation operation = builder.finishing(Opcode::kPool);
  if (layer.node->op == Op::kQuantize) {
    LINNET_ASSIGN(operation.scale, scale_of(conversion_rescaling(layer.x(), layer.y())));
  } else {
    LINNET_ASSIGN(const Table table, npu::table_of(layer));
    operation.table = std::make_shared<Table>(table);
    operation.scale = kUnitScale;
  }
  const bool uses_zero_points = operation.table == nullptr;
  if (works_on_images(layer)) return add_per_batch(operation, layer, builder, uses_zero_points);
  return uses_zero_points ? builder.map(operation, builder.y(), builder.x())
                          : builder.copy(builder.x(), builder.y(), operation.table);
}

}  // namespace

bool works_on_images(const Layer& layer) {
  switch (layer.kind) {
    case LayerKind::kConvolution:
    case LayerKind::kDepthwise:
      return groups_of(layer) == 1;
    case LayerKind::kMaxPool:
    case LayerKind::kAveragePool:
      return true;
    case LayerKind::kAdd:
    case LayerKind::kSubtract:
    case LayerKind::kMultiply:
    case LayerKind::kRequantize:
    case LayerKind::kTable:
      // Thin tensors are faster as long rows.
      return layer.y().shape.rank() == 4 && layer.y().shape.back() >= kBrickChannels &&
             layer.x(0).shape == layer.x(layer.input_count - 1).shape;
    default:
      return false;
  }
}

bool can_apply_table(const Layer& layer) {
  return layer.has_filter() || layer.kind == LayerKind::kAdd ||
         layer.kind == LayerKind::kSubtract || layer.kind == LayerKind::kMultiply;
}

Status lower_layer(const Layer& layer, Builder& builder) {
  if (layer.node->op != Op::kQuantize) {
    for (size_t i = 0; i < layer.input_count; ++i) {
      if (layer.x(i).type != layer.y().type) return unsupported("it mixes uint8 and int8");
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
