// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>

#include "backends/cpu/builder.h"

namespace linnet::cpu {

// How linnet-cpu does one operation, or some of its types.
struct Lowering {
  Op op;
  // The reason for refusing a node. Shapes, attributes and shape inputs may be unknown (see
  // is_resolved); then it goes by types alone.
  Status (*check)(const Graph& graph, const Node& node);
  // For a resolved node that `check` has accepted.
  void (*lower)(Builder& builder, const Node& node);
  // Picks by type the nodes that this lowering is for. The operation's lowering without one, if it
  // has any, gets the rest.
  bool (*applies)(const Graph& graph, const Node& node) = nullptr;
};

// Null if linnet-cpu lacks the operation, or has it only for other types.
const Lowering* find_lowering(const Graph& graph, const Node& node);

// Whether it has a lowering, which accepts it.
Status check_lowering(const Graph& graph, const Node& node);

// Null unless runtime/arithmetic has a kernel for the operation.
const Lowering* find_portable_lowering(Op op);

// The usual `check`: the first input and output are both float32, or both 8-bit with one scale.
Status check_float32_or_8_bit(const Graph& graph, const Node& node);
inline Status check_any_type(const Graph& /*graph*/, const Node& /*node*/) { return {}; }
// int16 tensors are computed in float32, which has 9 bits to spare. `gain` bounds how many LSBs the
// result moves for one LSB of the inputs, as the root of a sum of squares. Refuses a gain that
// would use up those bits.
Status check_int16_gain(double gain);

// The lowerings of each file in backends/cpu/layers.
std::span<const Lowering> convolution_lowerings();
std::span<const Lowering> depthwise_lowerings();
std::span<const Lowering> dequantized_constant_lowerings();
std::span<const Lowering> detection_lowerings();
std::span<const Lowering> elementwise_lowerings();
std::span<const Lowering> float_cell_lowerings();
std::span<const Lowering> gather_lowerings();
std::span<const Lowering> image_lowerings();
std::span<const Lowering> pool_position_lowerings();
std::span<const Lowering> integer_lstm_lowerings();
std::span<const Lowering> layout_lowerings();
std::span<const Lowering> map_lowerings();
std::span<const Lowering> matrix_lowerings();
std::span<const Lowering> normalization_lowerings();
std::span<const Lowering> position_lowerings();
std::span<const Lowering> ranking_lowerings();
std::span<const Lowering> reduction_lowerings();
std::span<const Lowering> scan_lowerings();
std::span<const Lowering> scatter_lowerings();
std::span<const Lowering> sequence_lowerings();
std::span<const Lowering> shared_lowerings();
std::span<const Lowering> signal_lowerings();
std::span<const Lowering> svdf_lowerings();
std::span<const Lowering> table_lowerings();
std::span<const Lowering> transposed_convolution_lowerings();

}  // namespace linnet::cpu
