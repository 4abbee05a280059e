// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/rocket/trials.h"

#include "backends/npu/rocket/lowering.h"
#include "backends/npu/rocket/tiling.h"
#include "runtime/ops/op.h"

namespace linnet::rocket {
namespace {

using npu::TrialGraph;

// A convolution or a depthwise convolution, to be tried.
struct Case {
  Shape input = {1, 5, 6, 32};
  int32_t height = 3;
  int32_t width = 3;
  Convolution attributes = {.window = {Padding::kSame}};
  bool per_channel = false;
};

Graph graph_of(const Case& each, bool is_depthwise, DType type = DType::kInt8) {
  TrialGraph g(type);
  const int32_t channels = each.input.back();
  const Shape weights{is_depthwise ? 1 : 20, each.height, each.width, channels};
  return g.finish(g.filter(is_depthwise ? Op::kDepthwiseConv2d : Op::kConv2d, g.input(each.input),
                           weights, each.attributes, each.per_channel));
}

Tensor& output_of(Graph& graph) { return graph.tensors[graph.outputs[0]]; }

Graph with_output_scale(Graph graph, float scale) {
  output_of(graph).quantization.scale = scale;
  return graph;
}

Case with_activation(Activation activation, bool per_channel = false) {
  return {.attributes = {{Padding::kSame}, activation}, .per_channel = per_channel};
}

Case with_window(const Shape& input, int32_t height, int32_t width, WindowAxis y = {},
                 WindowAxis x = {}) {
  return {input, height, width, {.window = {Padding::kSame, y, x}}};
}

std::vector<Graph> clamp_graphs(bool is_depthwise) {
  return {graph_of(with_activation(Activation::kRelu), is_depthwise),
          with_output_scale(graph_of(with_activation(Activation::kRelu6), is_depthwise), 0.2F)};
}

// Its multiplier is over 1, so its factors have another shift than usual. Only weights of 1 keep
// such a layer from saturating.
Graph magnifying_graph(bool is_depthwise) {
  Case magnifying = with_activation(Activation::kRelu6);
  magnifying.height = magnifying.width = 1;
  Graph graph = graph_of(magnifying, is_depthwise, DType::kUInt8);
  const Node& node = graph.nodes[0];
  Tensor& weights = graph.tensors[node.inputs[1]];
  std::vector<uint8_t> values(weights.bytes(), weights.quantization.zero_point);
  for (size_t i = 0; i < values.size(); i += is_depthwise ? 1 : 33) ++values[i];
  weights.data = copy_constant(values.data(), values.size());
  weights.quantization.scale = 3;
  graph.nodes[0].inputs[2] =
      graph.add(int32_vector(std::vector<int32_t>(output_of(graph).shape.back())));
  return with_output_scale(std::move(graph), 0.1F);
}

std::vector<Graph> factor_graphs(bool is_depthwise) {
  const Graph clamped = graph_of(with_activation(Activation::kRelu6, true), is_depthwise);
  return {graph_of({.input = {1, 3, 4, 80}, .per_channel = true}, is_depthwise),
          with_output_scale(clamped, 0.2F), magnifying_graph(is_depthwise)};
}

std::vector<Graph> dilation_graphs(bool is_depthwise) {
  return {
      graph_of(with_window({1, 8, 27, 16}, 3, 3, {.dilation = 3}, {.dilation = 12}), is_depthwise)};
}

std::vector<Graph> window_graphs(bool is_depthwise) {
  return {graph_of(with_window({1, 7, 9, 16}, 1, 4, {}, {.stride = 3}), is_depthwise),
          graph_of(with_window({1, 16, 5, 16}, 9, 2, {.stride = 7}, {.stride = 2}), is_depthwise),
          graph_of(with_window({1, 33, 2, 16}, 31, 1, {.stride = 4}), is_depthwise),
          graph_of(with_window({1, 2, 33, 16}, 2, 31, {}, {.stride = 5}), is_depthwise)};
}

std::vector<Graph> column_graphs(bool is_depthwise) {
  return {graph_of(with_window({1, 3, 2010, 17}, 1, 1, {}, {.stride = 7}), is_depthwise),
          graph_of(with_window({1, 1, 2010, 17}, 1, 1, {}, {.stride = 7}), is_depthwise)};
}

// Two channels dwarf the others, which get a pass of their own.
std::vector<Graph> two_pass_graphs() {
  Graph graph = graph_of({.per_channel = true}, true);
  Scales& scales = graph.tensors[graph.nodes[0].inputs[1]].quantization.channel_scales;
  std::vector<float> uneven(scales.begin(), scales.end());
  uneven[3] *= 3000;
  uneven[20] *= 2000;
  scales = std::move(uneven);
  return {graph};
}

Graph binary_graph(Op op, const Shape& first, const Shape& second, float scale,
                   Activation activation = Activation::kNone) {
  TrialGraph g(DType::kInt8);
  const std::vector<TensorId> inputs{g.input(first), g.input(second, 0.03F)};
  return g.finish(g.apply(op, inputs, FusedActivation{activation}, scale));
}

std::vector<Graph> elementwise_clamp_graphs() {
  return {binary_graph(Op::kAdd, {3, 50, 19}, {3, 50, 19}, 0.1F, Activation::kRelu),
          binary_graph(Op::kAdd, {3, 50, 19}, {3, 50, 19}, 0.1F, Activation::kRelu6)};
}

// The operand's surfaces are fetched in pairs, so these have an odd number of surfaces, tiny
// surfaces, and several tasks.
std::vector<Graph> whole_product_graphs() {
  return {binary_graph(Op::kMul, {3, 7, 72}, {3, 7, 72}, 0.15F),
          binary_graph(Op::kMul, {3, 130}, {3, 130}, 0.05F, Activation::kRelu6),
          binary_graph(Op::kMul, {3, 1000, 113}, {3, 1000, 113}, 0.15F, Activation::kRelu)};
}

std::vector<Graph> pixel_product_graphs() {
  return {binary_graph(Op::kMul, {5, 7, 168}, {168}, 0.15F),
          binary_graph(Op::kMul, {40}, {40}, 0.05F, Activation::kRelu6)};
}

// Odd widths, several surfaces, and a gap that is longer than the row.
std::vector<Graph> row_gap_graphs() {
  std::vector<Graph> graphs;
  for (const int32_t stride : {2, 3}) {
    TrialGraph g(DType::kInt8);
    const Pool pool{{Padding::kValid, {.stride = stride}}, 3, 1};
    graphs.push_back(g.finish(g.apply(Op::kMaxPool2d, {g.input({2, 12, 13, 40})}, pool)));
  }
  return graphs;
}

// Rows of one pixel and of many, with gaps on either side.
std::vector<Graph> partial_map_graphs() {
  TrialGraph g(DType::kInt8);
  const TensorId x =
      g.apply(Op::kResizeNearestNeighbor, {g.input({1, 5, 7, 72}), g.integers({2}, {10, 21})});
  return {g.finish(
      g.apply(Op::kSlice, {x, g.integers({4}, {0, 1, 3, 0}), g.integers({4}, {1, 8, 17, 72})}))};
}

// Each kind of task writes its part of a concatenation after the next part in memory has been
// written, and must leave that part intact.
std::vector<Graph> neighbour_graphs() {
  TrialGraph g(DType::kInt8);
  const TensorId x = g.input({1, 5, 7, 64});
  const TensorId last = g.apply(Op::kAveragePool2d, {x}, Pool{{Padding::kSame}, 1, 3});
  const auto bound = [&](int32_t channel) { return g.integers({4}, {0, 0, 0, channel}); };
  const TensorId sizes = g.integers({4}, {1, 5, 7, 32});
  const TensorId plain = g.apply(Op::kSlice, {x, bound(3), sizes});
  const TensorId depthwise = g.apply(Op::kMaxPool2d, {x}, Pool{{Padding::kValid}, 1, 1});
  const TensorId view = g.apply(Op::kSlice, {x, bound(16), g.integers({4}, {1, 5, 7, 16})});
  return {g.finish(g.apply(Op::kConcatenation, {view, depthwise, plain, last}, Axis{3}))};
}

// A row as long as a task takes, and many short ones. The function has flat stretches and both
// signs.
std::vector<Graph> table_graphs() {
  std::vector<Graph> graphs;
  for (const Shape& shape : {Shape{4096, 1}, Shape{67, 67, 3}}) {
    TrialGraph g(DType::kInt8);
    graphs.push_back(g.finish(g.apply(Op::kHardSwish, {g.input(shape)}, {}, 0.03F)));
  }
  return graphs;
}

// All the padding that a task takes, on either side, with windows that touch the input by a pixel.
std::vector<Graph> padding_graphs() {
  std::vector<Graph> graphs;
  for (const std::vector<int32_t>& amounts :
       {std::vector{0, 0, 15, 0, 0, 15, 0, 0}, {0, 0, 1, 1, 1, 1, 0, 0}}) {
    TrialGraph g(DType::kInt8);
    graphs.push_back(
        g.finish(g.apply(Op::kPad, {g.input({1, 3, 5, 72}), g.integers({4, 2}, amounts)})));
  }
  return graphs;
}

bool clamps_sum(const ElementwiseStep& step) { return step.range.clamps; }
bool skips_rows(const ElementwiseStep& step) { return step.rows > 1; }
bool has_whole_operand(const ConvolutionStep& step) {
  return step.operand && !step.operand->is_broadcast;
}
bool has_pixel_operand(const ConvolutionStep& step) {
  return step.operand && step.operand->is_broadcast;
}
bool has_partial_map(const ConvolutionStep& step) { return step.input_part || step.output_part; }
bool adds_padding(const ConvolutionStep& step) {
  return step.chosen_tap != ConvolutionStep::kEveryTap;
}
bool is_concatenation(const npu::NpuLayer& layer) {
  return layer.kind == npu::LayerKind::kConcatenate;
}
bool clamps(const ConvolutionStep& step) { return step.range.clamps; }
bool dilates(const ConvolutionStep& step) { return step.y.dilation > 2 || step.x.dilation > 2; }

bool has_unusual_window(const ConvolutionStep& step) {
  return step.y.taps != step.x.taps || step.y.taps % 2 == 0 || step.y.taps > 7 ||
         step.y.stride != step.x.stride || step.y.stride > 2;
}

bool cuts_columns(const ConvolutionStep& step) {
  const Result<Tiling> tiling = tile(step);
  return tiling.ok() && (tiling->columns.size() > 1 || tiling->columns[0].inputs < step.x.inputs);
}

template <typename Kind, typename Test>
std::function<bool(const npu::NpuLayer&)> has_step(Test test) {
  return [test](const npu::NpuLayer& layer) {
    Lowering lowering(*layer.graph);
    return lowering.add(layer).ok() &&
           std::ranges::any_of(lowering.flow().steps, [&](const Step& step) {
             return std::holds_alternative<Kind>(step) && test(std::get<Kind>(step));
           });
  };
}

struct Encoding {
  const char* name;
  bool (*is_used_by)(const ConvolutionStep&);
  std::vector<Graph> (*graphs)(bool is_depthwise);
};

constexpr Encoding kEncodings[] = {
    {"a fused ReLU", clamps, clamp_graphs},
    {"a multiplier per channel", needs_factors, factor_graphs},
    {"a dilation over 2", dilates, dilation_graphs},
    {"an unusual window or stride", has_unusual_window, window_graphs},
    {"tasks for some of the columns", cuts_columns, column_graphs},
};

}  // namespace

std::vector<npu::Trial> encoding_trials() {
  std::vector<npu::Trial> trials;
  for (const Encoding& encoding : kEncodings) {
    for (const bool is_depthwise : {false, true}) {
      trials.push_back({cat(is_depthwise ? "depthwise " : "", "convolutions with ", encoding.name),
                        has_step<ConvolutionStep>([=](const ConvolutionStep& step) {
                          return step.is_depthwise == is_depthwise && encoding.is_used_by(step);
                        }),
                        [=] { return encoding.graphs(is_depthwise); }});
    }
  }
  const auto add = [&](const char* name, auto covers, std::vector<Graph> (*graphs)()) {
    trials.push_back({name, covers, graphs});
  };
  add("element-wise layers with a fused ReLU", has_step<ElementwiseStep>(clamps_sum),
      elementwise_clamp_graphs);
  add("products of whole tensors", has_step<ConvolutionStep>(has_whole_operand),
      whole_product_graphs);
  add("products with one pixel", has_step<ConvolutionStep>(has_pixel_operand),
      pixel_product_graphs);
  add("maxima of every few rows", has_step<ElementwiseStep>(skips_rows), row_gap_graphs);
  add("copies of a part of a tensor", has_step<ConvolutionStep>(has_partial_map),
      partial_map_graphs);
  add("copies that add padding", has_step<ConvolutionStep>(adds_padding), padding_graphs);
  add("layers that write into a concatenation", is_concatenation, neighbour_graphs);
  add("tables", has_step<TableStep>([](const TableStep&) { return true; }), table_graphs);
  const auto has_sum = has_step<ElementwiseStep>([](const ElementwiseStep&) { return true; });
  add(
      "convolutions in several passes",
      [=](const npu::NpuLayer& layer) { return layer.has_filter() && has_sum(layer); },
      two_pass_graphs);
  return trials;
}

}  // namespace linnet::rocket
