// SPDX-License-Identifier: Apache-2.0

// The ioctls of Linux's `ethosu` driver (6.19 and later), which Debian 12's headers predate.
#pragma once

#include <drm.h>

#include <cstdint>

namespace linnet::ethosu {

inline constexpr char kDriverName[] = "ethosu";

// A command stream addresses memory as offsets into these regions.
inline constexpr int kRegionCount = 8;
inline constexpr int kSramRegion = 2;

// The driver resets the NPU when a job has run this long and makes no more progress. Its fence
// then signals as if it had succeeded.
inline constexpr int kJobTimeoutMs = 500;

struct NpuInfo {
  uint32_t id;  // Bits 28 to 31 are the architecture: 1 for the U55 and U65, 2 for the U85.
  // Bits 0 to 3 are log2 of the multiply-adds per cycle, 4 to 7 the version of the command stream,
  // 8 to 15 the KiB of SHRAM, and 28 to 31 the product: 0 for the U55, 1 for the U65.
  uint32_t config;
  uint32_t sram_size;
};

inline constexpr uint32_t kQueryNpuInfo = 0;

struct DeviceQuery {
  uint32_t type;
  uint32_t size;     // Of what `pointer` points to. Set by the driver if `pointer` is 0.
  uint64_t pointer;  // To an NpuInfo.
};

inline constexpr uint32_t kBufferNoMmap = 1;

struct BufferCreate {
  uint64_t size;  // Comes back rounded up to whole pages.
  uint32_t flags;
  uint32_t handle;  // Out.
};

// Waits for the jobs that write the buffer. Those that only read it leave no fence on it.
struct BufferWait {
  uint32_t handle;
  uint32_t pad;
  int64_t deadline_ns;  // On CLOCK_MONOTONIC.
};

struct BufferMmapOffset {
  uint32_t handle;
  uint32_t pad;
  uint64_t offset;  // Out: for mmap on the device node.
};

// The driver copies the commands, and works out how far they reach into each region.
struct CommandStreamCreate {
  uint32_t size;  // In bytes.
  uint32_t flags;
  uint64_t data;
  uint32_t handle;  // Out.
  uint32_t pad;
};

struct Job {
  uint32_t command_stream;
  uint32_t sram_size;  // If not 0, kSramRegion is the SRAM and takes no handle.
  // A handle for exactly those regions that the stream uses, and no buffer twice.
  uint32_t regions[kRegionCount];
};

struct Submit {
  uint64_t jobs;  // Points to `job_count` of Job.
  uint32_t job_count;
  uint32_t pad;
};

inline constexpr unsigned long kIoctlDeviceQuery = DRM_IOWR(DRM_COMMAND_BASE + 0, DeviceQuery);
inline constexpr unsigned long kIoctlBufferCreate = DRM_IOWR(DRM_COMMAND_BASE + 1, BufferCreate);
inline constexpr unsigned long kIoctlBufferWait = DRM_IOWR(DRM_COMMAND_BASE + 2, BufferWait);
inline constexpr unsigned long kIoctlBufferMmapOffset =
    DRM_IOWR(DRM_COMMAND_BASE + 3, BufferMmapOffset);
inline constexpr unsigned long kIoctlCommandStreamCreate =
    DRM_IOWR(DRM_COMMAND_BASE + 4, CommandStreamCreate);
inline constexpr unsigned long kIoctlSubmit = DRM_IOWR(DRM_COMMAND_BASE + 5, Submit);

}  // namespace linnet::ethosu
