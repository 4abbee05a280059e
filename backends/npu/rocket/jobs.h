// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/rocket/driver.h"

// Gives programs their memory, and runs them through either driver.

namespace linnet::rocket {

// The driver must outlive the result. `replaceable_bytes` gives, for each port, the size of a
// device memory that may replace its buffer. With `chains`, tasks are linked to one another if the
// driver supports that.
Result<std::unique_ptr<npu::LoadedBinary>> load_program(const Driver& driver, Program program,
                                                        size_t input_count,
                                                        std::vector<size_t> replaceable_bytes,
                                                        bool chains);

}  // namespace linnet::rocket
