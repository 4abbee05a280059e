// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>
#include <cstdint>

#include "backends/npu/rocket/registers.h"

// Functions of one int8 value, and how the DPU's lookup table (LUT) holds them.

namespace linnet::rocket {

struct Table {
  std::array<int8_t, 256> outputs = {};  // For the inputs from -128 up.

  int8_t operator()(int32_t input) const { return outputs[input - INT8_MIN]; }
  bool operator==(const Table&) const = default;

  template <typename Function>
  static Table of(Function&& function) {
    Table table;
    for (int32_t input = INT8_MIN; input <= INT8_MAX; ++input) {
      table.outputs[input - INT8_MIN] = static_cast<int8_t>(function(input));
    }
    return table;
  }
  static Table identity() {
    return of([](int32_t input) { return input; });
  }
  Table then(const Table& next) const {
    return of([&](int32_t input) { return next((*this)(input)); });
  }
};

// A table as a task loads it.
struct Lookup {
  Table table;
  // The input that entry kMiddleEntry is for.
  int32_t middle = 0;
  // Whether the table is fused into a convolution. An int32, so that saved programs have no padding
  // bytes.
  int32_t is_fused = 0;

  bool operator==(const Lookup&) const = default;
};

inline constexpr int32_t kMiddleEntry = kLutEntries / 2;
// An entry is its output times 2 to this power.
inline constexpr int32_t kEntryShift = 7;

// Boards give garbage at an entry of 0, where neighbouring entries are equal, and beyond a flat
// end. So the entries differ in bits that rounding drops, and tasks keep the index inside.
std::array<int16_t, kLutEntries> entries_of(const Lookup& lookup);

}  // namespace linnet::rocket
