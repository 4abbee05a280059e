// SPDX-License-Identifier: Apache-2.0

// A transposed convolution is an ordinary one that computes a whole stride-by-stride cell of
// outputs as its channels, followed by a copy that lays the cells out. Where the stride does not
// divide the filter, the later phases of a cell have one tap fewer. Layers with many channels then
// take a convolution for each count of taps. The others are faster with a single one, whose filter
// is padded with zeros (the filler).

#include "backends/cpu/layers/convolution.h"
#include "backends/cpu/layers/copy.h"
#include "backends/cpu/layers/dynamic_range.h"
#include "backends/cpu/layers/wide_sums.h"
#include "backends/cpu/lowerings.h"
#include "runtime/base/buffer.h"
#include "runtime/ops/cost.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

// Along one axis, position p of the uncropped output is phase p % stride of cell p / stride. That
// phase reads input cell - j through tap phase + j * stride.
struct CellAxis {
  int32_t stride;
  int32_t filter_taps;
  int32_t crop;                // Positions cropped before the output.
  int32_t size;                // Of the output.
  Range phases = {0, stride};  // The phases that one convolution computes.

  int32_t taps() const {
    return static_cast<int32_t>(
        divide_up(std::max<int64_t>(filter_taps - phases.begin, 1), stride));
  }
  int32_t first_cell() const { return crop / stride; }
  int32_t cells() const {
    return static_cast<int32_t>((int64_t{crop} + size - 1) / stride - first_cell() + 1);
  }
  WindowAxis window() const { return {.pad_before = taps() - 1 - first_cell()}; }
  // Here and in runs, a phase counts from the first of `phases`.
  int64_t filter_tap(int64_t phase, int64_t tap) const {
    return phases.begin + phase + (taps() - 1 - tap) * stride;
  }
  bool needs_filler() const { return filter_tap(phases.size() - 1, 0) >= filter_taps; }

  std::vector<CellAxis> split_by_taps() const {
    const int32_t with_more_taps = filter_taps % stride;
    if (with_more_taps == 0 || filter_taps < stride) return {*this};
    std::vector<CellAxis> parts(2, *this);
    parts[0].phases.end = parts[1].phases.begin = with_more_taps;
    return parts;
  }

  // Runs of cells that give the same phases: a cropped first cell, whole cells, a cropped last one.
  struct Run {
    int64_t cell, cells, phase, phases, position;
  };
  std::vector<Run> runs() const {
    std::vector<Run> result;
    for (int64_t position = 0; position < size;) {
      const int64_t phase = (crop + position) % stride;
      const int64_t length = std::min(stride - phase, size - position);
      const int64_t count = length == stride ? (size - position) / stride : 1;
      const Range own{std::max(phase, phases.begin), std::min(phase + length, phases.end)};
      if (own.size() > 0) {
        result.push_back({(crop + position) / stride - first_cell(), count,
                          own.begin - phases.begin, own.size(), position + own.begin - phase});
      }
      position += count * length;
    }
    return result;
  }
};

struct Cells {
  CellAxis y;
  CellAxis x;

  int64_t phases() const { return y.phases.size() * x.phases.size(); }
  int64_t taps() const { return int64_t{y.taps()} * x.taps(); }
  // The position in the original filter, or -1 if there is none.
  int64_t filter_tap(int64_t phase, int64_t tap) const {
    const int64_t line = y.filter_tap(phase / x.phases.size(), tap / x.taps());
    const int64_t column = x.filter_tap(phase % x.phases.size(), tap % x.taps());
    return line < y.filter_taps && column < x.filter_taps ? line * x.filter_taps + column : -1;
  }
};

Cells cells_of(const Graph& graph, const Node& node) {
  const Window& window = node.get<Convolution>().window;
  const Shape& filter = graph.input_of(node, 1).shape;
  const Shape& output = graph.output_of(node).shape;
  return {{window.y.stride, filter[1], window.y.pad_before, output[1]},
          {window.x.stride, filter[2], window.x.pad_before, output[2]}};
}

