// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>
#include <vector>

#include "runtime/graph/graph.h"
#include "runtime/tflite/delegate/host_graph.h"

namespace linnet::tflite {

// Some of the host's nodes, translated to a Model. Node::origin is the host's node index. Constants
// are not copied.
struct HostModel {
  Model model;
  // The host's tensor for each of the graph's inputs and outputs. A recurrent operator's state is
  // in both lists, so that it lives where the host can reset it.
  std::vector<int> inputs;
  std::vector<int> outputs;
};

// `operators` are in execution order. Refuses operators that we lack, or that cannot run outside
// the host.
Result<HostModel> translate_host(const HostGraph& host,
                                 std::span<const HostGraph::Operator* const> operators,
                                 std::span<const int> outputs);

// The same for a partition that the host has formed.
Result<HostModel> translate_partition(const HostGraph& host, const TfLiteDelegateParams& params);

}  // namespace linnet::tflite
