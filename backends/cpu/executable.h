// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/cpu/schedule.h"
#include "runtime/device/device.h"

namespace linnet::cpu {

// Plans the memory of a network whose constants have been precomputed.
std::unique_ptr<Executable> make_executable(Network network, std::vector<Pipeline> pipelines,
                                            std::vector<StateLayout> layouts,
                                            size_t own_constant_bytes);

}  // namespace linnet::cpu
