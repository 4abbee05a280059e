#pragma once

#include <span>
#include <vector>

#include "runtime/graph/graph.h"
#include "runtime/tflite/delegate/host_graph.h"

namespace linnet::tflite {

// Some of the host's nodes as a model, whose nodes have the host's numbers as their origins. Its
// constants are not copied.
struct HostModel {
  Model model;
  // The host's tensor for each of the graph's inputs and outputs. A recurrent operator's state is
  // in both lists, so that it lives where the host can reset it.
  std::vector<int> inputs;
  std::vector<int> outputs;
};

// `operators` are in running order. Refuses what we do not know, or cannot run apart from the host.
Result<HostModel> translate_host(const HostGraph& host,
                                 std::span<const HostGraph::Operator* const> operators,
                                 std::span<const int> outputs);

// The same for a run of nodes that the host has formed.
Result<HostModel> translate_run(const HostGraph& host, const TfLiteDelegateParams& params);

}  // namespace linnet::tflite
