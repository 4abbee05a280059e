// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/trials.h"

#include <cmath>
#include <stdexcept>

#include "runtime/ops/shape_rule.h"

namespace linnet::npu {
namespace {

constexpr Window kSame{Padding::kSame};
constexpr Window kValid{Padding::kValid};
constexpr Window kStrided{Padding::kSame, {.stride = 2}, {.stride = 2}};
constexpr Window kDilated{Padding::kSame, {.dilation = 2}, {.dilation = 2}};

// How many of a type's LSBs make one 8-bit LSB, over the same range.
int32_t resolution_of(DType type) { return is_8_bit(type) ? 1 : 256; }

// Collects the graphs of one trial. Sizes are odd, so that blocks and bricks have remainders.
class GraphList {
 public:
  explicit GraphList(DType type, bool per_channel = false)
      : type_(type), per_channel_(per_channel) {}

  // `build` gets a new graph and its input, and returns the output.
  template <typename Build>
  void add(const Shape& shape, Build&& build) {
    TrialGraph g(type_, graphs_.size() + 1);
    const TensorId x = g.input(shape);
    graphs_.push_back(g.finish(build(g, x)));
  }
  void unary(Op op, const Shape& shape, const Attributes& attributes = {}, float scale = 0) {
    add(shape, [&](TrialGraph& g, TensorId x) { return g.apply(op, {x}, attributes, scale); });
  }
  void binary(Op op, float scale) {
    for (const Shape& shape : {Shape{1, 5, 7, 19}, Shape{1, 1, 1, 19}}) {
      add({1, 5, 7, 19}, [&](TrialGraph& g, TensorId x) {
        return g.apply(op, {x, g.input(shape, 0.03F)}, {}, scale);
      });
    }
    // Equal scales may take another path, and so may a constant scalar that comes first.
    add({1, 5, 7, 19}, [&](TrialGraph& g, TensorId x) {
      const TensorId second = g.input({1, 5, 7, 19});
      g.graph().tensors[second].quantization = g.graph().tensors[x].quantization;
      return g.apply(op, {x, second}, {}, scale == 0 ? 0 : 0.1F);
    });
    add({3, 19}, [&](TrialGraph& g, TensorId x) {
      return g.apply(op, {g.constant({1}, 0.02F), x}, {}, scale);
    });
  }
  void filter(Op op, const Shape& shape, const Shape& weights, const Attributes& attributes = {}) {
    add(shape, [&](TrialGraph& g, TensorId x) {
      return g.filter(op, x, weights, attributes, per_channel_);
    });
  }
  void with_integers(Op op, const Shape& shape, const std::vector<std::vector<int32_t>>& lists,
                     const Attributes& attributes = {}, float scale = 0) {
    add(shape, [&](TrialGraph& g, TensorId x) {
      std::vector<TensorId> inputs{x};
      for (const std::vector<int32_t>& list : lists) {
        const auto count = static_cast<int32_t>(list.size());
        inputs.push_back(g.integers(op == Op::kPad ? Shape{count / 2, 2} : Shape{count}, list));
      }
      return g.apply(op, inputs, attributes, scale);
    });
  }

  std::vector<Graph> take() { return std::move(graphs_); }

