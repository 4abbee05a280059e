// SPDX-License-Identifier: Apache-2.0

#include "runtime/tflite/import/builder.h"

#include <algorithm>

#include "runtime/graph/constants.h"
#include "runtime/ops/table.h"
#include "runtime/tflite/import/operators.h"
#include "runtime/tflite/import/tensors.h"

namespace linnet::tflite {
namespace {

// The limit on the operands that a translation handles: this constant, plus a multiple of the
// number in the source.
constexpr size_t kFreeOperands = 1 << 18;
constexpr size_t kOperandMultiple = 16;

constexpr const char* kNoStrings = "strings are not supported here";

size_t operands_of(const SourceOperator& op) { return 1 + op.inputs.size() + op.outputs.size(); }
size_t operands_of(const SourceSubgraph& subgraph) {
  return 1 + subgraph.inputs.size() + subgraph.outputs.size();
}

Status run_externally(Operation& op, std::shared_ptr<ExternalOperation> external) {
  // An external kernel sees the file's declared types, but a builtin may have produced another
  // type.
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    if (op.inputs[i] == kNoTensor || op.declared_input(i).is_constant()) continue;
    LINNET_ASSIGN(const DType declared, graph_type(op.declared_input(i).type));
    LINNET_CHECK(op.tensor(op.inputs[i]).type == declared, "input ", i, " is ",
                 op.tensor(op.inputs[i]).type, ", but is declared as ", declared);
  }
  return op.emit_external(std::move(external));
}

constexpr OperatorRow kExternalRow{kTfLiteBuiltinCustom, Op::kExternal};

// The report finds operators through their nodes, so an operator that needs no node gets a dummy,
// which constant folding removes.
Status emit_dummy_node(Operation& op) {
  const TensorId one = op.ints({1});
  return op.emit(Op::kReshape, {one, one}, {op.temporary(DType::kInt32)});
}

}  // namespace

ModelBuilder::ModelBuilder(const SourceModel& source, const Edits& edits, Resources& resources)
    : source_(source),
      edits_(edits),
      resources_(resources),
      index_taken_(source.subgraphs.size()),
      was_read_(source.subgraphs.size()),
      was_entered_(source.subgraphs.size()),
      allowance_(kFreeOperands) {
  model_.weights = source.weights;
  model_.graphs.resize(source.subgraphs.size());
  index_taken_[0] = true;
  for (const Signature& signature : source.signatures) index_taken_[signature.subgraph] = true;
}

Status ModelBuilder::check_call(int subgraph, size_t arguments, int depth) const {
  LINNET_CHECK(subgraph >= 0 && subgraph < std::ssize(source_.subgraphs), "subgraph ", subgraph,
               " does not exist");
  LINNET_CHECK(depth <= kMaxSubgraphDepth, "subgraphs call themselves, or nest deeper than ",
               kMaxSubgraphDepth);
  const size_t wanted = source_.subgraphs[subgraph].inputs.size();
  LINNET_CHECK(arguments == wanted, "subgraph ", subgraph, " takes ", wanted, " inputs, not ",
               arguments);
  return {};
}

Status ModelBuilder::charge(int subgraph) {
  const SourceSubgraph& source = source_.subgraphs[subgraph];
  size_t operands = operands_of(source);
  for (const SourceOperator& op : source.operators) operands += operands_of(op);
  if (!was_read_[subgraph]) allowance_ += kOperandMultiple * operands;
  was_read_[subgraph] = true;
  LINNET_CHECK(operands <= allowance_, "the subgraphs expand to too many operations");
  allowance_ -= operands;
  return {};
}

Status ModelBuilder::charge_table(int64_t elements) {
  constexpr int64_t kMostElements = 1 << 24;
  table_elements_ += elements;
  LINNET_CHECK(table_elements_ <= kMostElements,
               "the operators' options ask for too many coefficients");
  return {};
}

template <typename Key>
int ModelBuilder::variable_for(std::map<Key, int>& known, const Key& key, const Tensor& start) {
  if (const auto found = known.find(key); found != known.end()) return found->second;
  resources_.variables.push_back(start);
  return known[key] = static_cast<int>(resources_.variables.size() - 1);
}

