// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/rocket/features.h"
#include "backends/npu/trials.h"

namespace linnet::rocket {

// Together with the common trials, these cover each register encoding that is not in Mesa's jobs,
// which are known to run on boards.
std::vector<npu::Trial> encoding_trials();

// The graphs that must come out right with the feature before it is used.
std::vector<Graph> feature_graphs(Feature feature);

}  // namespace linnet::rocket
