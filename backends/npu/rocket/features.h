// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <functional>

namespace linnet::rocket {

// Optional optimizations. Each is used once its known-answer jobs have passed, and stays off on a
// device where they fail.
enum class Feature : uint32_t {
  kFusedTables,   // A table in a convolution's task.
  kFusedSums,     // A residual add in a convolution's task.
  kChainedTasks,  // Tasks that start one another.
  kMultiCore,     // One step on all cores.
};
inline constexpr Feature kFeatures[] = {Feature::kFusedTables, Feature::kFusedSums,
                                        Feature::kChainedTasks, Feature::kMultiCore};

// Such as "chained tasks".
const char* to_string(Feature feature);

// Whether a feature may be used. The first query for each runs jobs on the NPU, so ask only when
// the feature is needed.
using FeatureTest = std::function<bool(Feature)>;

}  // namespace linnet::rocket
