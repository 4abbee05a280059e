// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "backends/npu/backend.h"

namespace linnet::npu {

// These list an NPU device's trials, and give the result of one, running it if it has not run yet.
// The result is empty if the NPU takes none of that trial's layers.
std::vector<std::string> trial_names(const Device& device);
std::optional<Status> run_trial(const Device& device, size_t index);

// Wraps a backend as a device, which is never destroyed. The device takes a layer only after the
// known-answer jobs that cover it have passed. It also caches binaries, and offers device memory
// and fences.
const Device* make_device(std::unique_ptr<const Backend> backend);

// Runs the graph on seeded inputs, and returns the largest difference in LSBs between the backend's
// outputs and the reference device's.
Result<int64_t> max_error_on(const Backend& backend, const Graph& graph);

}  // namespace linnet::npu
