// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <algorithm>
#include <cstdint>

#include "backends/npu/ethosu/registers.h"

namespace linnet::sim::u65 {

// Stands for multiplier / 2^shift.
struct Scale {
  uint32_t multiplier = 1;
  int shift = 0;

  // The result saturates, far beyond the range of any tensor.
  int64_t apply(int64_t value, ethosu::Rounding rounding) const {
    __int128 product = __int128{value} * multiplier;
    if (rounding == ethosu::Rounding::kTruncate) {
      if (product < 0) product += (__int128{1} << shift) - 1;
    } else {
      product += (uint64_t{1} << shift) >> 1;
      // The same as rounding to nearest at bit 31 first, and then away from zero.
      constexpr int64_t kFirstHalf = 1 << 30;
      if (rounding == ethosu::Rounding::kDouble && shift > 31) {
        product += value < 0 ? -kFirstHalf : kFirstHalf;
      }
    }
    constexpr __int128 kLimit = int64_t{1} << 48;
    return static_cast<int64_t>(std::clamp(product >> (shift & 63), -kLimit, kLimit));
  }
};

}  // namespace linnet::sim::u65
