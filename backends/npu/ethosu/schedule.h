// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/ethosu/cascade.h"
#include "runtime/plan/arena.h"

namespace linnet::ethosu {

// Divides one job's operations into the cascades that cost least, and gives storages their places
// in the SRAM: rolling buffers within cascades, and small tensors between them. Appends a storage
// for each buffer that the DMA fills or empties.
//
// `lifetimes` are indices of this job's operations. A storage that must outlast the job has no
// lifetime, since other processes' jobs use the SRAM too. The last `reserved_bytes` of the SRAM
// stay empty.
std::vector<Cascade> schedule(std::span<const Operation> operations,
                              std::span<const Lifetime> lifetimes, int64_t sram_bytes,
                              int64_t reserved_bytes, std::vector<Storage>& storages);

}  // namespace linnet::ethosu
