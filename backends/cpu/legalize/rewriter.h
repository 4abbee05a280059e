// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <map>
#include <vector>

#include "runtime/graph/graph.h"
#include "runtime/ops/attributes.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {

// Collects the nodes that take the place of others. New tensors go into the graph at once, which
// invalidates references to its tensors.
class Rewriter {
 public:
  explicit Rewriter(Graph& graph) : graph_(graph) {}

  Graph& graph() { return graph_; }
  Shape shape_of(TensorId id) const { return graph_.tensors[id].shape; }
  std::vector<Node> take_nodes() { return std::move(nodes_); }

  // Appends a node, or the nodes that it is rewritten to.
  void add(Node node);
  // The first refusal among the nodes that were added, if any.
  const Status& status() const { return status_; }

  // Adds a node with one float32 output of that shape.
  TensorId apply(Op op, std::vector<TensorId> inputs, const Shape& shape,
                 const Attributes& attributes = {});
  TensorId scalar(float value) { return graph_.add(constant_tensor(DType::kFloat32, {}, &value)); }
  TensorId integers(const std::vector<int32_t>& values) { return graph_.add(int32_vector(values)); }
  // A tensor's real values, as float32. It is converted once for all its readers.
  TensorId widened(TensorId id);

 private:
  Graph& graph_;
  std::vector<Node> nodes_;
  std::map<TensorId, TensorId> widened_;
  Status status_;
};

// Each rule is a predicate on types alone, and a rewrite, which may still refuse the node.
bool has_float16(const Graph& graph, const Node& node);
Status widen_float16(Rewriter& rewriter, const Node& node);

bool is_int16_layer(const Graph& graph, const Node& node);
Status widen_int16(Rewriter& rewriter, const Node& node);

// These take resolved float32 nodes.
Status rewrite_convolution_3d(Rewriter& rewriter, const Node& node);
Status rewrite_instance_normalization(Rewriter& rewriter, const Node& node);
Status rewrite_local_response(Rewriter& rewriter, const Node& node);
Status rewrite_l2_pool(Rewriter& rewriter, const Node& node);

}  // namespace linnet::cpu
