// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "tools/nn-sim/ethosu/program.h"
#include "tools/nn-sim/stats.h"

namespace linnet::sim::u65 {

// What --stats counts for a job. Each step is costed by the compiler's model of the hardware.
Work work_of(const Program& program);

}  // namespace linnet::sim::u65
