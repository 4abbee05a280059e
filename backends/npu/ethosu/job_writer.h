// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/ethosu/cascade.h"
#include "backends/npu/ethosu/commands.h"
#include "backends/npu/ethosu/constants.h"

namespace linnet::ethosu {

// Writes the commands of a job's cascades, and adds their encoded weights and LUTs to the
// constants. Every storage must already have its address.
void write_cascades(std::span<const Operation> operations, std::span<const Cascade> cascades,
                    std::span<const Storage> storages, Constants& constants, CommandWriter& writer);

}  // namespace linnet::ethosu
