#pragma once

#include "backends/npu/backend.h"
#include "backends/npu/ethosu/constants.h"
#include "backends/npu/ethosu/device.h"
#include "backends/npu/ethosu/uapi.h"

namespace linnet::ethosu {

// The region between kConstantRegion and kSramRegion. Those after them hold one port each.
constexpr int kScratchRegion = 1;

// The driver reports a job that it had to stop as finished. So the last command of job N copies
// this to the Nth place of its size in the scratch region.
constexpr char kStamp[16] = "job has ended.";

// The sections of a binary.
enum Section { kConstants, kCommands, kJobs, kPorts, kScratchBytes, kRevision, kSectionCount };

// Raise it to have cached binaries compiled again, though the library's version is the same.
constexpr uint32_t kCompilerRevision = 2;

struct JobRecord {
  uint32_t first_word;
  uint32_t words;
  uint32_t regions;  // A bit for each that it uses.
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

Result<double> estimate(const npu::Layer& layer, const Target& target);

Result<npu::Binary> compile(const Graph& partition, std::span<const npu::Layer> layers,
                            const Target& target);

// Whether this compiler made the binary, and its records fit one another and the partition. The
// driver checks the commands.
bool is_sound(const npu::Binary& binary, const Graph& partition);

}  // namespace linnet::ethosu