// [O,H,W,I] becomes [phases * O, taps, taps, I], with real zeros for the taps that do not exist.
class PhaseFilterLayer final : public Layer {
 public:
  PhaseFilterLayer(const Filter& filter, const Shape& shape, const Cells& cells, TensorId result)
      : cells_(cells),
        channels_(shape[0]),
        tap_bytes_(shape[3] * element_size(filter.encoding.type)),
        zero_(filter.is_quantized() ? filter.unsigned_zero_point() ^ filter.unsigned_mask() : 0) {
    name = "split weights";
    inputs = {filter.weights};
    outputs = {result};
    rows = cells.phases() * channels_;
    const auto of_axis = [](const CellAxis& axis) {
      return recipe_of("", axis.stride, axis.filter_taps, axis.phases.begin, axis.phases.end);
    };
    recipe = recipe_of(name, of_axis(cells.y), of_axis(cells.x), channels_, tap_bytes_, zero_);
  }

  void run(const Memory& memory, Range range) const override {
    auto* target = memory.at<std::byte>(outputs[0], range.begin * cells_.taps() * tap_bytes_);
    for (int64_t row = range.begin; row < range.end; ++row) {
      for (int64_t tap = 0; tap < cells_.taps(); ++tap, target += tap_bytes_) {
        const int64_t source = cells_.filter_tap(row / channels_, tap);
        if (source < 0) {
          std::memset(target, zero_, tap_bytes_);
          continue;
        }
        const int64_t index =
            row % channels_ * cells_.y.filter_taps * cells_.x.filter_taps + source;
        std::memcpy(target, memory.at<std::byte>(inputs[0], index * tap_bytes_), tap_bytes_);
      }
    }
  }

 private:
  Cells cells_;
  int64_t channels_;
  size_t tap_bytes_;
  int zero_;
};

Filter filter_for_cells(Builder& builder, const Node& node, const Cells& cells) {
  const Shape& shape = builder.graph().input_of(node, 1).shape;
  const auto columns = static_cast<int32_t>(cells.phases() * shape[0]);
  Filter filter = filter_of(builder, node);
  const TensorId weights =
      builder.temporary(filter.encoding.type, {columns, cells.y.taps(), cells.x.taps(), shape[3]});
  builder.add(std::make_unique<PhaseFilterLayer>(filter, shape, cells, weights));
  filter.weights = weights;
  if (!filter.is_quantized() && (cells.y.needs_filler() || cells.x.needs_filler())) {
    filter.is_filler = [cells, outputs = shape[0], inputs = shape[3]](int64_t index) {
      const int64_t taps = index / inputs;
      return cells.filter_tap(taps / cells.taps() / outputs, taps % cells.taps()) < 0;
    };
  }
  if (filter.bias != kNoTensor) {
    const DType type = builder.tensor(filter.bias).type;
    const TensorId repeated = builder.temporary(type, {columns});
    add_copy(builder, std::exchange(filter.bias, repeated), repeated, element_size(type),
             {{.axes = {{cells.phases(), 0, shape[0]}, {shape[0], 1, 1}}}});
  }
  return filter;
}

Status check(const Graph& graph, const Node& node) {
  LINNET_TRY(check_filter_types(graph, node));
  if (!is_resolved(graph, node)) return {};
  const Cells cells = cells_of(graph, node);
  if (is_dynamic_range(graph, node) &&
      (cells.y.filter_taps < cells.y.stride || cells.x.filter_taps < cells.x.stride)) {
    return unsupported("dynamic range is not tuned for a filter that is smaller than its stride");
  }
  const Shape& y = graph.output_of(node).shape;
  const auto phases = static_cast<double>(cells.phases());
  const double weights =
      phases * cells.y.taps() * cells.x.taps() * y[3] * graph.input_of(node, 1).shape[3];
  const double results = phases * cells.y.cells() * cells.x.cells() * y[0] * y[3];
  if (cells.y.crop < 0 || cells.x.crop < 0 || phases > 4096 ||
      std::max(weights, results) > 0x1p28) {
    return unsupported("the strides or sizes are too large for the tuned kernel");
  }
  return {};
}

