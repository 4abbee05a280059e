// SPDX-License-Identifier: Apache-2.0

#include <numeric>

#include "backends/cpu/legalize/legalize.h"
#include "runtime/ops/op.h"

namespace linnet::cpu {
namespace {

// The operations whose layers only copy elements, and read nothing beyond them.
constexpr Op kMoves[] = {
    Op::kBatchToSpaceNd,
    Op::kBroadcastTo,
    Op::kChannelShuffle,
    Op::kConcatenation,
    Op::kDepthToSpace,
    Op::kDilate,
    Op::kDynamicSlice,
    Op::kDynamicUpdateSlice,
    Op::kExpandDims,
    Op::kGather,
    Op::kGatherNd,
    Op::kMirrorPad,
    Op::kPack,
    Op::kPad,
    Op::kPadV2,
    Op::kReshape,
    Op::kResizeNearestNeighbor,
    Op::kReverse,
    Op::kSlice,
    Op::kSpaceToBatchNd,
    Op::kSpaceToDepth,
    Op::kSplice,
    Op::kSplit,
    Op::kSqueeze,
    Op::kStridedSlice,
    Op::kTile,
    Op::kTranspose,
    Op::kUnpack,
};

template <typename Visit>
void for_each_8_bit_operand(const Graph& graph, const Node& node, Visit visit) {
  for (const auto* side : {&node.inputs, &node.outputs}) {
    for (const TensorId id : *side) {
      if (id != kNoTensor && is_8_bit(graph.tensors[id].type)) visit(id);
    }
  }
}

bool only_moves(const Graph& graph, const Node& node) {
  bool moves = std::ranges::count(kMoves, node.op) > 0;
  for_each_8_bit_operand(graph, node, [&](TensorId id) {
    moves = moves && same_encoding(graph.tensors[id], graph.output_of(node));
  });
  return moves;
}

}  // namespace

std::vector<TensorId> keep_moved_bytes_raw(Graph& graph) {
  std::vector<TensorId> ports;
  for (const auto* side : {&graph.inputs, &graph.outputs}) {
    std::ranges::copy_if(*side, std::back_inserter(ports),
                         [&](TensorId id) { return is_8_bit(graph.tensors[id].type); });
  }
  if (ports.empty()) return ports;

  // Union-find: tensors that a move connects must have the same form. The extra set `stored`
  // collects those that need stored form.
  const auto stored = static_cast<TensorId>(graph.tensors.size());
  std::vector<TensorId> parents(stored + 1);
  std::iota(parents.begin(), parents.end(), 0);
  const auto set_of = [&](TensorId id) {
    while (parents[id] != id) id = parents[id] = parents[parents[id]];
    return id;
  };
  for (const Node& node : graph.nodes) {
    const TensorId peer = only_moves(graph, node) ? node.outputs[0] : stored;
    for_each_8_bit_operand(graph, node, [&](TensorId id) { parents[set_of(id)] = set_of(peer); });
  }
  for (TensorId id = 0; id < stored; ++id) {
    DType& type = graph.tensors[id].type;
    if (type == DType::kInt8 && set_of(id) != set_of(stored)) type = DType::kUInt8;
  }
  std::erase_if(ports, [&](TensorId id) { return set_of(id) == set_of(stored); });
  return ports;
}

}  // namespace linnet::cpu
