// SPDX-License-Identifier: Apache-2.0

// Fuses a square into the sum or mean that reads it. This serves the variances and norms that no
// larger fusion takes, as in group norm.

#include "backends/cpu/fusions/fusion.h"
#include "backends/cpu/layers/reduction.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {

void find_sums_of_squares(const Graph& graph, const Topology& topology,
                          std::vector<Fusion>& fusions) {
  for (const Node& node : graph.nodes) {
    const bool squares = is_plain(graph, node, Op::kSquare) ||
                         (is_plain(graph, node, Op::kMul) && node.inputs[0] == node.inputs[1]);
    if (!squares || topology.sole_reader(node.outputs[0]) == kNoNode) continue;
    const Node& sum = graph.nodes[topology.sole_reader(node.outputs[0])];
    const Tensor& x = graph.input_of(node, 0);
    if ((!is_plain(graph, sum, Op::kMean) && !is_plain(graph, sum, Op::kReduceSum)) ||
        x.type != DType::kFloat32 || x.shape.elements() == 0) {
      continue;
    }
    const Node fused{sum.op, {node.inputs[0]}, sum.outputs};
    fusions.push_back(
        {fused.inputs, sum.outputs[0], [fused, axes = *axes_of(graph, sum)](Builder& builder) {
           add_reduction(builder, fused, fused.op, axes, {}, true);
         }});
  }
}

}  // namespace linnet::cpu
