// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <variant>

#include "tools/nn-sim/ethosu/operation.h"

namespace linnet::sim::u65 {

// A validated command stream. It gives the same results however the NPU overlaps its operations and
// transfers, so they can be run one after another.
struct Program {
  struct Step {
    Command command;
    std::variant<BlockOperation, Transfer> work;
    // For an operation, how many of the latest transfers may still be running when it starts. For a
    // transfer, how many operations.
    ptrdiff_t others_in_flight;
  };

  std::vector<Step> steps;
  std::array<int64_t, kRegionCount + 1> region_bytes{};  // The bytes that each region must have.
};

// Refuses any stream that the hardware could get wrong without reporting an error.
Result<Program> read_program(std::span<const uint32_t> words);

}  // namespace linnet::sim::u65
