// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <vector>

#include "runtime/plan/options.h"
#include "runtime/tflite/delegate/host_graph.h"

namespace linnet::tflite {

// Chooses the host's nodes to claim, and returns their indices. A node that only the reference
// device can run is left to the host, unless the user named devices or the host has no kernel for
// it. LINNET_LOG=info gives the reason for each node that is left.
std::vector<int> choose_nodes(const HostGraph& host, CompileOptions options);

}  // namespace linnet::tflite
