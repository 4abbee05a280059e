// NNAPI lets shapes wait for an execution. Where they do not, a model that every execution would
// fail is refused at once, while its client can still fall back.
#pragma once

#include <map>

#include "runtime/graph/graph.h"

namespace linnet::nnapi {

// The operations of a main graph that are sure to fail, by number, with the reasons.
std::map<int, Status> find_sure_failures(Graph graph);

}  // namespace linnet::nnapi
