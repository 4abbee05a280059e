#pragma once

#include "tools/nn-sim/ethosu/command_stream.h"
#include "tools/nn-sim/options.h"

namespace linnet::sim::u65 {

// What the driver believes of a command stream. It is not what the hardware touches: the
// driver looks at each tensor's last element alone, and knows nothing of upscaling.
struct DriverBounds {
  std::array<uint64_t, kRegionCount> sizes{};  // 0 for a region that is not used.
  std::array<bool, kRegionCount> written{};
};

Result<DriverBounds> find_driver_bounds(std::span<const uint32_t> words, LinuxVersion release);

}  // namespace linnet::sim::u65
