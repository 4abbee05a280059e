// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/backend.h"
#include "backends/npu/ethosu/constants.h"
#include "backends/npu/ethosu/device.h"
#include "backends/npu/ethosu/uapi.h"

namespace linnet::ethosu {

// Holds the completion markers, intermediate tensors, and ports that have no region. Each region
// after kSramRegion holds one port.
constexpr int kScratchRegion = 1;

// The completion marker. The driver reports success even for a job that it had to stop, so each job
// ends by copying these bytes to its own slot at the start of the scratch region.
constexpr char kDoneMarker[16] = "job has ended.";

// The sections of a binary.
enum Section { kConstants, kCommands, kJobs, kPorts, kScratchBytes, kRevision, kSectionCount };

// Increment this to invalidate cached binaries without a change of the library's version.
constexpr uint32_t kCompilerRevision = 2;

struct JobRecord {
  uint32_t first_word;
  uint32_t words;
  uint32_t regions;  // A bit for each region that the job uses.
  uint32_t sram_bytes;
};

struct PortRecord {
  uint32_t region;
  uint32_t address;
  uint32_t bytes;
};

struct Target {
  uint32_t sram_bytes = 0;
  // The estimate for a job stays below this.
  double job_ns = kLongestJobNs;
};

// Nanoseconds, or the reason why the compiler would refuse the layer.
Result<double> estimate(const npu::NpuLayer& layer, const Target& target);

Result<npu::Binary> compile(const Graph& partition, std::span<const npu::NpuLayer> layers,
                            const Target& target);

// Whether this compiler made the binary, and its records fit one another and the partition. The
// driver checks the commands.
bool is_valid(const npu::Binary& binary, const Graph& partition);

}  // namespace linnet::ethosu
