// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>

#include "backends/reference/kernel.h"

// Walking tensors of any rank, and moving elements of any type.

namespace linnet::reference {

using Coordinates = std::array<int64_t, kMaxRank>;

// Calls visit(index, coordinates) for each element in row-major order.
template <typename Visit>
void for_each_position(const Shape& shape, Visit&& visit) {
  Coordinates at{};
  const int64_t size = shape.elements();
  for (int64_t index = 0; index < size; ++index) {
    visit(index, at);
    for (int axis = shape.rank() - 1; axis >= 0 && ++at[axis] == shape[axis]; --axis) at[axis] = 0;
  }
}

// Turns coordinates into an element's index.
struct Addressing {
  int rank = 0;
  int64_t origin = 0;
  Coordinates strides = {};

  static Addressing dense(const Shape& shape);
  // For the coordinates of a shape of rank `rank` that `shape` broadcasts to.
  static Addressing broadcast(const Shape& shape, int rank);

  int64_t operator()(const Coordinates& at) const {
    int64_t index = origin;
    for (int axis = 0; axis < rank; ++axis) index += at[axis] * strides[axis];
    return index;
  }
};

// A shape seen as [outer, length, inner] around one of its axes.
struct AxisSplit {
  AxisSplit(const Shape& shape, int axis)
      : outer(shape.product(0, axis)),
        length(shape[axis]),
        inner(shape.product(axis + 1, shape.rank())) {}

  int64_t index(int64_t o, int64_t l, int64_t i = 0) const { return (o * length + l) * inner + i; }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

// In these three functions, both views must have the same element size.
void copy_elements(const View& from, int64_t first, const View& to, int64_t place,
                   int64_t count = 1);
// to[target(at)] = from[source(at)] for all coordinates inside `extent`.
void copy_block(const Shape& extent, const View& from, const Addressing& source, const View& to,
                const Addressing& target);
// Sets every element to the first of `value`.
void fill(const View& to, const View& value);

// Sets every element to a real zero.
void fill_with_zeros(const View& to);

}  // namespace linnet::reference
