// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/rocket/scaling.h"

// Cuts steps into tasks. A convolution's input and weights must fit the CBUF.

namespace linnet::rocket {

// A run of rows or columns.
struct Span {
  int32_t first_output = 0;
  int32_t outputs = 0;
  int32_t first_input = 0;
  int32_t inputs = 0;
  int32_t pad = 0;
};

// There is a task for each slice of channels, image, span of rows and span of columns.
struct Tiling {
  int32_t slice_channels = 0;
  std::vector<Span> rows;
  std::vector<Span> columns;
  int32_t data_banks = 0;
};

// With several cores, it makes enough tasks to balance them, if the sizes allow.
Result<Tiling> tile(const ConvolutionStep& step, int cores = 1);
std::vector<Channels> slices_of(const ConvolutionStep& step, const Tiling& tiling);

// Some rows of an element-wise or table step, or a part of one row that is folded into several.
struct Block {
  int64_t row = 0;
  int64_t first_atom = 0;
  int32_t height = 1;
  int32_t width = 0;
  bool is_folded = true;

  int64_t atoms() const { return int64_t{height} * width; }
};

// Each block becomes one task.
std::vector<Block> blocks_of(const ElementwiseStep& step, int cores);
std::vector<Block> blocks_of(const TableStep& step, int cores);

// Refuses a layer of too many tasks. Each is a kilobyte of commands, or nine with a table.
Status check_task_count(int64_t tasks);

// The input channels that a task with `outputs` output channels fetches.
int32_t fetched_channels(const ConvolutionStep& step, int32_t outputs);
int64_t weight_bytes(const ConvolutionStep& step, int32_t outputs);
int32_t entries_per_row(int32_t width, int32_t channels);

// These estimates follow from the NPU's size and clock. No board has confirmed them.
inline constexpr double kTaskNs = 25'000;
double estimate_task(const ConvolutionStep& step, int32_t channels, const Span& rows,
                     const Span& columns);
// `tensors` counts its inputs and its output.
double estimate_task(const Block& block, int tensors);

}  // namespace linnet::rocket
