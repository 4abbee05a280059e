// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/backend.h"
#include "runtime/device/memory.h"

namespace linnet::npu {

// Compiles a partition, or restores it from CompileContext::saved, and loads it. `device` is the
// one that profiles name.
Result<std::unique_ptr<Executable>> make_executable(const Device& device, const Backend& backend,
                                                    const Graph& partition,
                                                    const CompileContext& context);

// An NPU buffer for an 8-bit tensor of this type and shape.
Result<std::unique_ptr<DeviceMemory>> make_memory(const Backend& backend, const Tensor& form);

}  // namespace linnet::npu