TensorId ModelBuilder::table_handle(int32_t id) {
  return handle_of(variable_for(resources_.by_table_id, id, {}));
}

int ModelBuilder::resource_variable(std::string_view container, std::string_view name) {
  Tensor variable;
  variable.name = name;
  return variable_for(resources_.by_name, {container, name}, variable);
}

int ModelBuilder::state_variable(int subgraph, int32_t tensor, const Tensor& state) {
  return variable_for(resources_.by_tensor, {subgraph, tensor}, state);
}

Result<Callee> ModelBuilder::translate_into(int index, int subgraph,
                                            std::span<const TensorId> kinds, int depth,
                                            const SubgraphEdit& boundary) {
  Graph graph;
  Scope scope(*this, subgraph, graph, depth);
  if (depth == 1) graph.tensors.reserve(scope.source().tensors.size());
  graph.nodes.reserve(scope.source().operators.size());
  std::vector<TensorId> arguments(kinds.begin(), kinds.end());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_handle(arguments[i])) continue;
    if (kinds[i] == kNoTensor) {
      LINNET_ASSIGN(arguments[i], scope.add_input(scope.source().inputs[i]));
    } else {
      arguments[i] = graph.inputs.emplace_back(graph.add({.type = static_cast<DType>(kinds[i])}));
    }
  }
  for (const int32_t input : boundary.more_inputs) LINNET_TRY(scope.add_input(input).status());
  LINNET_ASSIGN(std::vector<TensorId> results, scope.run(arguments, boundary.more_outputs));
  for (TensorId& result : results) {
    if (!is_handle(result)) graph.outputs.push_back(std::exchange(result, kNoTensor));
  }
  model_.graphs[index] = std::move(graph);
  return Callee{index, std::move(results)};
}

Status ModelBuilder::add_entry(int subgraph) {
  if (was_entered_[subgraph]) return {};
  was_entered_[subgraph] = true;
  const std::vector<TensorId> no_handles(source_.subgraphs[subgraph].inputs.size(), kNoTensor);
  const SubgraphEdit unedited;
  const auto edit = edits_.find(subgraph);
  LINNET_ASSIGN(const Callee entry, translate_into(subgraph, subgraph, no_handles, 1,
                                                   edit != edits_.end() ? edit->second : unedited));
  if (std::any_of(entry.results.begin(), entry.results.end(), is_handle)) {
    return unsupported("an output of the model is a resource handle");
  }
  const SourceSubgraph& source = source_.subgraphs[subgraph];
  for (const int32_t output : source.outputs) {
    if (source.tensors[output].type == kTfLiteVariant)
      return unsupported("an output of the model is a tensor list");
  }
  return {};
}

Result<Callee> ModelBuilder::callee(int subgraph, const Graph& caller,
                                    std::span<const TensorId> arguments, int depth) {
  LINNET_TRY(check_call(subgraph, arguments.size(), depth));
  const SourceSubgraph& source = source_.subgraphs[subgraph];
  std::vector<TensorId> kinds(arguments.begin(), arguments.end());
  for (size_t i = 0; i < kinds.size(); ++i) {
    if (is_handle(kinds[i])) continue;
    const bool is_list = source.tensors[source.inputs[i]].type == kTfLiteVariant;
    kinds[i] = is_list ? static_cast<TensorId>(caller.tensors[arguments[i]].type) : kNoTensor;
  }
  if (const auto found = callees_.find({subgraph, kinds}); found != callees_.end())
    return found->second;
  int index = subgraph;
  if (index_taken_[subgraph]) {
    index = static_cast<int>(model_.graphs.size());
    model_.graphs.emplace_back();
  }
  index_taken_[subgraph] = true;
  LINNET_ASSIGN(const Callee made, translate_into(index, subgraph, kinds, depth));
  return callees_[{subgraph, kinds}] = made;
}

Status Scope::about(int32_t index, const Status& failure) const {
  return failure.within(cat("tensor ", index, " '", printable(source().tensors[index].name), "'"));
}

