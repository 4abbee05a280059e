#pragma once

#include "backends/npu/trials.h"

namespace linnet::ethosu {

// For what the compiler does across layers: tables, tensors inside others, and cascades.
std::vector<npu::Trial> own_trials(int64_t sram_bytes);

// Two layers between which an SRAM of that size holds only some rows.
Graph cascade_graph(int64_t sram_bytes);

}  // namespace linnet::ethosu
