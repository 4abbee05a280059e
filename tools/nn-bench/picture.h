// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/graph/tensor.h"
#include "tools/nn-bench/flags.h"
#include "tools/nn-bench/model_metadata.h"
#include "tools/nn-bench/results.h"

namespace linnet::bench {

// Stretches the picture of --image into the first input that has a picture's shape.
Result<Picture> load_picture(const Flags& flags, const ModelMetadata& metadata,
                             std::span<Tensor> inputs);

// The picture as a JPEG file of at most 640 pixels a side.
Result<std::string> thumbnail_of(const std::string& path);

}  // namespace linnet::bench
