// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <string>
#include <vector>

#include "runtime/graph/graph.h"

namespace linnet {

// For people to read: a line for the inputs, one for each node, and one for the outputs.
std::vector<std::string> list_graph(const Graph& graph);

}  // namespace linnet
