// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "tools/nn-bench/replica.h"
#include "tools/nn-bench/results.h"

namespace linnet::bench {

// Runs a replica that has not run yet, and checks each layer, each partition, and the outputs that
// the timed library gave.
Result<Verdict> verify(GraphReplica& replica, std::span<const Tensor> library_outputs);

}  // namespace linnet::bench
