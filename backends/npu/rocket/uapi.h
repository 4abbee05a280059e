// SPDX-License-Identifier: Apache-2.0

// The ioctls of Linux's `rocket` driver (6.18 and later), which Debian 12's headers predate.
#pragma once

#include <drm.h>

#include <cstdint>

namespace linnet::rocket {

inline constexpr char kDriverName[] = "rocket";
// A core's `compatible` in the device tree.
inline constexpr char kRk3588Core[] = "rockchip,rk3588-rknn-core";

// The driver resets a core whose job has run this long. The job's fence then signals as if it had
// succeeded, and later jobs run.
inline constexpr int kJobTimeoutMs = 500;

struct BufferCreate {
  uint32_t size;
  uint32_t handle;   // Out.
  uint64_t address;  // Out: where this file's jobs see the buffer. It can be 0.
  uint64_t offset;   // Out: for mmap on the device node.
};

// Waits for the jobs that write the buffer, and hands it to the CPU's caches. Before Linux 7.0.10
// it returns the jiffies left, not 0.
struct BufferPrepare {
  uint32_t handle;
  uint32_t reserved;
  int64_t deadline_ns;  // On CLOCK_MONOTONIC.
};

// Hands the buffer back to the NPU.
struct BufferFinish {
  uint32_t handle;
  uint32_t reserved;
};

// One pass through the NPU's pipeline. Only the DPU's interrupt ends it.
struct Task {
  uint32_t address;  // Of its commands.
  uint32_t count;
};

// Tasks that run in order on one core, after the jobs that write its buffers. A job that lists a
// buffer twice, even once as read and once as written, is invalid.
struct Job {
  uint64_t tasks;    // Points to Task.
  uint64_t read;     // Points to handles.
  uint64_t written;  // Points to handles.
  uint32_t task_count;
  uint32_t task_size;
  uint32_t read_count;
  uint32_t written_count;
};

// An invalid job is dropped, and the call succeeds all the same.
struct Submit {
  uint64_t jobs;  // Points to Job.
  uint32_t job_count;
  uint32_t job_size;
  uint64_t reserved;
};

inline constexpr unsigned long kIoctlBufferCreate = DRM_IOWR(DRM_COMMAND_BASE + 0, BufferCreate);
inline constexpr unsigned long kIoctlSubmit = DRM_IOW(DRM_COMMAND_BASE + 1, Submit);
inline constexpr unsigned long kIoctlBufferPrepare = DRM_IOW(DRM_COMMAND_BASE + 2, BufferPrepare);
inline constexpr unsigned long kIoctlBufferFinish = DRM_IOW(DRM_COMMAND_BASE + 3, BufferFinish);

}  // namespace linnet::rocket
