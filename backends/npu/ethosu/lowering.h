// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>

#include "backends/npu/ethosu/operation.h"
#include "backends/npu/layer.h"

namespace linnet::ethosu {

// Turns layers into operations of at most `longest_ns` each. The operations point into the layers,
// which must outlive them.
Result<Lowered> lower(const Graph& partition, std::span<const npu::NpuLayer> layers,
                      double longest_ns);

// Lowers one layer without its neighbours, to check and estimate it.
Result<std::vector<Operation>> lower_alone(const npu::NpuLayer& layer, double longest_ns);

}  // namespace linnet::ethosu