// Adds the convolution for the cells' phases, and says where its results belong in the output.
CopySource add_phases(Builder& builder, const Node& node, const Cells& cells,
                      const std::optional<QuantizedImages>& quantized) {
  const Graph& graph = builder.graph();
  const Tensor& y = graph.output_of(node);
  const int64_t channels = y.shape[3];
  const Shape shape{y.shape[0], cells.y.cells(), cells.x.cells(),
                    static_cast<int32_t>(cells.phases() * channels)};
  const TensorId results = builder.temporary(y.type, shape);
  const TensorId x = builder.stored(node.inputs[0]);
  const Filter filter = filter_for_cells(builder, node, cells);
  const ConvolutionShape convolution{graph.input_of(node, 0).shape,
                                     shape,
                                     cells.y.taps(),
                                     cells.x.taps(),
                                     {.y = cells.y.window(), .x = cells.x.window()}};
  const FusedOutput fused{results, epilogue_params_for(y, node.get<Convolution>().activation)};
  const auto add = [&](TensorId from, const Filter& by, const FusedOutput& to) {
    add_convolution(builder, from, by, convolution, to);
  };
  if (quantized) {
    add_dynamic_range_gemm(builder, *quantized, filter, convolution, fused, add);
  } else {
    add_with_wide_sums(builder, x, filter, convolution, fused,
                       [&](const FusedOutput& to) { add(x, filter, to); });
  }

  const int64_t line = y.shape.product(2, 4);
  const int64_t cell_line = cells.x.phases.size() * channels;
  std::vector<CopyBox> boxes;
  for (const CellAxis::Run& down : cells.y.runs()) {
    for (const CellAxis::Run& across : cells.x.runs()) {
      boxes.push_back({.from_offset = (down.cell * shape[2] + across.cell) * shape[3] +
                                      down.phase * cell_line + across.phase * channels,
                       .to_offset = down.position * line + across.position * channels,
                       .axes = {{shape[0], shape.product(1, 4), y.shape.product(1, 4)},
                                {down.cells, shape.product(2, 4), cells.y.stride * line},
                                {down.phases, cell_line, line},
                                {across.cells, shape[3], cells.x.stride * channels},
                                {across.phases * channels, 1, 1}}});
    }
  }
  return {results, std::move(boxes)};
}

void lower(Builder& builder, const Node& node) {
  const Tensor& y = builder.graph().output_of(node);
  const Cells cells = cells_of(builder.graph(), node);
  const bool is_wide = std::min(builder.graph().input_of(node, 0).shape[3], y.shape[3]) >=
                       2 * builder.kernels().lanes;
  std::optional<QuantizedImages> quantized;
  if (is_dynamic_range(builder.graph(), node)) {
    quantized = quantize_images(builder, node.inputs[0], y.shape[0], true);
  }
  // With dynamic range, filler would spread the NaNs that stand for inputs that are not finite.
  const auto parts_of = [&](const CellAxis& axis) {
    return is_wide || quantized ? axis.split_by_taps() : std::vector{axis};
  };
  std::vector<CopySource> sources;
  for (const CellAxis& down : parts_of(cells.y)) {
    for (const CellAxis& across : parts_of(cells.x))
      sources.push_back(add_phases(builder, node, {down, across}, quantized));
  }
  add_copies(builder, std::move(sources), node.outputs[0], element_size(y.type));
}

constexpr Lowering kLowerings[] = {{Op::kTransposeConv2d, check, lower}};

}  // namespace

std::span<const Lowering> transposed_convolution_lowerings() { return kLowerings; }

}  // namespace linnet::cpu
