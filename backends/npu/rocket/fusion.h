#pragma once

#include "backends/npu/rocket/features.h"
#include "backends/npu/rocket/steps.h"

namespace linnet::rocket {

// Drops the steps whose results nothing needs, and joins a step to the one before it where it alone
// reads that one's result. A fused table changes no bit. A fused sum skips one rounding.
void fuse_steps(Dataflow& flow, const FeatureTest& allows);

}  // namespace linnet::rocket