Result<TensorId> Scope::add_strings(const SourceTensor& source) {
  const std::shared_ptr<StringPool>& strings = builder_.strings();
  if (strings == nullptr) return unsupported(kNoStrings);
  const Shape shape = declared_shape(source);
  LINNET_CHECK(shape.is_static(), "its shape is above the limits");
  LINNET_ASSIGN(const auto packed, readable(builder_.source().data_of(source), source.data.size()));
  std::vector<int32_t> indices;
  LINNET_TRY(strings->intern(packed.get(), source.data.size(), shape.elements(), indices));
  strings->keep_all();
  return graph_.add(constant_tensor(DType::kString, shape, indices.data()));
}

Result<TensorId> Scope::add_placeholder(int32_t index) {
  if (source().tensors[index].type == kTfLiteString && builder_.strings() == nullptr) {
    return about(index, unsupported(kNoStrings));
  }
  Result<Tensor> tensor = to_placeholder(source().tensors[index]);
  if (!tensor.ok()) return about(index, tensor.status());
  return graph_.add(std::move(*tensor));
}

Result<TensorId> Scope::add_input(int32_t index) {
  LINNET_ASSIGN(const TensorId id, add_placeholder(index));
  graph_.tensors[id].shape = declared_shape(source().tensors[index]);
  graph_.inputs.push_back(id);
  return values_[index] = id;
}

Result<TensorId> Scope::first_value_of(int32_t index, int origin) {
  const SourceTensor& tensor = source().tensors[index];
  // Converters store no data for a constant without elements.
  if (tensor.is_constant() || std::count(tensor.shape.begin(), tensor.shape.end(), 0) != 0) {
    if (tensor.type == kTfLiteString) return add_strings(tensor);
    LINNET_ASSIGN(Tensor constant, to_constant(builder_.source(), source(), tensor));
    return graph_.add(std::move(constant));
  }
  LINNET_CHECK(tensor.is_variable, "it is read before anything writes it");
  if (tensor.type == kTfLiteString) return unsupported("a variable cannot hold strings");
  LINNET_ASSIGN(Tensor state, to_placeholder(tensor));
  state.shape = declared_shape(tensor);
  LINNET_CHECK(state.shape.is_static(), "the shape of this state is above the limits");
  const int variable = builder_.state_variable(subgraph_, index, state);
  states_[index] = variable;
  const TensorId id = graph_.add(std::move(state));
  graph_.nodes.push_back({Op::kReadVariable, {}, {id}, Reference{variable}, origin});
  return id;
}

Result<TensorId> Scope::value_of(int32_t index, int origin) {
  if (index == kOmittedTensor) return kNoTensor;
  if (const auto found = values_.find(index); found != values_.end()) return found->second;
  const Result<TensorId> id = first_value_of(index, origin);
  if (!id.ok()) return about(index, id.status());
  return values_[index] = *id;
}

void Scope::update_state(int32_t index, TensorId value, int origin) {
  if (!source().tensors[index].is_variable) return;
  values_[index] = value;
  if (const auto kept = states_.find(index); kept != states_.end()) {
    graph_.nodes.push_back({Op::kAssignVariable, {value}, {}, Reference{kept->second}, origin});
  }
}

bool Scope::add_narrow_weights(Operation& op) {
  const bool is_lookup = op.op == Op::kEmbeddingLookup;
  const bool takes_blocks = is_lookup || op.op == Op::kFullyConnected;
  const int32_t index = op.source.inputs[1];
  if ((!takes_blocks && op.op != Op::kConv2d && op.op != Op::kBatchMatmul) || op.inputs[0] < 0 ||
      op.source.outputs.size() != 1 || index == kOmittedTensor || values_.contains(index)) {
    return false;
  }
  const bool is_float32 = is_lookup ? op.declared_output(0).type == kTfLiteFloat32
                                    : op.tensor(op.inputs[0]).type == DType::kFloat32;
  const bool fits =
      op.declared_input(1).blocks
          ? takes_blocks && is_float32
          : is_float32 || (!is_lookup && op.tensor(op.inputs[0]).type == DType::kInt8);
  if (!fits) return false;
  const auto [known, is_new] = narrow_weights_.try_emplace(index, kNoTensor, kNoTensor);
  auto& [weights, scales] = known->second;
  if (auto narrow = is_new ? to_narrow_weights(builder_.source(), source(), op.declared_input(1))
                           : std::nullopt) {
    weights = op.add(std::move(narrow->weights));
    if (narrow->block_scales) scales = op.add(std::move(*narrow->block_scales));
  }
  if (weights == kNoTensor) return false;
  // EMBEDDING_LOOKUP needs rows of whole bytes, and a scale for each row.
  const Tensor& table = op.tensor(weights);
  if (is_lookup &&
      (table.shape.product(1, table.shape.rank()) * element_bits(table.type) % 8 != 0 ||
       table.quantization.channel_axis != 0)) {
    return false;
  }
  op.inputs.push_back(weights);
  op.block_scales = scales;
  return true;
}

