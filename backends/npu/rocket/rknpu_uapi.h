// SPDX-License-Identifier: Apache-2.0

// The ioctls of Rockchip's own `rknpu` driver, 0.9.6 and later, as a DRM render node.
#pragma once

#include <drm.h>

#include <array>
#include <cstdint>

namespace linnet::rocket::rknpu {

inline constexpr char kDriverName[] = "rknpu";
inline constexpr char kPlatformDriverName[] = "RKNPU";
// The NPU's `compatible` in the device tree.
inline constexpr char kRk3588[] = "rockchip,rk3588-rknpu";
inline constexpr std::array<int, 3> kOldestVersion{0, 9, 6};

inline constexpr uint32_t kAskForIommu = 18;

struct Action {
  uint32_t kind;
  uint32_t value;
};

// Flags of a buffer.
inline constexpr uint32_t kScattered = 1 << 0;  // Without an IOMMU, it only fills the kernel's log.
inline constexpr uint32_t kCached = 1 << 1;
inline constexpr uint32_t kKernelMapped = 1 << 3;
inline constexpr uint32_t kZeroed = 1 << 5;
// Without this flag, the address space that all processes share fragments until the next boot.
inline constexpr uint32_t kTightAddresses = 1 << 10;

struct BufferCreate {
  uint32_t handle;  // 0 in, or the call describes that buffer instead.
  uint32_t flags;
  uint64_t size;
  uint64_t object;   // Out: the kernel's pointer to the buffer, which it takes back unchecked.
  uint64_t address;  // Out: where the NPU sees it.
  uint64_t sram_size;
  int32_t iommu_domain;
  uint32_t core_mask;
};

struct BufferMap {
  uint32_t handle;
  uint32_t reserved;
  uint64_t offset;  // Out: for mmap on the device node.
};

inline constexpr uint32_t kToDevice = 1;
inline constexpr uint32_t kFromDevice = 2;

// Cleans or invalidates the CPU's caches. It waits for no job.
struct BufferSync {
  uint32_t direction;
  uint32_t reserved;
  uint64_t object;
  uint64_t offset;
  uint64_t size;
};

// Either of the DPU's two sets of registers has finished.
inline constexpr uint32_t kDpuInterrupts = 0x300;
inline constexpr uint32_t kAllInterrupts = 0x1ffff;

// The driver uses only the commands of a range's first task and the interrupts of its last. It
// starts the first task, and each task's commands must link to the next.
struct Task {
  uint32_t flags;
  uint32_t operation;
  uint32_t enabled_blocks;
  uint32_t interrupts;
  uint32_t interrupts_to_clear;
  uint32_t interrupts_raised;  // Out.
  uint32_t count;              // Of its commands, without the trailer.
  uint32_t offset;
  uint64_t address;
};

struct TaskRange {
  uint32_t first;
  uint32_t count;
};

// Flags of a job. Without others, the call returns when the job has ended.
inline constexpr uint32_t kFetchCommands = 1 << 0;
// Fetches a task's commands while the task before it runs.
inline constexpr uint32_t kPingPong = 1 << 2;

// With this mask the driver chooses the core with the fewest tasks waiting.
inline constexpr uint32_t kAnyCore = 0;
// Core i runs ranges[i], but ranges[i + 2] in a job for all three.
constexpr uint32_t range_of_core(uint32_t core, uint32_t cores) {
  return cores == 3 ? core + 2 : core;
}

// A job that outlasts its timeout gives ETIMEDOUT, and the driver resets all cores.
struct Submit {
  uint32_t flags;
  uint32_t timeout_ms;
  TaskRange tasks;
  uint32_t tasks_done;  // Out.
  int32_t priority;
  uint64_t task_object;  // Of a kernel-mapped buffer with an array of Task.
  uint32_t iommu_domain;
  uint32_t reserved;
  uint64_t task_base_address;
  int64_t elapsed_ns;  // Out.
  uint32_t core_mask;
  int32_t fence;
  TaskRange ranges[5];
};

static_assert(sizeof(BufferCreate) == 48 && sizeof(Task) == 40 && sizeof(Submit) == 104);

inline constexpr unsigned long kIoctlAction = DRM_IOWR(DRM_COMMAND_BASE + 0, Action);
inline constexpr unsigned long kIoctlSubmit = DRM_IOWR(DRM_COMMAND_BASE + 1, Submit);
inline constexpr unsigned long kIoctlBufferCreate = DRM_IOWR(DRM_COMMAND_BASE + 2, BufferCreate);
inline constexpr unsigned long kIoctlBufferMap = DRM_IOWR(DRM_COMMAND_BASE + 3, BufferMap);
inline constexpr unsigned long kIoctlBufferSync = DRM_IOWR(DRM_COMMAND_BASE + 5, BufferSync);

}  // namespace linnet::rocket::rknpu
