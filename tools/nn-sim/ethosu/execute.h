// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "tools/nn-sim/ethosu/program.h"
#include "tools/nn-sim/faults.h"

namespace linnet::sim::u65 {

using Regions = std::array<std::span<uint8_t>, kRegionCount + 1>;

// Runs a program. Each region must be at least as large as Program::region_bytes says. The SHRAM is
// allocated here.
Status execute(const Program& program, Regions regions, const JobFaults& faults);

bool is_any_of(const BlockOperation& operation, OperationSet kinds);

}  // namespace linnet::sim::u65
