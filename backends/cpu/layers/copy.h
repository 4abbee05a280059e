// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <vector>

#include "backends/cpu/builder.h"
#include "runtime/ops/positions.h"

// Moving elements. Tensors are taken as they are, so pass 8-bit constants through Builder::stored.

namespace linnet::cpu {

// In elements. Strides may be 0 or negative.
struct CopyAxis {
  int64_t count;
  int64_t from_stride;
  int64_t to_stride;
};

// The outermost axis comes first. The boxes of one layer must not write the same element.
struct CopyBox {
  int64_t from_offset = 0;
  int64_t to_offset = 0;
  std::vector<CopyAxis> axes;
};

inline int64_t stride_of(const Shape& shape, int axis) {
  return shape.product(axis + 1, shape.rank());
}

// All of a tensor of shape `from`, to the corner of one of shape `to`.
CopyBox corner_box(const Shape& from, const Shape& to);

// Adds one layer, which reads nothing beyond the boxes. Rearranged weights are shared between
// plans.
void add_copy(Builder& builder, TensorId from, TensorId to, size_t element_bytes,
              std::vector<CopyBox> boxes);

// Gives every element of `to` the value of `filler`, which has one, in stored form.
inline void add_fill(Builder& builder, TensorId filler, TensorId to) {
  const Tensor& y = builder.tensor(to);
  add_copy(builder, filler, to, element_size(y.type), {{.axes = {{y.shape.elements(), 0, 1}}}});
}

struct CopySource {
  TensorId tensor;
  std::vector<CopyBox> boxes;
  RowWindow window = {};
};

// The same from several tensors. With `rows`, the layer streams: the boxes must then cover all of
// `to`, and the first axis of each must step through its rows.
void add_copies(Builder& builder, std::vector<CopySource> sources, TensorId to,
                size_t element_bytes, int64_t rows = 0);

// Copies one box whose offset, in the source or in the target, is read from a tensor on each run.
enum class MovedSide { kSource, kTarget };
void add_copy_at(Builder& builder, TensorId from, TensorId to, CopyBox box,
                 const Position& position, MovedSide side);

// Makes `to` the elements of `from`, starting at `offset`; without a copy if it can.
void add_alias(Builder& builder, TensorId from, TensorId to, int64_t offset = 0);

// Transposes each of the matrices in `from`, which have so many rows and columns.
void add_transposition(Builder& builder, TensorId from, TensorId to, int64_t rows, int64_t columns);

// The rows by which layers divide an image; 0 for a tensor of another rank.
inline int64_t image_rows(const Shape& shape) {
  return shape.rank() == 4 ? shape.product(0, 2) : 0;
}

}  // namespace linnet::cpu
