// SPDX-License-Identifier: Apache-2.0

#include "backends/reference/addressing.h"

namespace linnet::reference {
namespace {

void repeat_first_element(const View& view) {
  const int64_t size = view.size();
  for (int64_t done = 1; done < size; done *= 2) {
    copy_elements(view, 0, view, done, std::min(done, size - done));
  }
}

}  // namespace

Addressing Addressing::dense(const Shape& shape) {
  Addressing addressing{.rank = shape.rank()};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    addressing.strides[axis] = shape.product(axis + 1, shape.rank());
  }
  return addressing;
}

Addressing Addressing::broadcast(const Shape& shape, int rank) {
  const Addressing own = dense(shape);
  Addressing addressing{.rank = rank};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] != 1) addressing.strides[rank - shape.rank() + axis] = own.strides[axis];
  }
  return addressing;
}

void copy_elements(const View& from, int64_t first, const View& to, int64_t place, int64_t count) {
  if (count == 0) return;
  const size_t size = element_size(to.type());
  std::memmove(to.as<std::byte>() + place * size, from.as<std::byte>() + first * size,
               count * size);
}

void copy_block(const Shape& extent, const View& from, const Addressing& source, const View& to,
                const Addressing& target) {
  Shape rows = extent;
  int64_t run = 1;
  for (int axis = extent.rank() - 1; axis >= 0; --axis) {
    if (source.strides[axis] != run || target.strides[axis] != run) break;
    run *= std::exchange(rows[axis], 1);
  }
  if (run == 0) return;
  for_each_position(rows, [&](int64_t /*index*/, const Coordinates& at) {
    copy_elements(from, source(at), to, target(at), run);
  });
}

void fill(const View& to, const View& value) {
  copy_elements(value, 0, to, 0);
  repeat_first_element(to);
}

void fill_with_zeros(const View& to) {
  to.set_real(0, 0);
  repeat_first_element(to);
}

}  // namespace linnet::reference
