// SPDX-License-Identifier: Apache-2.0

#include "backends/reference/boxes.h"

namespace linnet::reference {

std::span<Box> load_boxes(Call& call, const View& view) {
  const std::span<const float> values = call.reals(view);
  const std::span<Box> boxes = call.scratch<Box>(view.size() / 4);
  for (size_t i = 0; i < boxes.size(); ++i) {
    const float* box = &values[4 * i];
    boxes[i] = {{box[0], box[2]}, {box[1], box[3]}};
  }
  return boxes;
}

Result<std::span<Box>> load_ordered_boxes(Call& call, const View& view) {
  const std::span<Box> boxes = load_boxes(call, view);
  for (size_t i = 0; i < boxes.size(); ++i) {
    LINNET_CHECK(boxes[i].is_ordered(), "box ", i, " ends before it starts");
  }
  return boxes;
}

void store_box(const View& view, int64_t index, const Box& box) {
  index *= 4;
  for (const float value : {box.x.low, box.y.low, box.x.high, box.y.high}) {
    view.set_real(index++, value);
  }
}

Result<int64_t> image_of_box(const View& indices, int64_t box, int32_t images) {
  const int64_t image = indices.integer(box);
  LINNET_CHECK(image >= 0 && image < images, "box ", box, " is in image ", image, " of ", images);
  return image;
}

}  // namespace linnet::reference
