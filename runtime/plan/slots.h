// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/plan/stages.h"

namespace linnet {

// Plans each slot's memory: its lifetime, its buffer, and whether it is written straight into a
// variable or an output. `is_barrier` marks the instructions whose callees use variables.
void place_slots(StagedGraph& graph, const std::vector<bool>& is_barrier);

}  // namespace linnet
