// SPDX-License-Identifier: Apache-2.0

#include "runtime/graph/shape.h"

namespace linnet {

Result<Shape> Shape::checked(std::span<const int64_t> dimensions) {
  LINNET_CHECK(dimensions.size() <= kMaxRank, "rank ", dimensions.size(), " is above the limit of ",
               kMaxRank);
  Shape shape;
  // The product without zeros, so that strides of empty tensors cannot overflow either.
  int64_t reach = 1;
  for (const int64_t dimension : dimensions) {
    LINNET_CHECK(dimension >= 0 && dimension <= kMaxElements, "dimension ", dimension,
                 " is outside 0 to ", kMaxElements);
    reach *= std::max<int64_t>(dimension, 1);
    LINNET_CHECK(reach <= kMaxElements, "a tensor has more than ", kMaxElements, " elements");
    shape.push_back(static_cast<int32_t>(dimension));
  }
  return shape;
}

[[gnu::hot]] int64_t Shape::product(int first, int last) const {
  int64_t product = 1;
  for (int axis = first; axis < last; ++axis) {
    product *= dimensions_[axis];
    if (static_cast<uint64_t>(product) > kMaxElements) [[unlikely]]
      product = std::clamp(product, -kMaxElements, kMaxElements + 1);
  }
  return product;
}

[[gnu::hot]] bool Shape::is_compatible_with(const Shape& other) const {
  if (!has_rank() || !other.has_rank()) return true;
  return std::equal(begin(), end(), other.begin(), other.end(),
                    [](int32_t a, int32_t b) { return a == b || a == kUnknown || b == kUnknown; });
}

std::string to_string(const Shape& shape) {
  if (!shape.has_rank()) return "[...]";
  std::string text = "[";
  for (const int32_t dimension : shape) {
    if (text.size() > 1) text += ',';
    text += dimension == Shape::kUnknown ? "?" : std::to_string(dimension);
  }
  return text + "]";
}

}  // namespace linnet
