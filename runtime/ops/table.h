// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <span>

#include "runtime/graph/graph.h"
#include "runtime/ops/op.h"
#include "runtime/ops/type_set.h"

namespace linnet {

class ShapeRule;

enum OpTrait : uint32_t {
  // The shape rule gives an upper bound, and the kernel the true shapes.
  kDataDependentShape = 1 << 0,
  // The result follows from the input's shape.
  kReadsOnlyShape = 1 << 1,
  // Keeps its order relative to other stateful nodes, and is never folded or dropped.
  kStateful = 1 << 2,
  // The runtime runs it, not a device. It has no shape rule.
  kRunByRuntime = 1 << 3,
  // Each output element depends on the same position of the broadcast inputs alone.
  kElementwise = 1 << 4,
  // The output is the first input's bytes under another shape.
  kKeepsBytes = 1 << 5,
};

template <typename... Indices>
constexpr uint32_t inputs_at(Indices... indices) {
  return ((uint32_t{1} << indices) | ...);
}

// One row of the operation table: all that the runtime knows of an operation.
struct OpRow {
  Op op;
  const char* name;

  // Inputs and outputs, as in "T N N? -> T". A letter gives the element type:
  //   T  one type of `types`, the same wherever it stands     U  likewise, but any type
  //   F  float     I  int32 or int64     B  bool     C  complex     N  any number     *  any type
  //   W  weights: any number, or packed integers
  // A suffix: ? may be omitted (an output: left off the end), + one or more, ~ any number of them.
  const char* signature;
  TypeSet types = types::kAny;
  AttributeType attributes = nullptr;

  // Checks ranks, shapes and attributes, and sets the shape of each output.
  Status (*shape_rule)(ShapeRule& rule) = nullptr;
  // The inputs whose values the rule reads. They are constants by the time it runs.
  uint32_t shape_inputs = 0;
  uint32_t traits = 0;

  // The inputs and outputs that Node::channels_first applies to.
  uint32_t image_inputs = inputs_at(0);
  uint32_t image_outputs = inputs_at(0);
};

const OpRow& row_of(Op op);

inline bool has_trait(const Node& node, OpTrait trait) {
  return (row_of(node.op).traits & trait) != 0;
}

// Calls visit(id) for each tensor whose value a node needs before its shapes can be known.
template <typename Visit>
void for_each_shape_input(const Node& node, Visit&& visit) {
  const uint32_t mask = row_of(node.op).shape_inputs;
  for (size_t i = 0; (mask >> i) != 0; ++i) {
    if ((mask >> i & 1) != 0 && node.has_input(i)) visit(node.inputs[i]);
  }
  for (const TensorId id : node.parameters) visit(id);
}

// Checks a node's operand count, element types and attribute type against its row.
Status check_signature(const Graph& graph, const Node& node);

// Checks structure, signatures, and references to graphs, variables and externals.
Status validate(const Model& model);

// The indices of the graphs that a node runs.
std::vector<int> callees_of(const Node& node);

// As "operation 3 (CONV_2D)".
std::string describe(const Node& node);

// The families of rows, one file each.
std::span<const OpRow> control_rows();
std::span<const OpRow> convolution_rows();
std::span<const OpRow> detection_rows();
std::span<const OpRow> elementwise_rows();
std::span<const OpRow> image_rows();
std::span<const OpRow> indexing_rows();
std::span<const OpRow> layout_rows();
std::span<const OpRow> lookup_rows();
std::span<const OpRow> normalization_rows();
std::span<const OpRow> position_rows();
std::span<const OpRow> recurrent_rows();
std::span<const OpRow> reduction_rows();
std::span<const OpRow> signal_rows();
std::span<const OpRow> window_rows();

}  // namespace linnet
