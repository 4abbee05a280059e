#pragma once

#include <array>

#include "runtime/graph/elements.h"
#include "runtime/graph/graph.h"

namespace linnet {

// Where a DYNAMIC_SLICE reads, or a DYNAMIC_UPDATE_SLICE or SPLICE writes, as its indices say.
class Position {
 public:
  // Of a resolved node.
  Position(const Graph& graph, const Node& node);

  // The tensor that holds the indices.
  TensorId indices() const { return indices_; }
  // Otherwise any indices will do.
  bool can_fail() const { return !clamps_; }

  Status check(const void* indices) const;
  // Of checked indices: the first element's offset in the dense tensor.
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
