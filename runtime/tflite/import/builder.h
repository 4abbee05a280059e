// SPDX-License-Identifier: Apache-2.0

// The translator's state: the model under construction, and the subgraph that is being read.
#pragma once

#include <map>
#include <memory_resource>
#include <unordered_map>

#include "runtime/tflite/import/translate.h"

namespace linnet::tflite {

// The graph has no resource handles: the variable that a handle names is known during translation.
// So the translator passes handles around as ids below kNoTensor, which never reach a node.
constexpr bool is_handle(TensorId id) { return id < kNoTensor; }
constexpr TensorId handle_of(int variable) { return kNoTensor - 1 - variable; }
constexpr int variable_of(TensorId handle) { return kNoTensor - 1 - handle; }

struct Operation;

struct OperatorUse {
  const SourceOperator& source;
  int origin;
  const std::shared_ptr<ExternalOperation>* external;  // Null for one that we translate.
};

// A subgraph's operators, after the caller's edits.
class OperatorList {
 public:
  OperatorList(const SourceModel& source, const Edits& edits, int subgraph)
      : own_(source.subgraphs[subgraph].operators) {
    if (const auto edit = edits.find(subgraph); edit != edits.end())
      edited_ = edit->second.operators;
  }

  size_t size() const { return edited_.empty() ? own_.size() : edited_.size(); }
  OperatorUse operator[](size_t position) const {
    if (edited_.empty()) return {own_[position], static_cast<int>(position), nullptr};
    const SubgraphEdit::Operator& op = edited_[position];
    return {op, op.number, op.external != nullptr ? &op.external : nullptr};
  }

 private:
  std::span<const SourceOperator> own_;
  std::span<const SubgraphEdit::Operator> edited_;
};

// A subgraph, translated for the handles and lists that a caller passes to it.
struct Callee {
  int graph = 0;
  std::vector<TensorId> results;  // For each output of the subgraph: a handle, or kNoTensor.
};

// The state that all subgraphs of one translation share: the graphs so far, the variables, and the
// limits on work.
class ModelBuilder {
 public:
  ModelBuilder(const SourceModel& source, const Edits& edits, Resources& resources);

  // Translates a called subgraph, once for each combination of handles and list types. Handles are
  // left out of the graph's inputs and outputs.
  Result<Callee> callee(int subgraph, const Graph& caller, std::span<const TensorId> arguments,
                        int depth);
  Status add_entry(int subgraph);

  // Checks that the subgraph exists and takes this many arguments, and the nesting depth.
  Status check_call(int subgraph, size_t arguments, int depth) const;
  // Counts one translation of a subgraph against a limit. Subgraphs that call one another many
  // times could otherwise expand a small file exponentially.
  Status charge(int subgraph);
  // Likewise for a constant that an operator computes from its options.
  Status charge_table(int64_t elements);

  // These return a variable's index, and create the variable on first use.
  int resource_variable(std::string_view container, std::string_view name);
  int state_variable(int subgraph, int32_t tensor, const Tensor& state);
  // A hash table's handle is that of a dummy variable.
  TensorId table_handle(int32_t id);
  std::shared_ptr<HashTable>& table(TensorId handle) {
    return resources_.tables[variable_of(handle)];
  }
  Tensor& variable(int index) { return resources_.variables[index]; }

  const SourceModel& source() const { return source_; }
  OperatorList operators_of(int subgraph) const { return {source_, edits_, subgraph}; }
  const std::shared_ptr<StringPool>& strings() const { return resources_.strings; }
  Model& model() { return model_; }

 private:
  // Each of `kinds` is an argument's handle, the DType of a list's items, or else kNoTensor.
  Result<Callee> translate_into(int graph, int subgraph, std::span<const TensorId> kinds, int depth,
                                const SubgraphEdit& boundary = {});
  // Creates the variable, as `start`, if the key is new.
  template <typename Key>
  int variable_for(std::map<Key, int>& known, const Key& key, const Tensor& start);

  const SourceModel& source_;
  const Edits& edits_;
  Resources& resources_;
  Model model_;
  std::vector<bool> index_taken_;
  std::vector<bool> was_read_;
  std::vector<bool> was_entered_;
  std::map<std::pair<int, std::vector<TensorId>>, Callee> callees_;
  size_t allowance_ = 0;
  int64_t table_elements_ = 0;
};

// One translation of a subgraph into a graph. It maps the source's tensors to the graph's.
class Scope {
 public:
  Scope(ModelBuilder& builder, int subgraph, Graph& graph, int depth)
      : builder_(builder), subgraph_(subgraph), graph_(graph), depth_(depth) {}

  // Translates every operator, and returns the values of the outputs.
  Result<std::vector<TensorId>> run(std::span<const TensorId> arguments,
                                    std::span<const int32_t> more_outputs = {});

  // A new graph input for a source tensor.
  Result<TensorId> add_input(int32_t index);
  // Gives new contents to a tensor that is a recurrent layer's state.
  void update_state(int32_t index, TensorId value, int origin);

  ModelBuilder& builder() const { return builder_; }
  const SourceSubgraph& source() const { return builder_.source().subgraphs[subgraph_]; }
  int subgraph() const { return subgraph_; }
  Graph& graph() const { return graph_; }
  int depth() const { return depth_; }

 private:
  Status translate(const OperatorUse& use);
  Result<TensorId> value_of(int32_t index, int origin);
  Result<TensorId> first_value_of(int32_t index, int origin);
  // Appends the second input as packed int4 or int2, or blockwise, weights, if the operation takes
  // them in that form. Returns false where they must be widened.
  bool add_narrow_weights(Operation& op);
  Result<TensorId> add_strings(const SourceTensor& source);
  Result<TensorId> add_placeholder(int32_t index);
  Status about(int32_t index, const Status& failure) const;

  ModelBuilder& builder_;
  int subgraph_;
  Graph& graph_;
  int depth_;
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::unordered_map<int32_t, TensorId> values_{&memory_};
  // Weights and their block scales.
  std::unordered_map<int32_t, std::pair<TensorId, TensorId>> narrow_weights_;
  std::unordered_map<int32_t, int> states_;  // From state tensors to the model's variables.
  // The previous operator's vectors, reused to save allocations.
  std::vector<TensorId> spare_inputs_;
  std::vector<TensorId> spare_outputs_;
};

}  // namespace linnet::tflite