 private:
  DType type_;
  bool per_channel_;
  std::vector<Graph> graphs_;
};

void add_convolutions(GraphList& list) {
  constexpr Op kOp = Op::kConv2d;
  list.filter(kOp, {1, 5, 7, 40}, {19, 1, 1, 40}, Convolution{kSame});
  list.filter(kOp, {1, 9, 11, 3}, {9, 3, 3, 3}, Convolution{kStrided, Activation::kRelu});
  // Two in a row also test the layout between layers, and that the second waits for the first.
  list.add({1, 7, 5, 8}, [](TrialGraph& g, TensorId x) {
    const TensorId middle = g.filter(kOp, x, {24, 3, 3, 8}, Convolution{kSame});
    return g.filter(kOp, middle, {8, 1, 1, 24}, Convolution{kValid});
  });
}

// The known-answer graphs for one kind of layer.
std::vector<Graph> graphs_for(LayerKind kind, DType type, bool per_channel) {
  GraphList list(type, per_channel);
  const Shape image{1, 7, 9, 19};
  switch (kind) {
    case LayerKind::kConvolution:
      add_convolutions(list);
      break;
    case LayerKind::kDepthwise:
      list.filter(Op::kDepthwiseConv2d, {1, 6, 5, 72}, {1, 3, 3, 72}, Convolution{kSame});
      list.filter(Op::kDepthwiseConv2d, image, {1, 5, 5, 19}, Convolution{kStrided});
      break;
    case LayerKind::kFullyConnected:
      list.filter(Op::kFullyConnected, {1, 70}, {21, 70});
      list.filter(Op::kFullyConnected, {3, 33}, {10, 33});
      break;
    case LayerKind::kMaxPool:
    case LayerKind::kAveragePool: {
      const Op op = kind == LayerKind::kMaxPool ? Op::kMaxPool2d : Op::kAveragePool2d;
      list.unary(op, image, Pool{kStrided, 3, 3});
      list.unary(op, image, Pool{kValid, 2, 3});
      list.unary(op, {1, 7, 7, 19}, Pool{kValid, 7, 7});
      break;
    }
    case LayerKind::kMean:
      list.with_integers(Op::kMean, image, {{1, 2}}, Reduction{true}, 0.02F);
      break;
    case LayerKind::kAdd:
      list.binary(Op::kAdd, 0.07F);
      break;
    case LayerKind::kSubtract:
      list.binary(Op::kSub, 0.07F);
      break;
    case LayerKind::kMultiply:
      list.binary(Op::kMul, 0.15F);
      break;
    case LayerKind::kMinimum:
      list.binary(Op::kMinimum, 0);
      break;
    case LayerKind::kMaximum:
      list.binary(Op::kMaximum, 0);
      break;
    case LayerKind::kRequantize:
      list.unary(Op::kQuantize, image, {}, 0.07F);
      list.unary(Op::kRelu6, image, {}, 0.04F);
      break;
    case LayerKind::kTable:
      list.unary(Op::kHardSwish, image, {}, 0.04F);
      list.add(image, [](TrialGraph& g, TensorId x) {
        const TensorId middle = g.filter(Op::kConv2d, x, {8, 1, 1, 19}, Convolution{kValid});
        return g.apply(Op::kLeakyRelu, {middle}, Alpha{0.25F});
      });
      break;
    case LayerKind::kConcatenate:
      for (const int32_t axis : {1, 3}) {
        list.add(image, [&](TrialGraph& g, TensorId x) {
          return g.apply(Op::kConcatenation, {x, g.input(image, 0.03F)}, Axis{axis});
        });
      }
      list.add(image, [](TrialGraph& g, TensorId x) {
        return g.apply(Op::kConcatenation, {x, x}, Axis{2});
      });
      break;
    case LayerKind::kPad:
      list.with_integers(Op::kPad, image, {{0, 0, 1, 2, 2, 1, 0, 3}});
      break;
    case LayerKind::kSlice:
      list.with_integers(Op::kSlice, image, {{0, 1, 2, 3}, {1, 5, 4, 14}});
      list.with_integers(Op::kStridedSlice, image, {{0, 1, 0, 0}, {1, 7, 9, 19}, {1, 2, 3, 1}});
      break;
    case LayerKind::kReshape:
      list.with_integers(Op::kReshape, image, {{63, 19}});
      break;
    case LayerKind::kResizeNearest:
      list.with_integers(Op::kResizeNearestNeighbor, {1, 3, 5, 19}, {{6, 10}});
      break;
    case LayerKind::kResizeBilinear:
      list.with_integers(Op::kResizeBilinear, {1, 3, 5, 19}, {{6, 10}},
                         Resize{.half_pixel_centers = true});
      list.with_integers(Op::kResizeBilinear, {1, 3, 5, 19}, {{9, 17}},
                         Resize{.align_corners = true});
      break;
  }
  return list.take();
}

std::vector<Graph> dilated_graphs(LayerKind kind, DType type) {
  GraphList list(type);
  if (kind == LayerKind::kConvolution) {
    list.filter(Op::kConv2d, {1, 6, 5, 17}, {10, 3, 2, 17}, Convolution{kDilated});
  } else {
    list.filter(Op::kDepthwiseConv2d, {1, 7, 9, 19}, {1, 3, 3, 19}, Convolution{kDilated});
  }
  return list.take();
}

std::vector<Graph> conversion_graphs() {
  std::vector<Graph> graphs;
  for (const DType narrow : {DType::kUInt8, DType::kInt8}) {
    for (const auto& [from, to] : {std::pair{narrow, DType::kInt16}, {DType::kInt16, narrow}}) {
      TrialGraph g(from);
      graphs.push_back(g.finish(g.convert(g.input({1, 7, 9, 19}), to)));
    }
  }
  return graphs;
}

bool changes_size(const NpuLayer& layer) {
  return is_8_bit(layer.x().type) != is_8_bit(layer.y().type);
}

bool is_per_channel(const NpuLayer& layer) {
  return layer.filter.weights->quantization.is_per_channel();
}

bool is_dilated(const NpuLayer& layer) {
  return (layer.window.y.dilation > 1 && layer.kernel_height > 1) ||
         (layer.window.x.dilation > 1 && layer.kernel_width > 1);
}

}  // namespace

std::vector<Trial> common_trials() {
  std::vector<Trial> trials;
  for (int index = 0; index <= static_cast<int>(LayerKind::kResizeBilinear); ++index) {
    const auto kind = static_cast<LayerKind>(index);
    for (const DType type : {DType::kUInt8, DType::kInt8, DType::kInt16}) {
      const auto add = [&](const char* trait, bool (*has_trait)(const NpuLayer&), auto graphs) {
        trials.push_back({cat(trait, type, " ", kind, " layers"),
                          [=](const NpuLayer& layer) {
                            return layer.kind == kind && layer.x().type == type &&
                                   (has_trait == nullptr || has_trait(layer));
                          },
                          graphs});
      };
      add("", nullptr, [=] { return graphs_for(kind, type, false); });
      if (kind > LayerKind::kFullyConnected) continue;
      add("per-channel ", is_per_channel, [=] { return graphs_for(kind, type, true); });
      if (kind == LayerKind::kFullyConnected) continue;
      add("dilated ", is_dilated, [=] { return dilated_graphs(kind, type); });
    }
  }
  trials.push_back({"conversions between 8 and 16 bits", changes_size, conversion_graphs});
  return trials;
}

Tensor with_random_bytes(Tensor form, std::mt19937& random) {
  const std::shared_ptr<void> data = allocate_constant(form.bytes());
  std::generate_n(static_cast<uint8_t*>(data.get()), form.bytes(), [&] { return random(); });
  form.data = data;
  return form;
}

Quantization TrialGraph::quantization(float scale) {
  if (type_ == DType::kInt16) return {scale / static_cast<float>(resolution_of(type_))};
  return {scale, static_cast<int32_t>(range_of(type_).min + 108 + random_() % 40)};
}

TensorId TrialGraph::input(const Shape& shape, float scale) {
  return graph_.inputs.emplace_back(graph_.add({type_, shape, quantization(scale)}));
}

TensorId TrialGraph::constant(const Shape& shape, float scale) {
  return graph_.add(with_random_bytes({type_, shape, quantization(scale)}, random_));
}

TensorId TrialGraph::integers(const Shape& shape, const std::vector<int32_t>& values) {
  return graph_.add(constant_tensor(DType::kInt32, shape, values.data()));
}

TensorId TrialGraph::apply(Op op, std::vector<TensorId> inputs, const Attributes& attributes,
                           float output_scale) {
  const TensorId y =
      graph_.add({.type = type_,
                  .quantization = output_scale != 0 ? quantization(output_scale)
                                                    : graph_.tensors[inputs[0]].quantization});
  const auto origin = static_cast<int32_t>(graph_.nodes.size());
  graph_.nodes.push_back({op, std::move(inputs), {y}, attributes, origin});
  const Status status = infer_shapes(graph_, graph_.nodes.back());
  if (!status.ok()) throw std::logic_error(status.message());
  return y;
}

TensorId TrialGraph::filter(Op op, TensorId x, const Shape& weights, const Attributes& attributes,
                            bool per_channel) {
  constexpr float kScale = 0.01F;
  const int32_t axis = op == Op::kDepthwiseConv2d ? 3 : 0;
  const int32_t outputs = weights[axis];
  const TensorId w = graph_.add(with_random_bytes(
      {type_ == DType::kUInt8 ? type_ : DType::kInt8, weights, quantization(kScale)}, random_));
  Quantization& scales = graph_.tensors[w].quantization;
  if (type_ != DType::kUInt8) scales = {kScale};
  if (per_channel) {
    graph_.tensors[w].type = DType::kInt8;
    scales = {.channel_axis = axis};
  }
  std::vector<int32_t> biases(outputs);
  std::vector<float> channel_scales;
  for (int32_t& bias : biases) {
    bias = (static_cast<int32_t>(random_() % 8000) - 4000) * resolution_of(type_);
    if (per_channel) channel_scales.push_back(kScale * (50 + random_() % 51) / 100);
  }
  scales.channel_scales = std::move(channel_scales);
  // Uniform bytes have a standard deviation of 74. This scale gives the outputs one of about 40
  // LSBs.
  const float taps = static_cast<float>(weights.elements()) / static_cast<float>(outputs);
  const float scale = graph_.tensors[x].quantization.scale * kScale * std::sqrt(taps) * 137;
  const std::vector<int64_t> wide(biases.begin(), biases.end());
  const TensorId bias = type_ == DType::kInt16 && seed_ % 2 == 1
                            ? graph_.add(constant_tensor(DType::kInt64, {outputs}, wide.data()))
                            : integers({outputs}, biases);
  return apply(op, {x, w, bias}, attributes, scale * static_cast<float>(resolution_of(type_)));
}

TensorId TrialGraph::convert(TensorId x, DType type) {
  const Tensor& input = graph_.tensors[x];
  const float scale = input.quantization.scale * static_cast<float>(resolution_of(input.type));
  const DType own = std::exchange(type_, type);
  const TensorId y = apply(Op::kQuantize, {x}, {}, scale * 1.1F);
  type_ = own;
  return y;
}

Graph TrialGraph::finish(TensorId output) {
  graph_.outputs.push_back(output);
  return std::move(graph_);
}

}  // namespace linnet::npu
