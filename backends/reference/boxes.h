// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/reference/kernel.h"
#include "runtime/arithmetic/boxes.h"

// Tensors of bounding boxes.

namespace linnet::reference {

// All the boxes of a tensor, as they are stored.
std::span<Box> load_boxes(Call& call, const View& view);
// The same, but refuses a box that ends before it starts.
Result<std::span<Box>> load_ordered_boxes(Call& call, const View& view);
void store_box(const View& view, int64_t index, const Box& box);

// The entry of `indices` for a box, checked against the number of images.
Result<int64_t> image_of_box(const View& indices, int64_t box, int32_t images);

// The kernels that look at the features within boxes.
Status heatmap_max_keypoint(Call& call);
Status roi_align(Call& call);
Status roi_pooling(Call& call);

}  // namespace linnet::reference
