#pragma once

#include "backends/npu/backend.h"

namespace linnet::npu {

// The names of an NPU device's trials, and the verdict of one, which runs if it has not yet. There
// is none if the NPU takes no such layers.
std::vector<std::string> trial_names(const Device& device);
std::optional<Status> run_trial(const Device& device, size_t index);

// A device that lives for ever. It takes a layer only once the known-answer jobs that vouch for it
// have passed, and it caches binaries and offers device memory and fences.
const Device* make_device(std::unique_ptr<const Backend> backend);

// The most steps by which a backend's results for seeded inputs differ from the reference device's.
Result<int64_t> deviation_on(const Backend& backend, const Graph& graph);

}  // namespace linnet::npu
