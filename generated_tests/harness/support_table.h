// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>

#include "generated_tests/harness/library.h"

namespace linnet::conformance {

// A Markdown page of the data types in which each device claims each operation.
std::string support_table(const Library& nn, std::span<const Device> devices,
                          std::span<const Spec> specs);

}  // namespace linnet::conformance
