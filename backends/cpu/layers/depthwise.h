// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/layers/convolution.h"

namespace linnet::cpu {

// The base of all depthwise convolutions. A row of the layer is a row of the output image.
class DepthwiseLayer : public Layer {
 protected:
  DepthwiseLayer(const Kernels& kernels, const ConvolutionShape& shape, const FusedOutput& fused)
      : kernels_(kernels), shape_(shape), epilogue_(fused.epilogue) {
    name = "depthwise";
    outputs = {fused.y};
    rows = int64_t{shape.y[0]} * shape.y[1];
    writes_rows = true;
    windows = {shape.row_window()};
    ns = static_cast<double>(shape.y.elements()) * shape.height * shape.width /
         (3.0 * kernels_.lanes);
  }

  int64_t input_row_size() const { return int64_t{shape_.x[2]} * shape_.x[3]; }
  int64_t output_row_size() const { return int64_t{shape_.y[2]} * shape_.y[3]; }

  // Finds the input rows that `output_rows` rows from `row` on read, starting at the filter's row
  // `first`. Rows that are outside the image, or not read, become `padding`.
  void find_rows(const Memory& memory, int64_t row, int output_rows, int64_t first,
                 const uint8_t* padding, std::span<const uint8_t*> found) const {
    const WindowAxis& down = shape_.window.y;
    // A division would be much of a small layer's time.
    const int64_t image = row < shape_.y[1] ? 0 : row / shape_.y[1];
    const int64_t top = (row - image * shape_.y[1]) * down.stride - down.pad_before;
    for (int64_t tap = first; tap < first + std::ssize(found); ++tap) {
      const int64_t line = top + tap * down.dilation;
      const bool is_read = tap < shape_.height + output_rows - 1 && line >= 0 && line < shape_.x[1];
      found[tap - first] =
          is_read ? memory.at<uint8_t>(inputs[0], (image * shape_.x[1] + line) * input_row_size())
                  : padding;
    }
  }

  const Kernels& kernels_;
  ConvolutionShape shape_;
  EpilogueParams epilogue_;
};

// A layer that reads its input in place, or null where dot products are to be used.
std::unique_ptr<Layer> direct_depthwise(Builder& builder, TensorId x, const Filter& filter,
                                        const ConvolutionShape& shape, const FusedOutput& fused);

// A quantized layer on PairedDepthwiseRun, or null where planes are better.
std::unique_ptr<Layer> paired_depthwise(Builder& builder, TensorId x, const Filter& filter,
                                        const ConvolutionShape& shape, const FusedOutput& fused);

}  // namespace linnet::cpu
