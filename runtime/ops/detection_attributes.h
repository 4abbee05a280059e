// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>

namespace linnet {

struct Detection {
  float scale_y = 1;
  float scale_x = 1;
  float scale_height = 1;
  float scale_width = 1;
  bool regular_nms = false;
  int32_t max_detections = 0;
  int32_t max_classes_per_detection = 1;
  int32_t max_detections_per_class = 0;
  float score_threshold = 0;
  float iou_threshold = 0;
  bool background_in_label = false;
  // Above 0 for TFLite_Detection_PostProcess: it takes quantized inputs too, gives four float
  // outputs, and has a background class only if the scores have one more column than this.
  int32_t tflite_class_count = 0;
};

struct NmsLimit {
  // What becomes of the score of a box that overlaps a better one. The values are NNAPI's.
  enum class Decay : int32_t { kHard, kLinear, kGaussian };
  float score_threshold = 0;
  int32_t max_detections = -1;  // For each image; negative for no limit.
  Decay decay = Decay::kHard;
  float iou_threshold = 0;
  float sigma = 1;
  float decayed_score_threshold = 0;
};

// A stride is the size in the image of one pixel of the feature map.
struct Proposals {
  float height_stride = 1;
  float width_stride = 1;
  int32_t max_before_nms = 0;  // Both are for each image, and no limit unless positive.
  int32_t max_after_nms = 0;
  float iou_threshold = 0;
  float min_size = 0;
};

// Of ROI_ALIGN and ROI_POOLING.
struct Regions {
  int32_t height = 1;
  int32_t width = 1;
  float height_stride = 1;
  float width_stride = 1;
  // ROI_ALIGN's samples in each bin; 0 takes about one for each pixel.
  int32_t height_samples = 0;
  int32_t width_samples = 0;
};

}  // namespace linnet
