// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <optional>
#include <variant>

#include "backends/npu/layer.h"
#include "backends/npu/rocket/layout.h"
#include "backends/npu/rocket/table.h"

// The compiler's intermediate form. A *step* is one of the three kinds of work that the NPU has: a
// convolution, an element-wise operation on two tensors, or a lookup table (LUT). Each step is
// later tiled into tasks. Values and zero points are the NPU's int8.

namespace linnet::rocket {

using MapId = int32_t;

// A channel of a map, at the start of a surface.
struct Position {
  MapId map = 0;
  int32_t channel = 0;

  bool operator==(const Position&) const = default;
};

// A tensor in the NPU's memory.
struct FeatureMap {
  Cube cube;
  // A view has no memory of its own: it is a range of another map's channels, starting here.
  std::optional<Position> view_of = {};
  // How many channels steps write, rounded up to whole groups. It is 0 for an input or a constant.
  int64_t written_channels = 0;
  // A constant, which is broadcast to `shape`.
  const Tensor* constant = nullptr;
  Shape shape = {};
};

struct OutputRange {
  int32_t zero = 0;
  // The NPU can clamp only from the zero point up.
  bool clamps = false;
  int32_t highest = INT8_MAX;

  int32_t lowest() const { return clamps ? zero : INT8_MIN; }
};

struct SlidingAxis {
  int32_t inputs = 1;
  int32_t outputs = 1;
  int32_t taps = 1;
  int32_t stride = 1;
  int32_t dilation = 1;
  int32_t pad = 0;

  int32_t extent() const { return (taps - 1) * dilation + 1; }
  // Negative in the padding.
  int32_t start_of(int32_t output) const { return output * stride - pad; }
  // How many inputs an undilated window covers.
  int32_t coverage(int32_t output) const {
    return std::min(start_of(output) + taps, inputs) - std::max(start_of(output), 0);
  }
};

// The offset and strides, in pixels, of a step's images within a surface.
struct Pitches {
  int64_t first = 0;
  int64_t row = 0;
  int64_t image = 0;
};

// A second tensor that is added to, or multiplied with, a convolution's results before they are
// written.
struct Operand {
  MapId map = 0;
  // The operand is a single pixel, which is broadcast.
  bool is_broadcast = false;
  int32_t zero = 0;
  // For an add, the operand's scale divided by that of the convolution's result. If empty, the two
  // are multiplied.
  std::optional<double> ratio = {};
  // The requantization scale of the sum or product.
  double multiplier = 1;
  OutputRange range = {};
};

struct ConvolutionStep {
  static constexpr int32_t kEveryTap = -1;
  static constexpr int32_t kNoChannel = -1;

  MapId input = 0;
  MapId output = 0;
  int32_t input_channels = 0;
  int32_t output_channels = 0;
  // The pixels in one surface of each map.
  int64_t input_pixels = 1;
  int64_t output_pixels = 1;
  // Without these, the images fill their map, one below the other.
  std::optional<Pitches> input_part = {};
  std::optional<Pitches> output_part = {};
  int32_t images = 1;
  SlidingAxis y = {};
  SlidingAxis x = {};
  bool is_depthwise = false;

  // Without a filter, the weights are 1 at `chosen_tap` and 0 elsewhere. Unless the step is
  // depthwise, each output channel then takes the input channel that is listed for it.
  const npu::Filter* filter = nullptr;
  int32_t chosen_tap = kEveryTap;
  std::vector<int32_t> chosen_channels = {};

  int32_t input_zero = 0;  // Also fills the padding.
  // One for all channels, or one each.
  std::vector<double> multipliers = {1};
  // For averages: each sum is divided by the number of real pixels in its window.
  bool divides_by_coverage = false;
  OutputRange range = {};

  // At most one of these is fused into the step. The table includes the range's clamp.
  std::optional<Operand> operand = {};
  std::optional<Table> table = {};

  Pitches input_pitches() const {
    return input_part.value_or(Pitches{0, x.inputs, int64_t{y.inputs} * x.inputs});
  }
  Pitches output_pitches() const {
    return output_part.value_or(Pitches{0, x.outputs, int64_t{y.outputs} * x.outputs});
  }
  int32_t taps() const { return y.taps * x.taps; }
  int32_t group() const { return is_depthwise ? kDepthwiseGroup : kConvolutionGroup; }
  int32_t inputs_per_output() const { return is_depthwise ? 1 : input_channels; }
  double multiplier(int32_t channel) const {
    return multipliers[multipliers.size() > 1 ? channel : 0];
  }
  int32_t weight_zero() const;
  // Fills in an output channel's weights, less their zero point, as [tap][input].
  void read_kernel(int32_t channel, std::vector<int16_t>& kernel) const;
};

// Rows of atoms in a map, which may run on from one surface into the next.
struct Rows {
  MapId map = 0;
  int64_t first = 0;
  int64_t pitch = 0;
};

// Combines (first - its zero) * sign with (second - its zero) * ratio, and multiplies the result.
struct ElementwiseStep {
  Rows first;
  Rows second;
  MapId output = 0;
  // The output's rows have no gaps.
  int64_t rows = 1;
  int64_t row_atoms = 0;
  bool takes_maximum = false;  // Otherwise the sum.
  int32_t first_zero = 0;
  int32_t second_zero = 0;
  int32_t sign = 1;
  double ratio = 1;  // From -1 to 1.
  double multiplier = 1;
  OutputRange range = {};
};

struct TableStep {
  MapId input = 0;
  MapId output = 0;
  int64_t atoms = 0;
  Table table;
};

using Step = std::variant<ConvolutionStep, ElementwiseStep, TableStep>;

// A step's access to a map, whose channels are rounded up to a multiple of `group`.
struct Use {
  MapId map;
  int group = kAtomBytes;
};

std::vector<Use> inputs_of(const Step& step);
Use output_of(const Step& step);

// Steps in an order in which they can run, and their maps. Each value is written once.
struct Dataflow {
  std::vector<FeatureMap> maps;
  std::vector<Step> steps;
  // The inputs, then the outputs. Each has a buffer to itself.
  std::vector<MapId> ports;

  const Cube& cube_of(MapId map) const { return maps[map].cube; }
  // Where a map starts in its root: the map that owns its memory.
  Position root_of(MapId map) const;
  // The channel of the root just past the end of an access.
  int64_t end_of(const Use& use) const;

  MapId add_map(Cube cube);
  MapId add_view(Position start, int32_t channels);
  // Moves a map that owns its memory into another.
  void embed(MapId part, Position start);
  // Appends a step, filling in a convolution's sizes from its maps.
  void push(Step step);
};

}  // namespace linnet::rocket
