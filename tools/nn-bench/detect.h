// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "tools/nn-bench/results.h"
#include "tools/nn-bench/workload.h"

namespace linnet::bench {

// The boxes of a model that ends in TFLite_Detection_PostProcess, or of an Ultralytics detector,
// with the likeliest first. It gives nothing for any other model.
std::optional<std::vector<Detection>> detect(const Workload& workload,
                                             std::span<const Tensor> outputs,
                                             std::span<const std::string> labels);

}  // namespace linnet::bench
