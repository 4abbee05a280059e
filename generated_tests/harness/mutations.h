// SPDX-License-Identifier: Apache-2.0

// Ways to make a valid model invalid, whatever its operation.
#pragma once

#include <span>

#include "generated_tests/harness/model.h"

namespace linnet::conformance {

struct Mutation {
  const char* name;
  // Damages the graph's last operation, which is the one under test. `selector` picks the operand,
  // where there is a choice. Returns false if the graph has nothing to damage in this way.
  bool (*apply)(Graph& graph, uint32_t selector);
};

std::span<const Mutation> mutations();

}  // namespace linnet::conformance
