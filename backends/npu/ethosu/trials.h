// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/trials.h"

namespace linnet::ethosu {

// Trials of the optimizations across layers: LUTs for chains, nested tensors and cascades.
std::vector<npu::Trial> own_trials(int64_t sram_bytes);

// Two convolutions whose intermediate tensor is too large for an SRAM of that size, which forces a
// cascade.
Graph cascade_graph(int64_t sram_bytes);

}  // namespace linnet::ethosu
