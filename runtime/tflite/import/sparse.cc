// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/import/sparse.h"

namespace linnet::tflite {
namespace {

// One axis of the tensor, or of its blocks, in the order of storage.
struct Level {
  const SparseLevel* index;
  int64_t size;
  int64_t stride;  // In elements of the dense tensor.
};

// A tensor of rank n with k blocked axes has n + k axes: the first n count blocks, and the rest
// count within a block.
Result<std::vector<Level>> lay_out(const Sparsity& sparsity, const Shape& shape) {
  const auto rank = static_cast<size_t>(shape.rank());
  const size_t axes = rank + sparsity.block_map.size();
  LINNET_CHECK(
      axes <= 2 * rank && sparsity.traversal_order.size() == axes && sparsity.levels.size() == axes,
      "its sparse index does not suit its rank");
  std::vector<Level> levels(axes);
  std::vector<Level*> of_axis(axes);
  for (size_t i = 0; i < axes; ++i) {
    const auto axis = static_cast<size_t>(sparsity.traversal_order[i]);
    LINNET_CHECK(axis < axes && of_axis[axis] == nullptr, "its traversal order is no permutation");
    of_axis[axis] = &levels[i];
    levels[i].index = &sparsity.levels[i];
  }
  for (int axis = 0; axis < shape.rank(); ++axis) {
    of_axis[axis]->size = shape[axis];
    of_axis[axis]->stride = shape.product(axis + 1, shape.rank());
  }
  for (size_t i = 0; i < sparsity.block_map.size(); ++i) {
    const auto axis = static_cast<size_t>(sparsity.block_map[i]);
    Level& inner = *of_axis[rank + i];
    inner.size = inner.index->dense_size;
    LINNET_CHECK(axis < rank && inner.size > 0 && of_axis[axis]->size % inner.size == 0,
                 "its sparse blocks do not divide its shape");
    inner.stride = of_axis[axis]->stride;
    of_axis[axis]->size /= inner.size;
    of_axis[axis]->stride *= inner.size;
  }
  return levels;
}

struct Scatter {
  std::span<const std::byte> stored;
  size_t element_bytes;
  std::byte* dense;

  // `position` counts the entries of the level above; below the last level, the stored elements.
  Status visit(std::span<const Level> levels, int64_t position, int64_t offset) const {
    if (levels.empty()) {
      LINNET_CHECK(static_cast<size_t>(position) < stored.size() / element_bytes,
                   "its sparse index has more entries than its data");
      std::memcpy(dense + offset * element_bytes, &stored[position * element_bytes], element_bytes);
      return {};
    }
    const Level& level = levels.front();
    const std::vector<int32_t>& segments = level.index->segments;
    if (segments.empty()) {
      for (int64_t i = 0; i < level.size; ++i) {
        LINNET_TRY(visit(levels.subspan(1), position * level.size + i, offset + i * level.stride));
      }
      return {};
    }
    const std::vector<int32_t>& indices = level.index->indices;
    LINNET_CHECK(position + 1 < std::ssize(segments) && segments[position] >= 0 &&
                     segments[position] <= segments[position + 1] &&
                     segments[position + 1] <= std::ssize(indices),
                 "its sparse segments are out of range");
    for (int32_t entry = segments[position]; entry < segments[position + 1]; ++entry) {
      LINNET_CHECK(indices[entry] >= 0 && indices[entry] < level.size,
                   "a sparse index is out of range");
      LINNET_TRY(visit(levels.subspan(1), entry, offset + indices[entry] * level.stride));
    }
    return {};
  }
};

}  // namespace

Result<std::shared_ptr<const void>> densify(const Sparsity& sparsity, const Shape& shape,
                                            std::span<const std::byte> stored,
                                            size_t element_bytes) {
  const size_t bytes = shape.elements() * element_bytes;
  const std::shared_ptr<void> dense = allocate_constant(bytes);
  if (bytes == 0) return dense;
  LINNET_ASSIGN(const std::vector<Level> levels, lay_out(sparsity, shape));
  std::memset(dense.get(), 0, bytes);
  const Scatter scatter{stored, element_bytes, static_cast<std::byte*>(dense.get())};
  LINNET_TRY(scatter.visit(levels, 0, 0));
  return dense;
}

}  // namespace linnet::tflite
