#pragma once

#include "backends/npu/ethosu/timing.h"

// The NPU makes its output block by block, in its own small memory (SHRAM).

namespace linnet::ethosu {

constexpr Extent kMaxBlock = {32, 64, 128};

struct Blocking {
  Extent block;
  // SHRAM banks.
  int ifm2_start;
  int ifm_end;
  int accumulator_start;
  Cost cost = {};
};

// The depth of a block of at most so many bricks. One brick always fits the SHRAM.
int32_t block_depth(const Operation& operation, int bricks);

// The cheapest legal block of that depth, if there is any.
std::optional<Blocking> choose_blocking(const Operation& operation, const Timing& timing,
                                        int32_t depth);

}  // namespace linnet::ethosu
