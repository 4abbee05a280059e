// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <optional>
#include <vector>

#include "runtime/graph/topology.h"

// Symbolic analysis of a graph's index arithmetic, before it has shapes or data.

namespace linnet {

// An integer as `unknown + offset`, where `unknown` is a tensor of one element, or absent.
struct IndexTerm {
  TensorId unknown = kNoTensor;
  int64_t offset = 0;

  bool is_constant() const { return unknown == kNoTensor; }
  bool is(int64_t value) const { return is_constant() && offset == value; }
};

// Traces a tensor of one element back through reshapes, widening casts and additions of constants.
IndexTerm index_term(const Graph& graph, const Topology& topology, TensorId id);

// A term for each element of a tensor of rank 1. Empty if not even the length can be deduced.
std::optional<std::vector<IndexTerm>> index_terms(const Graph& graph, const Topology& topology,
                                                  TensorId id);

// Per tensor: whether its value follows from constants, shapes and the tensors in `given`.
std::vector<bool> find_shape_derived(const Graph& graph, std::span<const TensorId> given = {});

}  // namespace linnet
