#pragma once

#include <cstdint>
#include <functional>

namespace linnet::rocket {

// What only makes a program faster. Each is used once its known-answer jobs have passed, and a
// device on which they fail does without it.
enum class Feature : uint32_t {
  kFusedTables,  // A table in a convolution's task.
  kFusedSums,    // A residual add in a convolution's task.
  kChains,       // Tasks that start one another.
  kCores,        // One step on all cores.
};
inline constexpr Feature kFeatures[] = {Feature::kFusedTables, Feature::kFusedSums,
                                        Feature::kChains, Feature::kCores};

// As "chained tasks".
const char* to_string(Feature feature);

// Whether a feature may be used. The first question about one runs jobs, so ask only at need.
using FeatureTest = std::function<bool(Feature)>;

}  // namespace linnet::rocket
