#pragma once

#include "tools/nn-sim/ethosu/program.h"
#include "tools/nn-sim/faults.h"

namespace linnet::sim::u65 {

using Regions = std::array<std::span<uint8_t>, kRegionCount + 1>;

// Each region is at least as large as the program's reach. This supplies SHRAM itself.
Status execute(const Program& program, Regions regions, const JobFaults& faults);

bool is_any_of(const BlockOperation& operation, OperationSet kinds);

}  // namespace linnet::sim::u65
