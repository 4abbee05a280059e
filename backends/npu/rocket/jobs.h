#pragma once

#include "backends/npu/rocket/driver.h"

// Gives programs their memory, and runs them through either driver.

namespace linnet::rocket {

// The driver must outlive the result. `replaceable_bytes` is the size of the buffer that may take
// each port's place. With `chains`, a driver that takes them gets tasks that start one another.
Result<std::unique_ptr<npu::LoadedBinary>> load_program(const Driver& driver, Program program,
                                                        size_t input_count,
                                                        std::vector<size_t> replaceable_bytes,
                                                        bool chains);

}  // namespace linnet::rocket
