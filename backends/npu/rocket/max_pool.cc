// SPDX-License-Identifier: Apache-2.0

// Lowers a max pool to element-wise maxima of a tensor with shifted views of itself. The NPU's
// pooling block cannot be used: `rocket` waits for the DPU's interrupt, which a pooling task does
// not raise.
#include "backends/npu/rocket/lowering.h"

namespace linnet::rocket {

// Treats the map as one sequence of rows, through all its images and surfaces. Output row i is the
// maximum of `taps` rows from i * stride on. Windows that straddle two images give values that
// nothing uses.
MapId Lowering::running_maximum(MapId input, int64_t row_atoms, int32_t taps, int32_t stride) {
  const Cube cube = flow_.cube_of(input);
  const int64_t rows = cube.atoms() / row_atoms;
  // The output's rows start `step` rows apart, and each covers `covered` of them.
  const auto maximum = [&](Rows first, Rows second, int32_t step, int32_t covered) {
    const int64_t count = (rows - covered) / step + 1;
    const MapId output = flow_.add_map({cube.pixels / step, cube.channels});
    flow_.push(ElementwiseStep{.first = first,
                               .second = second,
                               .output = output,
                               .rows = step == 1 ? 1 : count,
                               .row_atoms = step == 1 ? count * row_atoms : row_atoms,
                               .takes_maximum = true});
    return output;
  };
  // Each of these passes doubles the rows that a value covers, but must visit every row.
  int32_t span = 1;
  for (; divide_up(taps, span) > 2 * stride; span *= 2) {
    input = maximum({input}, {input, span * row_atoms}, 1, 2 * span);
  }
  Rows largest{input, 0, stride * row_atoms};
  for (int32_t covered = span; covered < taps; covered += span) {
    const Rows next{input, std::min(covered, taps - span) * row_atoms, stride * row_atoms};
    largest = {maximum(largest, next, stride, taps), 0, row_atoms};
  }
  return largest.map;
}

Status Lowering::add_max_pool(const npu::NpuLayer& layer, const OutputRange& range) {
  ConvolutionStep step = window_step(layer);
  const auto padding_of = [](const SlidingAxis& axis, int32_t multiple) {
    const int32_t filled = axis.pad + axis.inputs;
    const int32_t reach = (axis.outputs - 1) * axis.stride + axis.taps;
    return PadAmount{axis.pad,
                     static_cast<int32_t>(round_up(std::max(filled, reach), multiple) - filled)};
  };
  if (step.y.stride > int64_t{cna::kStrideY.max()}) {
    return unsupported("the stride is over ", cna::kStrideY.max());
  }
  // The maxima apply the vertical stride, so each image's height must be a multiple of it. The last
  // step applies the horizontal stride, and any vertical stride that remains.
  const int32_t row_step = step.y.taps > 1 ? step.y.stride : 1;
  const PadAmount y = padding_of(step.y, row_step);
  const PadAmount x = padding_of(step.x, 1);
  const int64_t height = y.before + step.y.inputs + y.after;
  const int64_t width = x.before + step.x.inputs + x.after;
  MapId map = pad_pixels(step.input, {step.images, step.y.inputs, step.x.inputs}, y, x, INT8_MIN);
  map = running_maximum(map, width, step.y.taps, row_step);
  step.input = running_maximum(map, 1, step.x.taps, 1);

  step.output = map_of(layer.node->outputs[0]);
  step.input_part = {0, width * (step.y.stride / row_step), width * (height / row_step)};
  step.y = unchanged_axis(step.y.outputs);
  step.x = {(step.x.outputs - 1) * step.x.stride + 1, step.x.outputs, 1, step.x.stride};
  step.input_zero = range.zero;
  step.range = range;
  flow_.push(std::move(step));
  return {};
}

}  // namespace linnet::rocket
