// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/rocket/task_registers.h"
#include "backends/npu/rocket/tiling.h"

// The register values that make the NPU do one piece of a step.

namespace linnet::rocket {

struct ConvolutionPiece {
  Channels channels;
  int32_t image = 0;
  Span rows;
  Span columns;
  int32_t data_banks = 0;
  // Where the maps start.
  Location input;
  Location output;
  // The weights and per-channel operands of `channels`.
  Location weights;
  Location channel_table;
  // Where the second operand starts, if there is one.
  Location operand = {};
};

TaskRegisters convolution_task(const ConvolutionStep& step, const ConvolutionScaling& scaling,
                               const ConvolutionPiece& piece);

// The locations are where the maps start.
TaskRegisters elementwise_task(const ElementwiseStep& step, const ElementwiseScaling& scaling,
                               const Block& block, Location first, Location second,
                               Location output);
TaskRegisters table_task(const TableStep& step, const Block& block, Location input,
                         Location output);

}  // namespace linnet::rocket
