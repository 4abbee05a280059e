// SPDX-License-Identifier: Apache-2.0

// What the launcher tells the library that it preloads.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/status.h"

namespace linnet::sim {

inline constexpr char kNpuVariable[] = "LINNET_SIMULATED_NPU";
inline constexpr char kFaultsVariable[] = "NN_SIM_FAULTS";
inline constexpr char kStrictVariable[] = "NN_SIM_STRICT";
inline constexpr char kLinuxVariable[] = "NN_SIM_LINUX";
inline constexpr char kDriverVariable[] = "NN_SIM_DRIVER";
inline constexpr char kStatsVariable[] = "NN_SIM_STATS";
inline constexpr char kSramVariable[] = "NN_SIM_SRAM";

// npus.cc makes each of them.
inline constexpr std::string_view kNpuNames[] = {"ethos-u65", "rk3588"};

enum class FaultKind { kDeny, kAllocate, kRefuse, kHang, kWrong, kVanish, kReject, kOtherChip };

enum class Operation {
  kAny,
  kConvolution,
  kDepthwise,
  kPool,
  kElementwise,
  kTable,
  kFused,
  kChained,
  kMulticore
};

struct Fault {
  FaultKind kind;
  Operation operation = Operation::kAny;  // For kWrong and kReject.
  // Which openings, allocations, command streams or jobs it hits, counted from 1.
  uint64_t first = 1;
  uint64_t last = std::numeric_limits<uint64_t>::max();
};

// Reads a list such as "hang@3,wrong=depthwise@5-".
Result<std::vector<Fault>> parse_faults(std::string_view list);

// The release whose drivers are simulated, such as {7, 1, 8}.
using LinuxVersion = std::array<int, 3>;
inline constexpr char kDefaultLinux[] = "7.2.13";

// Reads "7.1" or "7.1.8".
Result<LinuxVersion> parse_linux_version(std::string_view text);

// Reads a number of bytes, such as "98304", "96K" or "2M".
Result<uint32_t> parse_sram_size(std::string_view text);
// What --sram has set, if anything.
std::optional<uint32_t> chosen_sram_size();

}  // namespace linnet::sim
