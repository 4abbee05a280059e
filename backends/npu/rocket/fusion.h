// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/rocket/features.h"
#include "backends/npu/rocket/steps.h"

namespace linnet::rocket {

// Drops dead steps, and fuses a step into its producer if it is the only reader of that result. A
// fused LUT is bit-exact. A fused add skips one rounding.
void fuse_steps(Dataflow& flow, const FeatureTest& allows);

}  // namespace linnet::rocket
