// SPDX-License-Identifier: Apache-2.0

#include <unordered_map>

#include "runtime/ops/attributes.h"
#include "runtime/ops/table.h"
#include "runtime/plan/passes.h"
#include "runtime/plan/passes/rewriting.h"

namespace linnet {

void forward_variables(Graph& graph) {
  std::unordered_map<int32_t, TensorId> known;
  replace_nodes(graph, [&](const Node& node) -> std::vector<TensorId> {
    if (node.op == Op::kAssignVariable) {
      known[node.get<Reference>().index] = node.inputs[0];
    } else if (node.op == Op::kReadVariable) {
      const auto [entry, is_new] = known.try_emplace(node.get<Reference>().index, node.outputs[0]);
      if (!is_new && same_encoding(graph.tensors[entry->second], graph.output_of(node))) {
        return {entry->second};
      }
    } else if (has_trait(node, kRunByRuntime) && !known.empty()) {
      known = {};  // A subgraph may assign any of them.
    }
    return {};
  });
}

}  // namespace linnet
