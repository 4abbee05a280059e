// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "tools/nn-sim/ethosu/operation.h"

namespace linnet::sim::u65 {

// Undoes the compression. Refuses a stream that is malformed or holds over `limit` weights.
Result<std::vector<int16_t>> decompress_weights(std::span<const uint8_t> stream, size_t limit);

// A convolution's weights as [output channel][row][column][input channel], with `row_size` for each
// output channel; or a depthwise convolution's as [row][column][channel].
Result<std::vector<int16_t>> read_weights(const BlockOperation& operation,
                                          std::span<const uint8_t> stream, size_t row_size);

}  // namespace linnet::sim::u65
