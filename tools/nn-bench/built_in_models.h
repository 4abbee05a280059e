// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/graph/graph.h"

namespace linnet::bench {

// MobileNetV2 for 224 by 224 pictures and 1000 classes, in int8 with per-channel weights that are
// random but always the same. It ends at the logits.
Graph seeded_mobilenet_v2();

// A small int8 network of a YOLO's layers, seeded likewise: SiLU, slices, concatenations, max pools
// and a nearest resize.
Graph seeded_detector();

struct BuiltInModel {
  const char* name;
  Graph (*make)();
};

// The first is the default.
inline constexpr BuiltInModel kBuiltInModels[] = {
    {"MobileNetV2, int8, seeded weights", seeded_mobilenet_v2},
    {"A small detector, int8, seeded weights", seeded_detector}};

}  // namespace linnet::bench
