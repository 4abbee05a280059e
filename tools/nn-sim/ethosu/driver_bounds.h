// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "tools/nn-sim/ethosu/command_stream.h"
#include "tools/nn-sim/options.h"

namespace linnet::sim::u65 {

// The region sizes that the real driver derives from a command stream. They differ from what the
// hardware touches: the driver looks only at each tensor's last element, and ignores upscaling.
struct DriverBounds {
  std::array<uint64_t, kRegionCount> sizes{};  // 0 for a region that is not used.
  std::array<bool, kRegionCount> written{};
};

Result<DriverBounds> find_driver_bounds(std::span<const uint32_t> words, LinuxVersion release);

}  // namespace linnet::sim::u65
