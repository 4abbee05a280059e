#pragma once

#include <span>

#include "backends/npu/ethosu/operation.h"
#include "backends/npu/layer.h"

namespace linnet::ethosu {

// Turns layers into operations of at most `longest_ns` each, which point into the layers.
Result<Lowered> lower(const Graph& partition, std::span<const npu::Layer> layers,
                      double longest_ns);

// The operations of a layer as if it stood alone.
Result<std::vector<Operation>> lower_alone(const npu::Layer& layer, double longest_ns);

}  // namespace linnet::ethosu
