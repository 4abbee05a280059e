// SPDX-License-Identifier: Apache-2.0

#pragma once

#include "runtime/device/device.h"

namespace linnet {

// A device on the host's own cores, whose speed depends on the threads and the instruction set.
class HostDevice : public Device {
 public:
  // As `estimate`, for callers that need only the refusal, and not the cost.
  virtual Status check_node(const Graph& graph, const Node& node) const = 0;
  virtual Result<double> estimate_with(const Graph& graph, const Node& node,
                                       const Settings& settings) const = 0;

  Result<double> estimate(const Graph& graph, const Node& node) const final {
    return estimate_with(graph, node, {.threads = 1});
  }
};

}  // namespace linnet
