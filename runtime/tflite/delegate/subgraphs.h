// SPDX-License-Identifier: Apache-2.0

// Which subgraphs of a model an operator reaches, and who shares their resource variables.
#pragma once

#include <set>
#include <vector>

#include "runtime/tflite/delegate/host_graph.h"

namespace linnet::tflite {

// The subgraphs that an operator calls directly.
std::vector<int> subgraphs_of(const SourceOperator& op);

// `roots` and every subgraph that they call, directly or not. Indices out of range are left out.
std::set<int> reachable_from(const SourceModel& model, std::vector<int> roots);

// Whether the operator, or one that it calls, touches a resource variable or runs only once.
bool has_state(const HostGraph& host, const SourceOperator& op);

// Refuses if another entry point of the model shares a variable with the host's subgraph.
Status check_variables_are_private(const HostGraph& host);

}  // namespace linnet::tflite
