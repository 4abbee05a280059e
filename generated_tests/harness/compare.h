// SPDX-License-Identifier: Apache-2.0

// Compares one output with its expected value. Each function throws a Failure that says what
// differs.
#pragma once

#include <span>

#include "generated_tests/harness/model.h"

namespace linnet::conformance {

void compare_shape(size_t output, const Operand& expected, const Indices& actual);

// `actual` holds at least as many bytes as `expected`.
void compare_values(size_t output, const Operand& expected, std::span<const uint8_t> actual);

}  // namespace linnet::conformance
