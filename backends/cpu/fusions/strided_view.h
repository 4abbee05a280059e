// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/graph/topology.h"
#include "runtime/ops/axes.h"

namespace linnet::cpu {

// The elements of a tensor, in order, as offsets into the tensor `source`. Reshapes do not change a
// view; transposes, slices and broadcasts do, and move no data.
struct StridedView {
  struct Axis {
    int64_t count;
    int64_t stride;
  };

  static StridedView dense(TensorId source, int64_t elements) {
    return {source, 0, {{elements, 1}}};
  }

  // These take the view as a tensor of that shape. They fail where the end of a dimension falls
  // inside one of the view's axes, at a place that does not divide it.
  std::optional<StridedView> transposed(const Shape& shape, const Permutation& permutation) const;
  // Each dimension of the target is a multiple of the shape's, as in TILE.
  std::optional<StridedView> broadcast(const Shape& shape, const Shape& target) const;
  // Removes the last dimension, which has `length` elements, and returns its stride.
  std::optional<int64_t> take_last(int64_t length);
  // Appends a dimension.
  void push_back(Axis axis);

  // How many consecutive elements share each offset, through a broadcast innermost axis.
  int64_t repeats() const {
    return !axes.empty() && axes.back().stride == 0 ? axes.back().count : 1;
  }
  // Writes the offsets of the elements from `first` on.
  void find_offsets(int64_t first, std::span<int64_t> offsets) const;

  TensorId source;
  int64_t offset;
  // The outermost comes first. None has a count of 1 unless it is the only one.
  std::vector<Axis> axes;
};

// Looks through the reshapes, transposes, slices and broadcasts that give a tensor. With `scale`,
// it also looks through multiplications by a constant, and multiplies `scale` by them.
StridedView trace_view(const Graph& graph, const Topology& topology, TensorId id,
                       float* scale = nullptr);

}  // namespace linnet::cpu
