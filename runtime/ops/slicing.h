// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>

#include "runtime/graph/graph.h"
#include "runtime/ops/attributes.h"

namespace linnet {

// The indices start + i * step, for i below count. All are inside the axis.
struct AxisSlice {
  int32_t start = 0;
  int32_t step = 1;
  int32_t count = 1;
};

struct Slicing {
  std::array<AxisSlice, kMaxRank> axes = {};  // One for each axis of the input.
  Shape output = {};                          // The counts, with axes of size 1 dropped or added.
};

// Of a SLICE or STRIDED_SLICE whose bounds are constants. It allocates nothing, and cannot fail
// once the node's shape rule has accepted it.
Result<Slicing> slicing_of(const Graph& graph, const Node& node);

// For the masks of a StridedSlice.
inline bool has_bit(int32_t mask, size_t bit) {
  return (static_cast<uint32_t>(mask) >> bit & 1) != 0;
}

// The rank of a STRIDED_SLICE's result, if its begin, end and stride lists have `entries` elements.
int32_t sliced_rank(int32_t rank, int32_t entries, const StridedSlice& masks);

// Evaluates a slice's begin, end (or size) and stride lists, whose values may arrive at run time.
class SliceBounds {
 public:
  // Of a SLICE, STRIDED_SLICE or SLICE_BOUNDS. In all three the lists are inputs 1 to 3.
  SliceBounds(const Graph& graph, const Node& node);

  Result<Slicing> apply(const Shape& shape, std::span<const void* const, 3> data) const;
  // Does the work of a SLICE_BOUNDS node.
  Status compute(std::span<const void* const, 4> inputs,
                 std::span<int32_t* const, 4> outputs) const;

  struct List {
    DType type = DType::kInt32;
    Shape shape = {};
    const void* data = nullptr;
  };
  using Lists = std::array<List, 3>;

 private:
  Lists lists_;
  bool is_strided_;
  StridedSlice masks_;
  int32_t rank_;  // For `compute`.
};

}  // namespace linnet
