// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/nnapi/call.h"
#include "runtime/plan/options.h"

namespace linnet::nnapi {

// Refuses an empty list, a repeated device and a pointer that is no device.
Result<std::vector<const Device*>> parse_devices(const ANeuralNetworksDevice* const* devices,
                                                 uint32_t count);

// The options that the settings ask for, on the `named` devices alone if there are any.
Result<CompileOptions> options_for(Settings settings, std::span<const Device* const> named);

}  // namespace linnet::nnapi
