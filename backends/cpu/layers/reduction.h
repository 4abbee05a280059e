// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/builder.h"
#include "backends/cpu/kernels/rescale.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/axes.h"

namespace linnet::cpu {

// The most bytes whose sum a float32 holds exactly.
constexpr int64_t kLongestExactSum = 65536;

// The Rescale that stores real values in `y`, a float32 or 8-bit tensor.
Rescale rescale_for(const Tensor& y, Activation activation = Activation::kNone);

// Adds the layers of a MEAN, REDUCE_SUM, REDUCE_MAX or REDUCE_MIN, from the node's first input to
// its output. `rescale` takes the result in the input's stored units, less its zero point. With
// `squares`, a float32 mean or sum squares each element first.
void add_reduction(Builder& builder, const Node& node, Op op, AxisSet axes, Rescale rescale,
                   bool squares = false);

// A layer that takes each of `lines` equal parts of its input to the same part of its output.
class LineLayer : public Layer {
 public:
  // Its rows are those of the image `shape` if they hold whole lines, so that it can join a
  // pipeline.
  LineLayer(TensorId from, TensorId to, const Shape& shape, int64_t lines);

  void run(const Memory& memory, Range range) const final {
    run_lines(memory, {range.begin * lines_per_row_, range.end * lines_per_row_});
  }

 private:
  virtual void run_lines(const Memory& memory, Range lines) const = 0;

  int64_t lines_per_row_ = 1;
};

}  // namespace linnet::cpu
