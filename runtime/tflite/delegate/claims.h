#pragma once

#include <vector>

#include "runtime/plan/options.h"
#include "runtime/tflite/delegate/host_graph.h"

namespace linnet::tflite {

// The numbers of the nodes that the devices can run: without the reference device, unless it was
// named or the host has no kernel. LINNET_LOG=info says why not the others.
std::vector<int> choose_nodes(const HostGraph& host, CompileOptions options);

}  // namespace linnet::tflite
