// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <map>
#include <set>

#include "runtime/graph/graph.h"

namespace linnet::bench {

// What the NNAPI calls that build one graph need, beyond the Graph itself. A tensor's id is its
// operand index.
struct NnapiCalls {
  // Per tensor, its OperandCode.
  std::vector<int32_t> codes;
  // Per operand that is a MODEL, its graph.
  std::map<TensorId, int> graphs;
  std::set<TensorId> omitted;
  // Per node, its inputs as NNAPI lists them, scalars included.
  std::vector<std::vector<TensorId>> operands;
};

// A model in NNAPI's terms.
struct NnapiModel {
  // The graphs that the library will decode from the calls. A node's origin is the operation of the
  // original model from which it was translated. Each graph comes before those that it calls.
  std::vector<Graph> graphs;
  std::vector<NnapiCalls> calls;  // Per graph.
  // The initial values of the variables, which have become the last inputs and the last outputs.
  std::vector<Tensor> states;
};

// Translates a model into NNAPI operations, for --use_nnapi. The entry's inputs need static shapes.
// The error names all that cannot be expressed.
Result<NnapiModel> express_in_nnapi(const Model& model, int entry);

}  // namespace linnet::bench
