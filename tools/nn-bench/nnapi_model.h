#pragma once

#include <map>
#include <set>

#include "runtime/graph/graph.h"

namespace linnet::bench {

// The calls that make one graph. A tensor's id is its operand index.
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
  // What the library makes of the calls. A node's origin is the operation of the original model
  // that it does, or helps to do. Each graph comes before those that it calls.
  std::vector<Graph> graphs;
  std::vector<NnapiCalls> calls;  // Per graph.
  // The first values of the variables, which have become the last inputs and the last outputs.
  std::vector<Tensor> states;
};

// The entry's inputs need static shapes. The error names all that cannot be expressed.
Result<NnapiModel> express_in_nnapi(const Model& model, int entry);

}  // namespace linnet::bench
