// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/layer.h"

#include <map>
#include <optional>

#include "runtime/arithmetic/layer_arithmetic.h"
#include "runtime/arithmetic/quantization.h"
#include "runtime/device/device.h"
#include "runtime/ops/activation.h"
#include "runtime/ops/table.h"

namespace linnet::npu {
namespace {

std::optional<LayerKind> kind_of(Op op) {
  switch (op) {
    case Op::kConv2d:
    case Op::kGroupedConv2d:
      return LayerKind::kConvolution;
    case Op::kDepthwiseConv2d:
      return LayerKind::kDepthwise;
    case Op::kFullyConnected:
      return LayerKind::kFullyConnected;
    case Op::kMaxPool2d:
      return LayerKind::kMaxPool;
    case Op::kAveragePool2d:
      return LayerKind::kAveragePool;
    case Op::kMean:
      return LayerKind::kMean;
    case Op::kAdd:
      return LayerKind::kAdd;
    case Op::kSub:
      return LayerKind::kSubtract;
    case Op::kMul:
      return LayerKind::kMultiply;
    case Op::kMinimum:
      return LayerKind::kMinimum;
    case Op::kMaximum:
      return LayerKind::kMaximum;
    case Op::kQuantize:
    case Op::kRelu:
    case Op::kRelu0To1:
    case Op::kRelu1:
    case Op::kRelu6:
      return LayerKind::kRequantize;
    case Op::kAbs:
    case Op::kElu:
    case Op::kExp:
    case Op::kGelu:
    case Op::kHardSwish:
    case Op::kLeakyRelu:
    case Op::kLogistic:
    case Op::kTanh:
      return LayerKind::kTable;
    case Op::kConcatenation:
    case Op::kPack:
      return LayerKind::kConcatenate;
    case Op::kPad:
    case Op::kPadV2:
      return LayerKind::kPad;
    case Op::kSlice:
    case Op::kSplit:
    case Op::kStridedSlice:
    case Op::kUnpack:
      return LayerKind::kSlice;
    case Op::kExpandDims:
    case Op::kReshape:
    case Op::kSqueeze:
      return LayerKind::kReshape;
    case Op::kResizeNearestNeighbor:
      return LayerKind::kResizeNearest;
    case Op::kResizeBilinear:
      return LayerKind::kResizeBilinear;
    default:
      return std::nullopt;
  }
}

bool has_filter(LayerKind kind) { return kind <= LayerKind::kFullyConnected; }

size_t count_feature_maps(LayerKind kind, const Node& node) {
  if (kind == LayerKind::kConcatenate) return node.inputs.size();
  return is_binary(kind) ? 2 : 1;
}

Status check_feature_map(const Tensor& tensor, bool takes_int16) {
  if (takes_int16 && tensor.type == DType::kInt16) {
    if (tensor.quantization.zero_point != 0) return unsupported("int16 must have no zero point");
  } else if (!is_8_bit(tensor.type)) {
    return unsupported("it takes ", takes_int16 ? "uint8, int8 and int16" : "uint8 and int8",
                       ", not ", tensor.type);
  }
  if (!(tensor.quantization.scale > 0) || tensor.quantization.is_per_channel()) {
    return unsupported("a feature map must be quantized with one scale");
  }
  if (tensor.shape.is_static() && tensor.shape.elements() == 0) {
    return unsupported("a tensor is empty");
  }
  return {};
}

Status check_filter(const Graph& graph, const Node& node) {
  const Tensor& weights = graph.input_of(node, 1);
  if (!weights.is_constant()) return unsupported("the weights are not constant");
  if (!is_8_bit(weights.type) || !weights.is_quantized()) {
    return unsupported("the weights are not quantized to 8 bits");
  }
  if (!node.has_input(2)) return {};
  const Tensor& bias = graph.input_of(node, 2);
  if (!bias.is_constant()) return unsupported("the bias is not constant");
  const bool is_wide = bias.type == DType::kInt64 && graph.input_of(node, 0).type == DType::kInt16;
  return bias.type == DType::kInt32 || is_wide ? Status() : unsupported("the bias is ", bias.type);
}

Filter filter_of(LayerKind kind, const Graph& graph, const Node& node) {
  Filter filter{.weights = &graph.input_of(node, 1),
                .biases = node.has_input(2) ? &graph.input_of(node, 2) : nullptr,
                .is_depthwise = kind == LayerKind::kDepthwise};
  const Shape& shape = filter.weights->shape;
  filter.outputs = filter.is_depthwise ? shape.back() : shape[0];
  filter.inputs = filter.is_depthwise ? 1 : shape.back();
  if (kind != LayerKind::kFullyConnected) {
    filter.height = shape[1];
    filter.width = shape[2];
  }
  return filter;
}

}  // namespace

const char* to_string(LayerKind kind) {
  constexpr const char* kNames[] = {
      "convolution",
      "depthwise convolution",
      "fully connected",
      "max pool",
      "average pool",
      "mean",
      "add",
      "subtract",
      "multiply",
      "minimum",
      "maximum",
      "requantize",
      "table",
      "concatenate",
      "pad",
      "slice",
      "reshape",
      "nearest resize",
      "bilinear resize",
  };
  return kNames[static_cast<int>(kind)];
}

Result<LayerKind> kind_of(const Graph& graph, const Node& node, bool takes_int16) {
  const std::optional<LayerKind> kind = kind_of(node.op);
  if (!kind) return unsupported("the NPU has no ", node.op);
  for (size_t i = 0; i < count_feature_maps(*kind, node); ++i) {
    LINNET_TRY(check_feature_map(graph.input_of(node, i), takes_int16));
  }
  for (const TensorId id : node.outputs)
    LINNET_TRY(check_feature_map(graph.tensors[id], takes_int16));
  if (has_filter(*kind)) LINNET_TRY(check_filter(graph, node));
  if (node.op == Op::kPadV2 && !graph.input_of(node, 2).is_constant()) {
    return unsupported("the padding's value is not constant");
  }
  return *kind;
}

double NpuLayer::multiplier(int32_t output) const {
  return requantization_scale(node->op, x(), *filter.weights, y(), output);
}

Result<NpuLayer> describe_layer(const Graph& graph, const Node& node) {
  LINNET_ASSIGN(const LayerKind kind, kind_of(graph, node, true));
  NpuLayer layer{kind, &graph, &node, count_feature_maps(kind, node)};
  layer.range = activation_range(fused_activation(node), layer.y());
  if (has_filter(kind)) {
    layer.filter = filter_of(kind, graph, node);
    if (kind != LayerKind::kFullyConnected) layer.window = node.get<Convolution>().window;
    layer.kernel_height = layer.filter.height;
    layer.kernel_width = layer.filter.width;
  } else if (kind == LayerKind::kMaxPool || kind == LayerKind::kAveragePool) {
    const auto& pool = node.get<Pool>();
    layer.window = pool.window;
    layer.kernel_height = pool.height;
    layer.kernel_width = pool.width;
  }
  return layer;
}

Result<std::array<uint8_t, 256>> table_of(const Graph& graph, std::span<const Node* const> nodes,
                                          TensorId input) {
  std::array<uint8_t, 256> table;
  for (size_t i = 0; i < table.size(); ++i) table[i] = range_of(graph.tensors[input].type).min + i;
  Graph flat;
  std::map<TensorId, TensorId> copies;
  const auto flatten = [&](TensorId& id) {
    const auto [copy, is_new] = copies.try_emplace(id);
    if (is_new) {
      Tensor tensor = graph.tensors[id];
      if (id == input) tensor.data = nullptr;
      tensor.shape = {tensor.is_constant() ? 1 : static_cast<int32_t>(table.size())};
      copy->second = flat.add(std::move(tensor));
    }
    id = copy->second;
  };
  for (const Node* node : nodes) {
    Node& copy =
        flat.nodes.emplace_back(Node{node->op, node->inputs, node->outputs, node->attributes});
    std::ranges::for_each(copy.inputs, flatten);
    std::ranges::for_each(copy.outputs, flatten);
  }
  flat.inputs = {copies.at(input)};
  flat.outputs = {flat.nodes.back().outputs[0]};
  const void* const inputs[] = {table.data()};
  LINNET_ASSIGN(const auto outputs, evaluate(reference_device(), flat, inputs, {.threads = 1}));
  std::memcpy(table.data(), outputs[0].data.get(), table.size());
  return table;
}

}  // namespace linnet::npu
