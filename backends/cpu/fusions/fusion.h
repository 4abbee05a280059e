// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>

#include "backends/cpu/builder.h"

// Groups of nodes that one kernel does at once, in whichever form a converter has written them.

namespace linnet::cpu {

// A fused kernel that computes `output` from `inputs`, in place of a group of nodes.
struct Fusion {
  std::vector<TensorId> inputs;
  TensorId output;
  std::function<void(Builder&)> lower;
  // For profiles: the origins and MACs of the nodes that it replaces.
  std::vector<int> operations = {};
  int64_t macs = 0;
};

// Replaces the node that computes a fusion's output by a COMPOSITE, with the fusion's index as a
// Reference, and drops the nodes that are then dead.
std::vector<Fusion> fuse(Graph& graph);

// These append what they find. Several fusions may have one output, and then the last is taken.
void find_attention(const Graph& graph, const Topology& topology, std::vector<Fusion>& fusions);
void find_normalizations(const Graph& graph, const Topology& topology,
                         std::vector<Fusion>& fusions);
void find_sums_of_squares(const Graph& graph, const Topology& topology,
                          std::vector<Fusion>& fusions);
void find_rotary_embeddings(const Graph& graph, const Topology& topology,
                            std::vector<Fusion>& fusions);

// The value of a float32 constant with one element.
std::optional<float> scalar_of(const Graph& graph, TensorId id);

// A float32 node that multiplies one of its inputs by a finite constant.
struct Scaling {
  TensorId input;
  float factor;
};
std::optional<Scaling> scaling_of(const Graph& graph, const Node& node);

// Whether the node is that operation on float32, without a fused activation.
bool is_plain(const Graph& graph, const Node& node, Op op);

}  // namespace linnet::cpu
