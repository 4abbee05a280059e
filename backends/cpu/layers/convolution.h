// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/layers/filter.h"

namespace linnet::cpu {

// The shapes of a convolution. Padding may be negative. Inputs that no window covers are never
// read.
struct ConvolutionShape {
  Shape x;
  Shape y;
  int32_t height;  // Of the filter.
  int32_t width;
  Window window;
  int32_t groups = 1;
  // The filter is then [1,H,W,O], and otherwise [O,H,W,I/groups].
  bool is_depthwise = false;

  // Where an output channel's weights for one position of the window start.
  int64_t weight_index(int64_t channel, int64_t tap) const {
    return is_depthwise ? tap * y[3] + channel : (channel * height * width + tap) * (x[3] / groups);
  }
  bool is_padded() const {
    return window.y.pad_before != 0 || window.x.pad_before != 0 || lines_for(y[1]) > x[1] ||
           columns_for(y[2]) > x[2];
  }
  bool is_pointwise() const {
    return height == 1 && width == 1 && groups == 1 && window.y.stride == 1 &&
           window.x.stride == 1 && window.y.pad_before == 0 && window.x.pad_before == 0 &&
           x[1] == y[1] && x[2] == y[2];
  }
  int64_t window_height() const { return int64_t{height - 1} * window.y.dilation + 1; }
  int64_t window_width() const { return int64_t{width - 1} * window.x.dilation + 1; }
  // The input columns, padding included, that so many neighbouring outputs read.
  int64_t columns_for(int64_t pixels) const {
    return (pixels - 1) * window.x.stride + window_width();
  }
  int64_t lines_for(int64_t rows) const { return (rows - 1) * window.y.stride + window_height(); }
  // Which input rows an output row reads, if there is one image.
  RowWindow row_window() const {
    return {x[0] == 1 ? x[1] : 0, window.y.stride, window.y.pad_before, window_height()};
  }
};

// Of a resolved CONV_2D, GROUPED_CONV_2D or DEPTHWISE_CONV_2D.
ConvolutionShape convolution_shape(const Graph& graph, const Node& node);

// Also refuses a window so dilated that a padded copy of its rows would be huge.
Status check_convolution(const Graph& graph, const Node& node);

// `x` is float32, or 8-bit in stored form.
void add_convolution(Builder& builder, TensorId x, Filter filter, const ConvolutionShape& shape,
                     const FusedOutput& fused);

}  // namespace linnet::cpu
