// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/rocket/table.h"

#include <algorithm>

namespace linnet::rocket {

std::array<int16_t, kLutEntries> entries_of(const Lookup& lookup) {
  std::array<int16_t, kLutEntries> entries;
  for (int32_t i = 0; i < kLutEntries; ++i) {
    const int32_t input = std::clamp(i - kMiddleEntry + lookup.middle, INT8_MIN, INT8_MAX);
    entries[i] = static_cast<int16_t>(lookup.table(input) * (1 << kEntryShift) + 1 + i % 2);
  }
  return entries;
}

}  // namespace linnet::rocket
