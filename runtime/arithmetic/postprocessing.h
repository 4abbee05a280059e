// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>

#include "runtime/graph/tensor.h"
#include "runtime/ops/detection_attributes.h"

// DETECTION_POSTPROCESSING, apart from the search for each box's best class.

namespace linnet {

struct TensorData {
  const Tensor* tensor;
  void* data;
};

// The first column of the scores that is not the background.
inline int32_t first_label(const Detection& detection, const Shape& scores) {
  return detection.tflite_class_count > 0 ? scores[2] - detection.tflite_class_count : 1;
}

size_t postprocessing_scratch_bytes(const Detection& detection, const Shape& scores);

// `operands` are the node's inputs and then its outputs. Without regular_nms, `best_classes` has
// the column of each box's highest score, counted from first_label. Boxes are decoded lazily, as
// non-maximum suppression reaches them.
void postprocess_detections(const Detection& detection, const std::array<TensorData, 7>& operands,
                            const int32_t* best_classes, std::byte* scratch);

}  // namespace linnet
