// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/ethosu/timing.h"

// The NPU computes its output one block at a time, in its small internal memory (SHRAM). This
// chooses the block's size, and divides the SHRAM's banks among its buffers.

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

// The channels of a block that is at most `bricks` deep. A depth of one brick always fits the
// SHRAM.
int32_t block_depth(const Operation& operation, int bricks);

// The cheapest legal block of that depth, if there is any.
std::optional<Blocking> choose_blocking(const Operation& operation, const Timing& timing,
                                        int32_t depth);

}  // namespace linnet::ethosu
