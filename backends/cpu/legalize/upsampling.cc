// SPDX-License-Identifier: Apache-2.0

// A 1x1 convolution mixes only channels, and a resize only pixels, so the two commute. Done before
// an upsampling by two, the convolution has a quarter of the multiplications.

#include "backends/cpu/layers/convolution.h"
#include "backends/cpu/legalize/legalize.h"
#include "backends/cpu/legalize/rewriter.h"
#include "runtime/ops/activation.h"

namespace linnet::cpu {
namespace {

// With fewer input channels, the GEMM costs less than resizing its wider output would.
constexpr int32_t kLeastChannels = 16;

bool is_resize(const Node& node) {
  return node.op == Op::kResizeNearestNeighbor || node.op == Op::kResizeBilinear;
}

class Hoister {
 public:
  explicit Hoister(Graph& graph) : graph_(graph), topology_(graph), rewriter_(graph) {}

  void run() {
    for (const Node& node : graph_.nodes) {
      const Node* source = is_pointwise(node) ? producer_of(node.inputs[0]) : nullptr;
      if (source != nullptr && can_follow(*source, node)) {
        rewriter_.add(convolve_then_resize(node, *source));
      } else if (source == nullptr || !split(node, *source)) {
        rewriter_.add(node);
      }
    }
    // The nodes that nothing reads any more stay, and precompute drops their layers.
    graph_.nodes = rewriter_.take_nodes();
  }

 private:
  bool is_pointwise(const Node& node) const {
    return node.op == Op::kConv2d && convolution_shape(graph_, node).is_pointwise();
  }
  const Node* producer_of(TensorId id) const {
    return topology_.producer(id) != kNoNode ? &graph_.nodes[topology_.producer(id)] : nullptr;
  }
  bool has_float_weights(const Node& convolution) const {
    return is_float(graph_.input_of(convolution, 1).type);
  }

  // Whether a node is an upsampling that is better done after the convolution. Interpolated 8-bit
  // values are rounded, so those do not commute.
  bool can_follow(const Node& resize, const Node& convolution) const {
    if (!is_resize(resize)) return false;
    const Tensor& x = graph_.input_of(resize, 0);
    const Tensor& y = graph_.output_of(resize);
    const bool commutes = x.type == DType::kFloat32 ? has_float_weights(convolution)
                                                    : resize.op == Op::kResizeNearestNeighbor &&
                                                          is_8_bit(x.type) && same_encoding(x, y);
    // If another kind of node needs the upsampled tensor, there would be two resizes.
    const auto is_rewritten = [&](int reader) {
      const Node& node = graph_.nodes[reader];
      return is_pointwise(node) || node.op == Op::kConcatenation;
    };
    return commutes && x.shape[3] >= kLeastChannels &&
           y.shape.elements() >= 2 * x.shape.elements() &&
           std::ranges::all_of(topology_.readers(resize.outputs[0]), is_rewritten);
  }

  // Adds the two nodes in their new order, but returns the last one instead of adding it.
  Node convolve_then_resize(Node convolution, Node resize) {
    const Tensor y = graph_.output_of(convolution);
    Shape small = rewriter_.shape_of(resize.inputs[0]);
    small[3] = y.shape[3];
    const Activation activation = fused_activation(convolution);
    const bool activates_last = resize.op == Op::kResizeBilinear && activation != Activation::kNone;
    if (activates_last) remove_activation(convolution);
    const TensorId result = convolution.outputs[0];
    convolution.inputs[0] = resize.inputs[0];
    convolution.outputs[0] = resize.inputs[0] = graph_.add({y.type, small, y.quantization});
    resize.outputs[0] = activates_last ? graph_.add({.shape = y.shape}) : result;
    rewriter_.add(std::move(convolution));
    if (!activates_last) return resize;
    const Op clamps[] = {Op::kRelu, Op::kRelu1, Op::kRelu6};
    rewriter_.add(resize);
    return {*std::ranges::find(clamps, activation, as_activation), resize.outputs, {result}};
  }

  // The weights for some of a convolution's input channels.
  TensorId slice_weights(TensorId weights, int32_t first, int32_t count) {
    const Shape shape{rewriter_.shape_of(weights)[0], 1, 1, count};
    const TensorId slice = graph_.add({graph_.tensors[weights].type, shape});
    rewriter_.add({Op::kSlice,
                   {weights, rewriter_.integers({0, 0, 0, first}),
                    rewriter_.integers({shape.begin(), shape.end()})},
                   {slice}});
    return slice;
  }

  // A feature pyramid concatenates an upsampled tensor with another, and convolves both. That is
  // the sum of two convolutions, of which one can be hoisted. The other takes it as its residual.
  bool split(const Node& convolution, const Node& join) {
    if (join.op != Op::kConcatenation || join.inputs.size() != 2 || join.get<Axis>().axis != 3 ||
        !has_float_weights(convolution) || !graph_.input_of(convolution, 1).is_constant()) {
      return false;
    }
    for (const int side : {0, 1}) {
      const Node* resize = producer_of(join.inputs[side]);
      const int32_t channels[] = {rewriter_.shape_of(join.inputs[0])[3],
                                  rewriter_.shape_of(join.inputs[1])[3]};
      if (resize == nullptr || !can_follow(*resize, convolution) || channels[1 - side] == 0) {
        continue;
      }
      const auto convolve = [&](int part) {
        Node node = convolution;
        node.inputs[0] = join.inputs[part];
        node.inputs[1] = slice_weights(node.inputs[1], part * channels[0], channels[part]);
        node.outputs[0] = graph_.add({.shape = rewriter_.shape_of(node.outputs[0])});
        remove_activation(node);
        return node;
      };
      Node hoisted = convolve(side);
      hoisted.inputs.resize(2);  // The other half adds the bias.
      hoisted.origin = -1;
      const Node other = convolve(1 - side);
      rewriter_.add(convolve_then_resize(hoisted, *resize));
      rewriter_.add(other);
      rewriter_.add({Op::kAdd,
                     {other.outputs[0], hoisted.outputs[0]},
                     convolution.outputs,
                     FusedActivation{fused_activation(convolution)},
                     join.origin});
      return true;
    }
    return false;
  }

  Graph& graph_;
  Topology topology_;
  Rewriter rewriter_;
};

}  // namespace

void convolve_before_upsampling(Graph& graph) {
  if (std::ranges::any_of(graph.nodes, is_resize)) Hoister(graph).run();
}

}  // namespace linnet::cpu
