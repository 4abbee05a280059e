// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>

#include "runtime/graph/elements.h"
#include "runtime/graph/graph.h"

namespace linnet {

// Turns the start indices of a DYNAMIC_SLICE, DYNAMIC_UPDATE_SLICE or SPLICE into an element
// offset.
class Position {
 public:
  // Of a resolved node.
  Position(const Graph& graph, const Node& node);

  // The tensor that holds the indices.
  TensorId indices() const { return indices_; }
  // Whether `check` can refuse indices. If not, they are clamped.
  bool can_fail() const { return !clamps_; }

  Status check(const void* indices) const;
  // The offset of the first element in the dense tensor. The indices must have passed `check`.
  int64_t offset(const void* indices) const {
    int64_t offset = 0;
    for (int i = 0; i < count_; ++i) {
      offset +=
          std::clamp<int64_t>(load(indices, i), axes_[i].least, axes_[i].most) * axes_[i].stride;
    }
    return offset;
  }

 private:
  struct Bounds {
    int64_t least;
    int64_t most;
    int64_t stride;
  };

  int64_t load(const void* indices, int i) const {
    return is_wide_ ? static_cast<const int64_t*>(indices)[i]
                    : static_cast<const int32_t*>(indices)[i];
  }

  TensorId indices_;
  bool is_wide_;
  bool clamps_;
  int count_ = 0;
  std::array<Bounds, kMaxRank> axes_;
};

}  // namespace linnet
