#pragma once

#include "backends/npu/rocket/features.h"
#include "backends/npu/trials.h"

namespace linnet::rocket {

// With the common trials, one for each encoding that is not in Mesa's jobs, which boards do run.
std::vector<npu::Trial> encoding_trials();

// The graphs that must come out right with the feature before it is used.
std::vector<Graph> feature_graphs(Feature feature);

}  // namespace linnet::rocket
