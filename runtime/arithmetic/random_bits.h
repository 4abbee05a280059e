// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>
#include <cstdint>

namespace linnet {

// Philox 4x32-10 (Salmon et al., 2011), for the counter whose halves are `position` and `stream`.
inline std::array<uint32_t, 4> philox(uint64_t key, uint64_t position, uint64_t stream) {
  const auto low = [](uint64_t value) { return static_cast<uint32_t>(value); };
  const auto high = [](uint64_t value) { return static_cast<uint32_t>(value >> 32); };
  std::array block = {low(position), high(position), low(stream), high(stream)};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xd2511f53} * block[0];
    const uint64_t second = uint64_t{0xcd9e8d57} * block[2];
    block = {high(second) ^ block[1] ^ (low(key) + round * 0x9e3779b9U), low(second),
             high(first) ^ block[3] ^ (high(key) + round * 0xbb67ae85U), low(first)};
  }
  return block;
}

}  // namespace linnet