// Translates one operator: looks up its inputs, creates its outputs, and calls its row's rule.
Status Scope::translate(const OperatorUse& use) {
  const SourceOperator& source_op = use.source;
  const int origin = use.origin;
  const OperatorRow* row = use.external != nullptr ? &kExternalRow : find_operator(source_op);
  if (row == nullptr) return unsupported("the operator is not supported");
  LINNET_TRY(source_op.refusal);
  Operation op{
      *this, source_op, row->op, origin, std::move(spare_inputs_), std::move(spare_outputs_)};
  op.inputs.clear();
  op.outputs.clear();
  for (const int32_t index : source_op.inputs) {
    if (op.inputs.size() == 1 && add_narrow_weights(op)) continue;
    LINNET_ASSIGN(const TensorId id, value_of(index, origin));
    LINNET_CHECK(!is_handle(id) || row->takes_handles, "it cannot read a resource handle");
    LINNET_CHECK(id < 0 || source().tensors[index].type != kTfLiteVariant || row->takes_handles,
                 "it cannot read a tensor list");
    op.inputs.push_back(id);
  }
  for (const int32_t index : source_op.outputs) {
    op.outputs.push_back(kNoTensor);
    const TfLiteType type = source().tensors[index].type;
    if (row->takes_handles && type == kTfLiteResource) continue;
    // The file does not say what a list holds, so the rule replaces this tensor.
    const bool is_list = row->takes_handles && type == kTfLiteVariant;
    LINNET_ASSIGN(op.outputs.back(), is_list ? graph_.add({}) : add_placeholder(index));
  }
  const size_t nodes_before = graph_.nodes.size();
  LINNET_TRY(use.external != nullptr ? run_externally(op, *use.external)
                                     : translate_with_conversions(*row, op));
  if (graph_.nodes.size() == nodes_before) LINNET_TRY(emit_dummy_node(op));
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    LINNET_CHECK(op.outputs[i] != kNoTensor, "output ", i, " cannot be a resource handle");
    values_[source_op.outputs[i]] = op.outputs[i];
  }
  spare_inputs_ = std::move(op.inputs);
  spare_outputs_ = std::move(op.outputs);
  return {};
}

Result<std::vector<TensorId>> Scope::run(std::span<const TensorId> arguments,
                                         std::span<const int32_t> more_outputs) {
  LINNET_TRY(builder_.charge(subgraph_));
  for (size_t i = 0; i < arguments.size(); ++i) values_[source().inputs[i]] = arguments[i];
  const OperatorList operators = builder_.operators_of(subgraph_);
  for (size_t position = 0; position < operators.size(); ++position) {
    const OperatorUse use = operators[position];
    if (const Status status = translate(use); !status.ok()) {
      // Naming every level of a runaway recursion would bury the cause.
      constexpr int kNamedLevels = 4;
      return depth_ > kNamedLevels ? status
                                   : status.within(cat("operator ", use.origin, " (",
                                                       operator_name(use.source), ")"));
    }
  }
  std::vector<TensorId> results;
  for (const std::span<const int32_t> outputs : {source().outputs, more_outputs}) {
    for (const int32_t index : outputs) {
      LINNET_ASSIGN(results.emplace_back(), value_of(index, -1));
    }
  }
  return results;
}

}  // namespace linnet::tflite
