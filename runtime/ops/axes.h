// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <array>

#include "runtime/graph/graph.h"

// What a node's constant second input says about the axes of its first. These allocate nothing, and
// cannot fail once the node's shape rule has accepted it.

namespace linnet {

// Output axis i is input axis permutation[i]. Past the rank it is the identity.
using Permutation = std::array<int32_t, kMaxRank>;

Permutation identity_permutation();
Shape permuted(const Shape& shape, const Permutation& permutation);

// Of a TRANSPOSE.
Result<Permutation> permutation_of(const Graph& graph, const Node& node);

struct PadAmount {
  int32_t before = 0;
  int32_t after = 0;
  bool operator==(const PadAmount& other) const = default;
};
using PadAmounts = std::array<PadAmount, kMaxRank>;

// Of a PAD, PAD_V2 or MIRROR_PAD.
Result<PadAmounts> pad_amounts_of(const Graph& graph, const Node& node);

struct AxisSet {
  uint32_t bits = 0;

  bool contains(int axis) const { return (bits >> axis & 1) != 0; }
  void insert(int axis) { bits |= uint32_t{1} << axis; }
};

// Of a MEAN, REDUCE_*, REVERSE or SQUEEZE that lists its axes.
Result<AxisSet> axes_of(const Graph& graph, const Node& node);

}  // namespace linnet
