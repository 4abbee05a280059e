// SPDX-License-Identifier: Apache-2.0

#include "runtime/graph/elements.h"
#include "runtime/graph/pattern.h"
#include "runtime/ops/activation.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/axes.h"
#include "runtime/ops/op.h"
#include "runtime/ops/type_set.h"
#include "runtime/plan/passes.h"

// The passes that turn a node into an attribute of its neighbour.

namespace linnet {
namespace {

bool pads_with_zeros(const Graph& graph, const Node& node) {
  const Tensor& x = graph.input_of(node, 0);
  if (x.shape.elements() == 0 || !same_encoding(x, graph.output_of(node))) return false;
  if (node.op == Op::kPad) return true;
  const Tensor& value = graph.input_of(node, 2);
  return value.is_constant() &&
         load_real({.type = value.type}, value.data.get(), 0) == x.quantization.zero_point;
}

// A window's padding must stay shorter than the window.
bool add_padding(WindowAxis& axis, int32_t taps, PadAmount amount) {
  const int64_t extent = int64_t{taps - 1} * axis.dilation + 1;
  if (amount.before >= extent - axis.pad_before || amount.after >= extent - axis.pad_after) {
    return false;
  }
  axis.pad_before += amount.before;
  axis.pad_after += amount.after;
  return true;
}

bool holds_reals(const Tensor& tensor) {
  return is_float(tensor.type) ||
         ((type_bit(tensor.type) & types::kQuantized) != 0 && tensor.quantization.scale != 0);
}

}  // namespace

void fold_padding(Graph& graph) {
  const Topology topology(graph);
  for (Node& node : graph.nodes) {
    if (node.op != Op::kConv2d && node.op != Op::kDepthwiseConv2d &&
        node.op != Op::kGroupedConv2d) {
      continue;
    }
    const Node* pad = nullptr;
    if (!pattern::matches(graph, topology, node.inputs[0],
                          pattern::node(std::array{Op::kPad, Op::kPadV2}, &pad)) ||
        !pads_with_zeros(graph, *pad)) {
      continue;
    }
    const PadAmounts amounts = *pad_amounts_of(graph, *pad);
    const Shape& filter = graph.input_of(node, 1).shape;
    Convolution attributes = node.get<Convolution>();
    if (amounts[0] == PadAmount() && amounts[3] == PadAmount() &&
        add_padding(attributes.window.y, filter[1], amounts[1]) &&
        add_padding(attributes.window.x, filter[2], amounts[2])) {
      node.inputs[0] = pad->inputs[0];
      node.attributes = attributes;
    }
  }
}

void fuse_activations(Graph& graph) {
  const auto is_relu = [](const Node& node) { return as_activation(node.op) != Activation::kNone; };
  if (std::none_of(graph.nodes.begin(), graph.nodes.end(), is_relu)) return;
  const Topology topology(graph);
  for (Node& node : graph.nodes) {
    const Activation activation = as_activation(node.op);
    if (activation == Activation::kNone) continue;
    const TensorId input = node.inputs[0];
    const int producer = topology.producer(input);
    if (producer != kNoNode && topology.sole_reader(input) != kNoNode &&
        graph.nodes[producer].is_decoded() && holds_reals(graph.tensors[input]) &&
        same_encoding(graph.tensors[input], graph.output_of(node)) &&
        fuse_activation(graph.nodes[producer], activation)) {
      graph.nodes[producer].outputs = std::exchange(node.outputs, {});
    }
  }
  std::erase_if(graph.nodes,
                [&](const Node& node) { return node.outputs.empty() && is_relu(node); });
}

}  // namespace linnet
