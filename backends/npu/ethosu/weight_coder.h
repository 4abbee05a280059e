// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace linnet::ethosu {

// Appends weights from -255 to 255 in the NPU's compressed form. `stream` is a multiple of 16 bytes
// long, before and after.
void compress_weights(std::span<const int16_t> weights, std::vector<uint8_t>& stream);

}  // namespace linnet::ethosu
