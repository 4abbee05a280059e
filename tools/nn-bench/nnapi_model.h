#pragma once

#include "runtime/graph/graph.h"

namespace linnet::bench {

// A model in NNAPI's terms.
struct NnapiModel {
  // What the library makes of the calls. A tensor's id is its operand index, and a node's origin is
  // the operation of the original model that it does, or helps to do.
  Graph graph;
  // Per tensor, its OperandCode.
  std::vector<int32_t> codes;
  // Per node, its inputs as NNAPI lists them, scalars included.
  std::vector<std::vector<TensorId>> operands;
};

// The graph's inputs need static shapes. The error names all that cannot be expressed.
Result<NnapiModel> express_in_nnapi(Graph graph, const Model& model);

}  // namespace linnet::bench
