// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>

#include "runtime/base/unique_fd.h"
#include "runtime/device/device.h"

// The optional part of a backend: tensors that stay on the device between executions, and fences.

namespace linnet {

// One tensor in a device's own buffer and layout, with a dense copy for the CPU. Each of the two is
// brought up to date only when it is read. Many threads may read it, or one may write it.
class DeviceMemory {
 public:
  virtual ~DeviceMemory() = default;
  // The CPU's copy. A Value with this address stands for the memory.
  virtual std::byte* data() const = 0;
  // Makes the CPU's copy current.
  virtual Status to_host() = 0;
  // Marks the CPU's copy as the current one, and the device's as stale.
  virtual void host_written() = 0;
};

// The device memories and the fence callback of one run.
struct Handoff {
  // The device memories among the run's inputs and outputs.
  std::span<DeviceMemory* const> memories = {};
  // Called as soon as a partition's jobs are queued, with a sync_file fence that signals when they
  // have ended. Called with an invalid descriptor when the partition falls back to another device.
  std::function<void(UniqueFd)> on_queued = {};

  DeviceMemory* memory_of(const Value* value) const {
    for (DeviceMemory* memory : memories) {
      if (value != nullptr && memory->data() == value->data) return memory;
    }
    return nullptr;
  }
  // Call these before the CPU reads or writes a value, in case it is one of `memories`.
  Status before_reading(const Value* value) const {
    DeviceMemory* memory = memory_of(value);
    return memory != nullptr ? memory->to_host() : Status();
  }
  void before_writing(const Value* value) const {
    if (DeviceMemory* memory = memory_of(value)) memory->host_written();
  }
};

// The instances of a MemoryDevice.
class MemoryInstance : public Instance {
 public:
  virtual Status run(const RunContext& context, const Handoff& handoff) = 0;
  Status run(const RunContext& context) final { return run(context, {}); }
};

class MemoryDevice : public Device {
 public:
  // For a tensor of this type and static shape.
  virtual Result<std::unique_ptr<DeviceMemory>> allocate(const Tensor& form) const = 0;
};

}  // namespace linnet
