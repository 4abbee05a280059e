// SPDX-License-Identifier: Apache-2.0

// A TensorFlow tensor list is stored as one tensor, [length, item...], which has no elements while
// the items' shape is unknown. LIST_LAYOUT computes the operands of the RESHAPE and the PAD that
// give a list a new item shape and a minimum length.
#include "runtime/arithmetic/portable_kernel.h"

namespace linnet {
namespace {

Shape values_of(const PortableCall::Operand& list) {
  return {list.as<int32_t>(), list.as<int32_t>() + list.shape().elements()};
}

bool is_empty(const Shape& list) { return std::count(list.begin(), list.end(), 0) != 0; }

// The list's shape with the requested item shape. Sizes that the request leaves open are negative.
Shape wanted_shape(const PortableCall& call, const Shape& list) {
  if (call.input(1).shape().rank() == 0) return list;
  Shape wanted = {list[0]};
  for (const int32_t size : values_of(call.input(1)))
    wanted.push_back(std::max(size, Shape::kUnknown));
  return wanted;
}

Status check_item(const PortableCall& call) {
  const Shape list = values_of(call.input(0));
  if (is_empty(list) || wanted_shape(call, list).is_compatible_with(list)) return {};
  return unsupported("an item of shape ", values_of(call.input(1)),
                     " is in a list of items of shape ", Shape(list.begin() + 1, list.end()));
}

void list_layout(const PortableCall& call, int64_t /*first*/, int64_t /*last*/) {
  const Shape list = values_of(call.input(0));
  Shape shape = wanted_shape(call, list);
  for (int axis = 1; axis < shape.rank(); ++axis) {
    if (shape[axis] < 0) shape[axis] = shape.rank() == list.rank() ? list[axis] : 0;
  }
  if (is_empty(list)) shape[0] = 0;
  std::copy(shape.begin(), shape.end(), call.output(0).as<int32_t>());
  auto* paddings = call.output(1).as<int32_t>();
  std::fill_n(paddings, 2 * shape.rank(), 0);
  paddings[1] = std::max(list[0], *call.input(2).as<int32_t>()) - shape[0];
}

constexpr PortableKernel kKernels[] = {
    {.op = Op::kListLayout, .run = list_layout, .check = check_item},
};

}  // namespace

std::span<const PortableKernel> list_kernels() { return kKernels; }

}  // namespace linnet
