// SPDX-License-Identifier: Apache-2.0

#include "runtime/ops/activation.h"

#include "runtime/ops/op.h"

namespace linnet {
namespace {

// Calls `visit` with the node's attributes, if they hold a fused activation.
template <typename Visit>
void visit_attributes(const Node& node, const Visit& visit) {
  switch (node.op) {
    case Op::kAdd:
    case Op::kMul:
    case Op::kSub:
      return visit(node.get<FusedActivation>());
    case Op::kDiv:
      return visit(node.get<Division>());
    case Op::kConv2d:
    case Op::kDepthwiseConv2d:
    case Op::kGroupedConv2d:
    case Op::kTransposeConv2d:
      return visit(node.get<Convolution>());
    case Op::kConv3d:
    case Op::kTransposeConv3d:
      return visit(node.get<Convolution3d>());
    case Op::kAveragePool2d:
    case Op::kL2Pool2d:
    case Op::kMaxPool2d:
      return visit(node.get<Pool>());
    case Op::kFullyConnected:
      return visit(node.get<FullyConnected>());
    default:
      return;
  }
}

}  // namespace

Activation fused_activation(const Node& node) {
  Activation activation = Activation::kNone;
  visit_attributes(node, [&](const auto& attributes) { activation = attributes.activation; });
  return activation;
}

bool fuse_activation(Node& node, Activation activation) {
  bool is_fused = false;
  visit_attributes(node, [&](auto attributes) {
    if (attributes.activation != Activation::kNone) return;
    attributes.activation = activation;
    node.attributes = attributes;
    is_fused = true;
  });
  return is_fused;
}

void remove_activation(Node& node) {
  visit_attributes(node, [&](auto attributes) {
    attributes.activation = Activation::kNone;
    node.attributes = attributes;
  });
}

Activation as_activation(Op op) {
  if (op == Op::kRelu) return Activation::kRelu;
  if (op == Op::kRelu1) return Activation::kRelu1;
  return op == Op::kRelu6 ? Activation::kRelu6 : Activation::kNone;
}

}  // namespace linnet
