// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/graph/attributes.h"
#include "runtime/graph/tensor.h"

namespace linnet {

enum class Op : int32_t;                 // Listed in runtime/ops/op.h.
AttributeType attribute_type_of(Op op);  // From the operation table.

using TensorId = int32_t;
constexpr TensorId kNoTensor = -1;  // An omitted optional input.

struct Node;
struct Graph;

// Fills in a node's attributes once the tensors in Node::parameters have become constants.
using LateDecoder = std::function<Status(const Graph& graph, Node& node)>;

struct Node {
  Op op{};
  std::vector<TensorId> inputs = {};
  std::vector<TensorId> outputs = {};
  Attributes attributes = {};
  // The index of the operation in the caller's model that this node came from, or -1 if a pass
  // added it.
  int32_t origin = -1;
  // The images are NCHW. `resolve` wraps the node in transposes, so shape rules and kernels see
  // only NHWC.
  bool channels_first = false;
  // NNAPI scalars whose values arrive at execution, and what turns them into attributes.
  std::vector<TensorId> parameters = {};
  std::shared_ptr<const LateDecoder> late_decoder = {};

  bool has_input(size_t index) const { return index < inputs.size() && inputs[index] != kNoTensor; }
  bool is_decoded() const { return late_decoder == nullptr && !channels_first; }
  template <typename T>
  const T& get() const {
    return attributes.get<T>(attribute_type_of(op));
  }
};

// Each tensor is a constant, an input, or the output of exactly one node. Nodes are in topological
// order. An output may be any tensor, and may be listed twice. A shape that is declared for a
// node's output is binding: the shape rule must agree with it.
struct Graph {
  std::vector<Tensor> tensors;
  std::vector<Node> nodes;
  std::vector<TensorId> inputs;
  std::vector<TensorId> outputs;

  // Invalidates references to tensors.
  TensorId add(Tensor tensor) {
    tensors.push_back(std::move(tensor));
    return static_cast<TensorId>(tensors.size() - 1);
  }
  const Tensor& input_of(const Node& node, size_t index) const {
    return tensors[node.inputs[index]];
  }
  const Tensor& output_of(const Node& node, size_t index = 0) const {
    return tensors[node.outputs[index]];
  }
};

// A tensor's contents at run time.
struct Value {
  // Null for an input that is omitted, or an output that the caller has no buffer for.
  void* data = nullptr;
  // The size of the buffer at `data`, in bytes. Outputs only.
  size_t capacity = 0;
  Shape shape = {};
};

// An operator that the host program implements.
class ExternalOperation {
 public:
  virtual ~ExternalOperation() = default;
  virtual std::string name() const = 0;
  // The outputs' shapes for these inputs, as far as they are known before a run.
  virtual Result<std::vector<Shape>> prepare(std::span<const Shape> /*input_shapes*/) {
    return std::vector<Shape>();
  }
  // Points each output at storage that stays valid until the next call, and sets its shape.
  // Omitted inputs are null.
  virtual Status run(std::span<const Value* const> inputs, std::span<Value* const> outputs) = 0;
};

// The name and attributes of a StableHLO composite: an operation that the converter has named, and
// has also given as a subgraph of simpler ones.
struct CompositeDescription {
  std::string name;
  int32_t version = 0;
  std::vector<uint8_t> attributes = {};  // A FlexBuffers map.
};

class WeightStore;
std::shared_ptr<WeightStore> make_weight_store();

struct Model {
  // The first is the main graph, unless a compilation names another as its entry.
  std::vector<Graph> graphs;
  // State that a Session keeps between runs. A variable with data starts from it; one with a static
  // shape alone starts from real zeros; any other must be assigned before it is read.
  std::vector<Tensor> variables = {};
  std::vector<std::shared_ptr<ExternalOperation>> externals = {};
  std::vector<CompositeDescription> composites = {};
  // float32 may be computed with the range and precision of float16.
  bool relaxed = false;
  // Shared by copies of the model, and by all translations of one source.
  std::shared_ptr<WeightStore> weights = make_weight_store();
};

}  // namespace linnet
