// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>
#include <span>

#include "runtime/graph/graph.h"
#include "runtime/ops/attributes.h"

// A graph's nodes as NPUs see them: a few kinds of layer over quantized feature maps.

namespace linnet::npu {

enum class LayerKind {
  kConvolution,
  kDepthwise,
  kFullyConnected,
  kMaxPool,
  kAveragePool,
  kMean,
  kAdd,
  kSubtract,
  kMultiply,
  kMinimum,
  kMaximum,
  kRequantize,  // QUANTIZE and the RELU family.
  kTable,       // Any other function of one element.
  kConcatenate,
  kPad,
  kSlice,  // SPLIT and UNPACK too.
  kReshape,
  kResizeNearest,
  kResizeBilinear,
};

constexpr bool is_binary(LayerKind kind) {
  return kind >= LayerKind::kAdd && kind <= LayerKind::kMaximum;
}

// Such as "average pool".
const char* to_string(LayerKind kind);

// The kind of a node, or why an NPU does not take it. The node's shapes may still be unknown.
Result<LayerKind> kind_of(const Graph& graph, const Node& node, bool takes_int16);

// The constants of a convolution, depthwise or fully connected layer, as [output][y][x][input].
struct Filter {
  int32_t outputs = 0;
  int32_t height = 1;
  int32_t width = 1;
  int32_t inputs = 0;  // Per output: 1 if depthwise, and a group's if grouped.
  const Tensor* weights = nullptr;
  const Tensor* biases = nullptr;  // May be null.
  bool is_depthwise = false;

  // With the zero point subtracted, so from -255 to 255.
  int32_t weight(int32_t output, int32_t y, int32_t x, int32_t input) const {
    const int64_t tap = int64_t{y} * width + x;
    const int64_t index = is_depthwise ? tap * outputs + output
                                       : (int64_t{output} * height * width + tap) * inputs + input;
    const int32_t stored = weights->type == DType::kInt8 ? weights->values<int8_t>()[index]
                                                         : weights->values<uint8_t>()[index];
    return stored - weights->quantization.zero_point;
  }
  // Fits 32 bits, unless the feature maps are int16.
  int64_t bias(int32_t output) const {
    if (biases == nullptr) return 0;
    return biases->type == DType::kInt64 ? biases->values<int64_t>()[output]
                                         : biases->values<int32_t>()[output];
  }
};

// A resolved node whose feature maps are quantized per tensor to 8 or 16 bits, and none of them
// empty. It points into its graph.
struct NpuLayer {
  LayerKind kind;
  const Graph* graph;
  const Node* node;
  // How many of the node's first inputs are feature maps. They may be constants.
  size_t input_count = 1;
  // The fused activation's clamp, as quantized output values.
  IntegerRange range = {};
  // For convolutions and pools. Padding is explicit.
  Window window = {};
  int32_t kernel_height = 1;
  int32_t kernel_width = 1;
  Filter filter = {};

  const Tensor& x(size_t index = 0) const { return graph->input_of(*node, index); }
  const Tensor& y(size_t index = 0) const { return graph->output_of(*node, index); }
  bool has_filter() const { return filter.weights != nullptr; }
  // The requantization scale, from a channel's accumulator (bias included) to the output.
  double multiplier(int32_t output) const;
};

// Describes a resolved node, or says why no NPU takes it.
Result<NpuLayer> describe_layer(const Graph& graph, const Node& node);

// Builds a lookup table by running element-wise nodes on the reference device: the last node's
// output for each value of the 8-bit `input`, from the lowest up. All other operands are constants
// of one element.
Result<std::array<uint8_t, 256>> table_of(const Graph& graph, std::span<const Node* const> nodes,
                                          TensorId input);

// The lookup table of a kTable or kRequantize layer.
inline Result<std::array<uint8_t, 256>> table_of(const NpuLayer& layer) {
  return table_of(*layer.graph, {&layer.node, 1}, layer.node->inputs[0]);
}

}  // namespace linnet::npu
