// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <map>

#include "runtime/tflite/import/source.h"

namespace linnet::bench {

// A float input is (pixel - mean) / deviation. Each has one value, or one for each channel.
struct Normalization {
  std::vector<float> mean;
  std::vector<float> deviation;
};

// What a file says of how to use its model: in TFLite's metadata, or in that of Ultralytics.
struct ModelMetadata {
  std::map<size_t, Normalization> normalizations;  // By input.
  std::vector<std::string> labels;
  bool is_yolo_detector = false;
};

// Whatever is missing or damaged is left out.
ModelMetadata read_metadata(const tflite::SourceModel& model, int subgraph);

}  // namespace linnet::bench
