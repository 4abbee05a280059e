// SPDX-License-Identifier: Apache-2.0

// NNAPI lets a model leave shapes unknown until execution. The shapes that it does declare may
// already prove that every execution would fail. Such a model is refused at compilation, while the
// client can still fall back to its own kernels.
#pragma once

#include <map>

#include "runtime/graph/graph.h"

namespace linnet::nnapi {

// The operations of a main graph that are certain to fail, by index, with the reasons.
std::map<int, Status> find_certain_failures(Graph graph);

}  // namespace linnet::nnapi
