#pragma once

#include <optional>
#include <vector>

#include "runtime/graph/topology.h"

// What can be told about a graph's integers before it has shapes or data.

namespace linnet {

// An integer, as an unknown tensor of one element plus a constant.
struct IndexTerm {
  TensorId unknown = kNoTensor;
  int64_t offset = 0;

  bool is_constant() const { return unknown == kNoTensor; }
  bool is(int64_t value) const { return is_constant() && offset == value; }
};

// Of a tensor that must have one element.
IndexTerm index_term(const Graph& graph, const Topology& topology, TensorId id);

// The elements of a tensor that must have rank 1, if even their number can be told.
std::optional<std::vector<IndexTerm>> index_terms(const Graph& graph, const Topology& topology,
                                                  TensorId id);

// Per tensor: whether its value follows from constants, shapes and the tensors in `given`.
std::vector<bool> find_shape_derived(const Graph& graph, std::span<const TensorId> given = {});

}  // namespace linnet
