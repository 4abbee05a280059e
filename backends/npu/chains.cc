// SPDX-License-Identifier: Apache-2.0

#include "backends/npu/chains.h"

#include <set>

#include "runtime/graph/topology.h"

namespace linnet::npu {
namespace {

// The one tensor on which the layer's output depends element by element, or kNoTensor. `source_of`
// gives the same for each of the layer's inputs.
template <typename SourceOf>
TensorId common_source(const NpuLayer& layer, SourceOf source_of) {
  const bool is_unary = layer.kind == LayerKind::kTable || layer.kind == LayerKind::kRequantize;
  if (!(is_unary || is_binary(layer.kind)) || !is_8_bit(layer.y().type)) return kNoTensor;
  TensorId source = kNoTensor;
  for (size_t i = 0; i < layer.input_count; ++i) {
    const Tensor& x = layer.x(i);
    if (x.is_constant() && x.shape.elements() == 1) continue;
    if (x.is_constant() || !is_8_bit(x.type) || x.shape != layer.y().shape) return kNoTensor;
    const TensorId own = source_of(layer.node->inputs[i]);
    if (source != kNoTensor && own != source) return kNoTensor;
    source = own;
  }
  return source;
}

// The nodes that compute `output` from `input`, in ascending order.
std::vector<int> layers_between(const Graph& graph, const Topology& topology, TensorId input,
                                TensorId output) {
  std::set<int> layers;
  for (std::vector<TensorId> pending{output}; !pending.empty();) {
    const TensorId id = pending.back();
    pending.pop_back();
    const int layer = topology.producer(id);
    if (id == input || layer == kNoNode || !layers.insert(layer).second) continue;
    for_each_read(graph.nodes[layer], [&](TensorId read) { pending.push_back(read); });
  }
  return {layers.begin(), layers.end()};
}

}  // namespace

bool starts_chain(const NpuLayer& layer) {
  return common_source(layer, std::identity()) != kNoTensor;
}

std::vector<Chain> find_chains(const Graph& partition, std::span<const NpuLayer> layers) {
  std::vector<TensorId> sources(partition.tensors.size(), kNoTensor);
  for (const NpuLayer& layer : layers) {
    sources[layer.node->outputs[0]] = common_source(
        layer, [&](TensorId id) { return sources[id] != kNoTensor ? sources[id] : id; });
  }
  const Topology topology(partition);
  const auto is_needed_outside = [&](TensorId id) {
    return topology.is_output(id) || std::ranges::any_of(topology.readers(id), [&](int reader) {
             return sources[layers[reader].node->outputs[0]] == kNoTensor;
           });
  };
  std::vector<Chain> chains;
  std::vector<int> chains_from(partition.tensors.size());
  for (const NpuLayer& layer : layers) {
    const TensorId output = layer.node->outputs[0];
    const TensorId input = sources[output];
    if (input == kNoTensor || !is_needed_outside(output)) continue;
    chains.push_back({input, output, layers_between(partition, topology, input, output)});
    ++chains_from[input];
  }
  for (Chain& chain : chains) {
    chain.owns_input = chains_from[chain.input] == 1 && !is_needed_outside(chain.input);
  }
  return chains;
}

Result<std::array<uint8_t, 256>> table_of(const Graph& partition, const Chain& chain) {
  std::vector<const Node*> nodes;
  nodes.reserve(chain.layers.size());
  for (const int layer : chain.layers) nodes.push_back(&partition.nodes[layer]);
  return table_of(partition, nodes, chain.input);
}

}  // namespace linnet::npu
