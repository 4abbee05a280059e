// SPDX-License-Identifier: Apache-2.0

#include "backends/cpu/lowerings.h"

#include <array>

#include "runtime/ops/op.h"

namespace linnet::cpu {

constexpr std::span<const Lowering> (*kFamilies[])() = {
    convolution_lowerings,
    depthwise_lowerings,
    dequantized_constant_lowerings,
    detection_lowerings,
    elementwise_lowerings,
    float_cell_lowerings,
    gather_lowerings,
    image_lowerings,
    pool_position_lowerings,
    integer_lstm_lowerings,
    layout_lowerings,
    map_lowerings,
    matrix_lowerings,
    normalization_lowerings,
    position_lowerings,
    ranking_lowerings,
    reduction_lowerings,
    scan_lowerings,
    scatter_lowerings,
    sequence_lowerings,
    shared_lowerings,
    signal_lowerings,
    svdf_lowerings,
    table_lowerings,
    transposed_convolution_lowerings,
};

const Lowering* find_lowering(const Graph& graph, const Node& node) {
  // All of them by operation, with each operation's general lowering last.
  static const auto index = [] {
    constexpr size_t kMostPerOp = 4;
    std::array<std::array<const Lowering*, kMostPerOp>, static_cast<size_t>(Op::kCount)> by_op{};
    for (const bool is_general : {false, true}) {
      for (const auto family : kFamilies) {
        for (const Lowering& lowering : family()) {
          if ((lowering.applies == nullptr) != is_general) continue;
          auto& list = by_op[static_cast<size_t>(lowering.op)];
          list.at(std::find(list.begin(), list.end(), nullptr) - list.begin()) = &lowering;
        }
      }
    }
    return by_op;
  }();
  for (const Lowering* lowering : index[static_cast<size_t>(node.op)]) {
    if (lowering == nullptr) break;
    if (lowering->applies == nullptr || lowering->applies(graph, node)) return lowering;
  }
  return find_portable_lowering(node.op);
}

Status check_lowering(const Graph& graph, const Node& node) {
  const Lowering* lowering = find_lowering(graph, node);
  if (lowering == nullptr) return unsupported("there is no tuned kernel for ", node.op);
  return lowering->check(graph, node);
}

Status check_int16_gain(double gain) {
  if (gain <= 256) return {};
  return unsupported("the output's scale is too fine for float32 to give it within one LSB");
}

Status check_float32_or_8_bit(const Graph& graph, const Node& node) {
  const Tensor& x = graph.input_of(node, 0);
  const Tensor& y = graph.output_of(node);
  if (x.type == DType::kFloat32 && y.type == DType::kFloat32) return {};
  if (is_quantized_8_bit(x) && is_quantized_8_bit(y)) return {};
  return unsupported("there is no tuned kernel from ", x.type, " to ", y.type);
}

}  // namespace linnet::cpu
