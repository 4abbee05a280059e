// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/rocket/driver.h"

namespace linnet::rocket {

// A known-answer job: it passes all 256 inputs through each table, in the kind of task that will
// load it. Fails unless every output is exact.
Status check_lookups(const Driver& driver, std::span<const Lookup> lookups, bool chains);

}  // namespace linnet::rocket
