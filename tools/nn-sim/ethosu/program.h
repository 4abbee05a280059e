#pragma once

#include <variant>

#include "tools/nn-sim/ethosu/operation.h"

namespace linnet::sim::u65 {

// A command stream that gives the same results however the NPU overlaps its steps, so that they
// can be run one after another.
struct Program {
  struct Step {
    Command command;
    std::variant<BlockOperation, Transfer> work;
    // How many of the latest transfers may still run as an operation starts, or the reverse.
    ptrdiff_t others_in_flight;
  };

  std::vector<Step> steps;
  std::array<int64_t, kRegionCount + 1> reach{};  // The bytes that each region must have.
};

// Refuses whatever the hardware could get wrong unseen.
Result<Program> read_program(std::span<const uint32_t> words);

}  // namespace linnet::sim::u65
