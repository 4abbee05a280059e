// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/rocket/scaling.h"

// A convolution's constants, as the NPU fetches them.

namespace linnet::rocket {

// The weights of some output channels, in the order in which the CNA fetches them.
void pack_weights(const ConvolutionStep& step, Channels channels, std::byte* packed);
// The per-channel operands of the DPU's BS stage, in the format of rdma::kChannelData.
std::vector<std::byte> channel_table(const ConvolutionStep& step,
                                     const ConvolutionScaling& scaling);

}  // namespace linnet::rocket
